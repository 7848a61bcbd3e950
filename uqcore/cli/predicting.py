"""`uqcore predict`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from typer import Argument, Option

from uqcore.backbones.catalogue import BASELINE
from uqcore.cli import options
from uqcore.cli.output import print_json, printable
from uqcore.data.images import UnreadableImage, read_file
from uqcore.data.threads import in_threads
from uqcore.data.walking import find_pictures
from uqcore.errors import UserError, listing
from uqcore.pipeline import predict as judging
from uqcore.pipeline.predict import CannotJudge, Prediction, Reading
from uqcore.pipeline.reporter import Terminal
from uqcore.pipeline.study_model import StudyModel
from uqcore.present import upload
from uqcore.present import wording as say
from uqcore.present.case import OUTSIDE, how_often_missed
from uqcore.present.pixels import pixels_warning_for
from uqcore.present.view import View
from uqcore.stats.arrays import as_alphas
from uqcore.stats.curves import DEFAULT_ALPHA
from uqcore.study import Rule, Sets, Study, open_study
from uqcore.study.results import too_few

_DECODED_AHEAD = 8


def predict(
    images: Annotated[list[Path], Argument(metavar="IMAGE...", help="Files, or folders of them.")],
    dataset: Annotated[str, Option(metavar="NAME", help="A data set in `uqcore list`.")],
    backbone: options.OneBackbone = None,
    calibration: options.OneCalibration = None,
    method: options.Method = "lac",
    alpha: options.Alpha = DEFAULT_ALPHA,
    per_class: options.PerClass = False,
    must_not_miss: options.MustNotMiss = None,
    calibrate_by: options.CalibrateBy = None,
    group: Annotated[
        str | None, Option(metavar="VALUE", help="The images' subgroup, for --calibrate-by.")
    ] = None,
    as_json: options.AsJson = False,
    device: options.Device = "auto",
    cache: options.CacheFolder = None,
) -> None:
    """Give each image its prediction set, or a warning that it is unfamiliar."""
    if group is not None and calibrate_by is None:
        raise UserError("--group names a subgroup of a column. Name that with --calibrate-by.")
    alpha = float(as_alphas(alpha)[0])
    rule = Rule.of(method, per_class, options.class_levels(must_not_miss), calibrate_by)
    study = open_study(dataset, backbone, cache=cache)
    sets, model = study.sets(calibration, rule), StudyModel(study.about, device)
    files, failed = [], 0
    for given in images:
        try:
            files += _files_in(given)
        except UserError as error:
            failed += 1
            typer.echo(f"Error: {printable(error)}", err=True)
    found: list[tuple[Path, Prediction]] = []
    with Terminal() as terminal:
        for done, (file, reading) in enumerate(zip(files, _readings(study, files), strict=True), 1):
            try:
                if isinstance(reading, UnreadableImage):
                    raise reading
                subgroup = judging.subgroup_of(study, calibrate_by, reading, group)
                reading = judging.embedded(study, reading, model).without_picture()
                found.append((file, judging.predict(study, sets, reading, subgroup)))
            except (UnreadableImage, CannotJudge) as error:
                failed += 1
                terminal.note(printable(f"Error: {file}: {error}"))
            if len(files) > 1:
                terminal.progress("Predicting", done, len(files))
        for warning in _warnings(study, sets, alpha, found):
            terminal.warn(printable(warning))
    if as_json:
        print_json([_row(study, sets, alpha, *each) for each in found])
    elif found:
        _print_text(study, sets, alpha, found)
    if failed:
        raise UserError(f"{failed} of {failed + len(found)} could not be predicted: see above.")


def _files_in(given: Path) -> list[Path]:
    if not given.is_dir():
        return [given]
    found = find_pictures(given)
    if not (names := [*found.images, *found.refused]):
        raise UserError(f"{given}: the folder holds no JPEG, PNG, TIFF, HEIC or DICOM image")
    return [given / name for name in names]


def _readings(study: Study, files: Sequence[Path]) -> Iterator[Reading | UnreadableImage]:
    def read(file: Path) -> Reading:
        return judging.look_up(study, read_file(file))

    return in_threads((partial(read, file) for file in files), _DECODED_AHEAD)


def _warnings(
    study: Study, sets: Sets, alpha: float, found: Sequence[tuple[Path, Prediction]]
) -> Iterator[str]:
    if study.about.synthetic:
        yield say.SYNTHETIC
    yield from pixels_warning_for(study)
    column = sets.rule.calibrate_by
    for subgroup in sorted({own.subgroup for _, own in found}):
        where = f" for {study.subgroups.of(column)[0][subgroup]}" if column else ""
        for name, (has, needs) in too_few(sets, alpha, subgroup).items():
            yield (
                f"{name} is in every set{where}: it needs {needs} calibration "
                f"{study.about.unit}s at this level, and has {has}."
            )
    if any(own.familiar is None for _, own in found):
        yield upload.not_checked(study)
    remarked = defaultdict(list)
    for file, own in found:
        strange = "Unfamiliar, so no set or probability can be relied on." * (own.familiar is False)
        for remark in filter(
            None, (strange, own.reading.note, upload.seen_before(own.reading.role))
        ):
            remarked[remark].append(file.name)
    for remark, names in remarked.items():
        yield f"{say.counted(len(names), 'image')} ({listing(names, 3)}): {remark}"


def _row(study: Study, sets: Sets, alpha: float, file: Path, own: Prediction) -> dict[str, Any]:
    classes, column = study.classes, sets.rule.calibrate_by
    return {
        "image": str(file),
        "set": [classes[k] for k in own.labels_at(alpha)],
        "probabilities": dict(zip(classes, np.exp(own.log_probabilities).tolist(), strict=True)),
        "p_values": dict(zip(classes, own.p.tolist(), strict=True)),
        "familiar": own.familiar,
        "role": own.reading.role,
        "group": study.subgroups.of(column)[0][own.subgroup] if column else None,
        "note": own.reading.note,
    }


def _print_text(
    study: Study, sets: Sets, alpha: float, found: Sequence[tuple[Path, Prediction]]
) -> None:
    model = f"{study.backbone}, {sets.calibration}, {sets.rule.method}"
    lines = [f"{study.dataset}: {model}, alpha {alpha:g}"]
    for file, own in found:
        lines += ["", str(file), *(f"  {line}" for line in _answer_lines(study, alpha, own))]
    answered = [own for _, own in found if own.familiar is not False]
    view = View(study, sets.calibration, sets.rule, alpha)
    if outside := sorted({int(k) for own in answered for k in np.flatnonzero(own.p <= alpha)}):
        lines += ["", *(f"{study.classes[k]}: {how_often_missed(view, k)[0]}" for k in outside)]
    lines += ["", say.guarantee(study.about, sets.rule)]
    lines += [upload.knows_only(study.about)] * bool(answered)
    if any(own.familiar for own in answered):
        lines += [upload.NOT_SAFE, *_second_opinion(study)]
    typer.echo("\n".join(map(printable, [*lines, say.RESEARCH_ONLY])))


def _second_opinion(study: Study) -> list[str]:
    """The Upload page asks a second backbone, and withholds the answer if that one doubts."""
    stored = (file.backbone for file in study.cache.files(study.dataset))
    others = [name for name in stored if name not in (study.backbone, BASELINE)]
    line = f"Only {study.backbone} was asked. For a second opinion, give --backbone"
    return [f"{line} {listing(others)}."] if others else []


def _answer_lines(study: Study, alpha: float, own: Prediction) -> list[str]:
    if own.familiar is False:
        return [upload.unfamiliar(study)]

    def listed(labels: Sequence[int]) -> str:
        shares = np.exp(own.log_probabilities)
        return ", ".join(f"{study.classes[k]} ({say.percent(shares[k], 1)})" for k in labels)

    inside = own.labels_at(alpha)
    outside = [k for k in own.likeliest_first if k not in inside]
    lines = [f"Set: {listed(inside)}" if inside else say.empty_set(study.about)]
    lines += [f"{OUTSIDE}: {listed(outside)}"] * bool(outside)
    return [*lines, *filter(None, [upload.seen_before(own.reading.role)])]
