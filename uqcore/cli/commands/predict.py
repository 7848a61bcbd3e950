"""`uqcore predict`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from typer import Argument, Option

from uqcore.api.new_cases import bags_of, check_bag_options, files_in
from uqcore.api.predict import predictor_for, study_named
from uqcore.cli import options
from uqcore.cli.flags import run_flag
from uqcore.cli.text.output import print_json, printable
from uqcore.data.images.decoding import UnreadableImage, read_file
from uqcore.data.parallel import in_threads
from uqcore.errors import UserError, listing
from uqcore.pipeline.prediction.bag import PreparedBag, is_one_file
from uqcore.pipeline.prediction.opinion import CannotJudge
from uqcore.pipeline.predictor import Assessment, NewImage, Predictor
from uqcore.pipeline.reporter import Terminal
from uqcore.present import wording as say
from uqcore.present.decide import wording as decide
from uqcore.present.decide.new_image import call_sentence, rule_sentence, what_it_is_worth
from uqcore.present.pages import upload
from uqcore.present.sections.baseline_warning import pixels_warning_for
from uqcore.present.sections.case_detail import how_often_missed
from uqcore.present.sections.per_finding import how_often_false
from uqcore.present.view import View
from uqcore.stats.arrays import as_alphas
from uqcore.stats.conformal.curves import DEFAULT_ALPHA
from uqcore.store.records import StudyInfo
from uqcore.study import PredictionSets, SetOptions, Study
from uqcore.study.conformal.prediction_sets import too_few
from uqcore.study.decision.options import DecisionOptions, decision_options

_DECODED_AHEAD = 8


def predict(
    images: Annotated[
        list[Path],
        Argument(metavar="IMAGE...", help="Files, or folders of them. A bag is a folder."),
    ],
    dataset: Annotated[
        str,
        Option(metavar="NAME", help="A data set in `uqcore list`, or a file from `uqcore pack`."),
    ],
    backbone: options.OneBackbone = None,
    calibration: options.OneCalibration = None,
    method: options.Method = "lac",
    alpha: options.Alpha = DEFAULT_ALPHA,
    per_class: options.PerClass = False,
    must_not_miss: options.MustNotMiss = None,
    calibrate_by: options.CalibrateBy = None,
    confidence: options.Confidence = None,
    positive: options.Positive = None,
    sensitivity: options.Sensitivity = None,
    specificity: options.Specificity = None,
    prevalence: options.Prevalence = None,
    group: Annotated[
        str | None, Option(metavar="VALUE", help="The images' subgroup, for --calibrate-by.")
    ] = None,
    together: Annotated[
        bool, Option("--together", help="One answer for all the files, under a study of bags.")
    ] = False,
    mpp: Annotated[
        float | None, Option(metavar="M", help="The µm per pixel of slides that state none.")
    ] = None,
    second: Annotated[
        str | None,
        Option(metavar="BACKBONE", help="Checks the image too, or none. Default: next best."),
    ] = None,
    weights: Annotated[
        Path | None, Option(metavar="FILE", help="The study's checkpoint, if it has moved.")
    ] = None,
    as_json: options.AsJson = False,
    device: Annotated[str, run_flag("device")] = "auto",
    cache: options.CacheFolder = None,
) -> None:
    alpha = float(as_alphas(alpha)[0])
    set_options = SetOptions.of(
        method, per_class, options.class_levels(must_not_miss), calibrate_by, confidence=confidence
    )
    decision = decision_options(positive, sensitivity, specificity, confidence, prevalence)
    study = study_named(dataset, backbone, cache)
    check_bag_options(study.info, together, mpp)
    predictor = predictor_for(study, calibration, set_options, second, weights, device)
    sets = predictor.sets[0]
    view = View(study, sets.calibration, set_options, alpha, decision_options=decision)
    lack = decision and decide.too_few(view.decision, decision.aims)
    cases, failed = _cases(images, study.info, together, mpp)
    assessed: list[Assessment] = []
    with Terminal() as terminal:
        for done, (case, image) in enumerate(
            zip(cases, _decoded(predictor, cases), strict=True), 1
        ):
            name = case.name if isinstance(case, NewImage) else case
            task = printable(f"Embedding the tiles of {Path(name).name}")
            predictor.report_tiles = partial(terminal.progress, task)
            try:
                if isinstance(image, UnreadableImage):
                    raise image
                assessed.append(predictor.assess(image, group).without_pictures())
            except (UnreadableImage, CannotJudge) as error:
                failed += 1
                terminal.note(printable(f"Error: {name}: {error}"))
            if len(cases) > 1:
                terminal.progress("Predicting", done, len(cases))
        for warning in filter(None, [*_warnings(study, sets, alpha, assessed), lack]):
            terminal.warn(printable(warning))
    if as_json:
        print_json([asdict(each.at(alpha, decision)) for each in assessed])
    elif assessed:
        _print_text(view, alpha, assessed)
    if failed:
        raise UserError(f"{failed} of {failed + len(assessed)} could not be predicted: see above.")


def _cases(
    paths: Sequence[Path], info: StudyInfo, together: bool, mpp: float | None
) -> tuple[Sequence[Path | NewImage], int]:
    """The image files or the bags, and how many folders were named as holding none."""
    found = []
    for path in paths:
        try:
            found.append((path, files_in(path, info.tiled)))
        except UserError as error:
            if together:
                raise
            typer.echo(f"Error: {printable(error)}", err=True)
    failed = len(paths) - len(found)
    if info.answer_per:
        return bags_of([path for path, _ in found], info, together, mpp), failed
    return [file for _, files in found for file in files], failed


def _decoded(
    predictor: Predictor, cases: Sequence[Path | NewImage]
) -> Iterator[NewImage | UnreadableImage]:
    def decode(case: Path | NewImage) -> NewImage:
        if isinstance(case, Path):
            return predictor.decode(NewImage(str(case), read_file(case)))
        return predictor.decode(NewImage(case.name, files=case.files))  # Freed once it is judged.

    ahead = 2 if predictor.studies[0].info.tiled else _DECODED_AHEAD  # Feature files are large.
    return in_threads((partial(decode, case) for case in cases), ahead)


def _warnings(
    study: Study, sets: PredictionSets, alpha: float, assessed: Sequence[Assessment]
) -> Iterator[str]:
    if study.info.synthetic:
        yield say.SYNTHETIC
    is_pack = study.file.path == study.cache.root  # Its reader has seen none of its warnings.
    yield from study.info.warnings if is_pack else pixels_warning_for(study)
    yield from sets.set_options.caveats(study.info)
    column = sets.set_options.calibrate_by
    for subgroup in sorted({each.opinions[0].subgroup for each in assessed}):
        where = f" for {study.subgroups.of(column)[0][subgroup]}" if column else ""
        for name, (units, units_needed) in too_few(sets, alpha, subgroup).items():
            yield (
                f"{name} is {study.info.terms.always}{where}: it needs {units_needed} "
                f"calibration {study.info.unit}s at this level, and has {units}."
            )
    files_by_remark = defaultdict(list)
    for assessment in assessed:
        prepared = assessment.opinions[0].prepared
        remarks = [prepared.note, upload.seen_image_warning(assessment.opinions[0])]
        if assessment.familiar is None:
            remarks.insert(0, upload.not_checked(assessment))
        elif not assessment.familiar:
            unreliable = "Unfamiliar, so no set or probability can be relied on."
            remarks.insert(0, f"{unreliable} {upload.false_alarms(assessment)}")
        for remark in filter(None, remarks):
            files_by_remark[remark].append(Path(assessment.image).name)
    for remark, names in files_by_remark.items():
        yield f"{say.counted(len(names), study.info.noun)} ({listing(names, 3)}): {remark}"


def _print_text(view: View, alpha: float, assessed: Sequence[Assessment]) -> None:
    study, sets, decision = view.study, view.sets, view.decision_options
    model = f"{study.backbone}, {sets.calibration}, {sets.set_options.method}"
    lines = [f"{study.dataset}: {model}, alpha {alpha:g}"]
    for each in assessed:
        lines += [
            "",
            _heading(each),
            *(f"  {line}" for line in _answer_lines(each, alpha, decision)),
        ]
    answered = [each.opinions[0] for each in assessed if not each.flagged_by]
    if decision and answered:
        calls = sorted({each.call(decision)[0] for each in answered}, reverse=True)
        worth = (what_it_is_worth(view, decision, call) for call in calls)
        lines += ["", rule_sentence(view, decision), *filter(None, worth)]
    if outside := sorted({int(k) for each in answered for k in np.flatnonzero(each.p <= alpha)}):
        lines += ["", *(f"{study.classes[k]}: {how_often_missed(view, k)[0]}" for k in outside)]
    inside = sorted({k for each in answered for k in each.labels_at(alpha)})
    false_alarms = ((study.classes[k], how_often_false(view, k)[0]) for k in inside)
    if remarks := [f"{name}: {sentence}" for name, sentence in false_alarms if sentence]:
        lines += ["", *remarks]
    lines += ["", say.guarantee(study.info, sets.set_options)]
    if answered:
        lines.append(upload.known_classes_note(study.info))
    if any(each.familiar for each in assessed):
        lines.append(upload.not_safe(study))
    typer.echo("\n".join(map(printable, [*lines, say.RESEARCH_ONLY])))


def _heading(assessment: Assessment) -> str:
    """A case's name, and for a bag how many files were taken as one."""
    first = assessment.opinions[0]
    if is_one_file(info := first.study.info) or not isinstance(first.prepared, PreparedBag):
        return assessment.image
    return f"{assessment.image} ({say.counted(first.prepared.size, info.file_noun)})"


def _answer_lines(
    assessment: Assessment, alpha: float, decision: DecisionOptions | None
) -> list[str]:
    opinion = assessment.opinions[0]
    study, terms = opinion.study, opinion.study.info.terms
    if assessment.flagged_by:
        return [f"{upload.unfamiliar(study)} Flagged by {say.join_names(assessment.flagged_by)}."]

    def listed(labels: Sequence[int]) -> str:
        probabilities = np.exp(opinion.log_probabilities)
        return ", ".join(f"{study.classes[k]} ({say.percent(probabilities[k], 1)})" for k in labels)

    inside = opinion.labels_at(alpha)
    outside = [k for k in opinion.likeliest_first if k not in inside]
    lines = [f"{terms.set_name}: {listed(inside)}" if inside else terms.empty_set]
    if decision:
        lines.insert(0, call_sentence(opinion, decision))
    if assessment.familiar is None:
        lines.insert(
            0, f"Not checked: what follows holds only for the right kind of {study.info.noun}."
        )
    if outside:
        lines.append(f"{terms.outside}: {listed(outside)}")
    return [*lines, *filter(None, [upload.seen_image_warning(opinion)])]
