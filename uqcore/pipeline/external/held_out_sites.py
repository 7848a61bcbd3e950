"""`--test-on`: holding out the sites of one table, with heads refitted from cached embeddings."""

from collections.abc import Sequence
from dataclasses import replace

from uqcore.backbones.lookup import may_have_seen_data
from uqcore.data.splits import with_roles
from uqcore.errors import UserError, listing
from uqcore.notices import Notice
from uqcore.pipeline.config import Settings
from uqcore.pipeline.external.transfer import (
    features_of,
    refuse_if_taken,
    store,
    validation_of,
    warn_of,
)
from uqcore.pipeline.training.assembly import source_of
from uqcore.pipeline.training.dataset_run import study_lock
from uqcore.pipeline.training.fit import fit_study
from uqcore.stats.arrays import Bools
from uqcore.study import Study
from uqcore.study.conformal.set_options import position
from uqcore.study.external.shift import VALIDATION
from uqcore.study.subgroups import NOT_GIVEN


def column_and_site(test_on: str, columns: Sequence[str]) -> tuple[str, str | None]:
    """Reads COLUMN or COLUMN=VALUE. Either may hold an equals sign itself."""
    if not columns:
        raise UserError("--test-on names a column of the labels table, and there is no table.")
    folded = [column.casefold() for column in columns]
    cuts = [len(test_on), *(place for place, c in enumerate(test_on) if c == "=")]
    cut = next((cut for cut in cuts if test_on[:cut].strip().casefold() in folded), None)
    written = test_on.partition("=")[0] if cut is None else test_on[:cut]
    column = columns[position("column", written, columns)]
    return column, None if cut == len(test_on) else test_on[len(written) + 1 :]


def hold_out(
    study: Study, test_on: str, settings: Settings, local: int | None = None
) -> list[Study]:
    """A stored validation for each site. Among several, one that fails is a warning."""
    info = study.info
    if info.borrows_heads or not (study.stored.cases["role"] == "train").any():
        raise UserError(
            f"--test-on fits the heads again, and those of '{info.dataset}' ({info.backbone}) "
            "were fitted elsewhere. Use a study that was run from images or features."
        )
    column, site = column_and_site(test_on, list(study.stored.columns.columns))
    names, codes = study.subgroups.of(column)
    if len(names) < 2:
        raise UserError(f"Every case has the same '{column}', so none can be held out.")
    settings = replace(
        settings, per_image=info.per_image, seed=info.seed, prerequisites=info.commands
    )
    if site is not None:
        k = position(f"value of {column}", site, names)
        done = [_held_out(study, column, names[k], codes == k, settings, local)]
        warn_of(done[0], settings)
        return done
    done, faults = [], []
    for k, name in enumerate(names):
        try:
            if name != NOT_GIVEN:
                done.append(_held_out(study, column, name, codes == k, settings, local))
        except UserError as error:
            faults.append(f"{name} was not held out. {error}")
    if not done:
        raise UserError("\n".join(faults))
    for line in dict.fromkeys(line for own in done for line in own.info.warnings):
        sites = [own.info.origin["site"] for own in done if line in own.info.warnings]
        settings.reporter.warn(line if len(sites) == len(done) else f"{listing(sites)}: {line}")
    for fault in faults:
        settings.reporter.warn(fault)
    return done


def _held_out(
    study: Study, column: str, name: str, there: Bools, settings: Settings, local: int | None
) -> Study:
    info, whole = study.info, source_of(study.stored)
    cases, title = whole.cases, f"{info.dataset} at {name}"
    refuse_if_taken(title, VALIDATION, settings)
    linked = cases["group"].isin(cases["group"][there]).to_numpy()
    if linked.all():
        raise UserError(f"Every patient has an image at {name}, which leaves none to fit on.")
    site = replace(whole, name=title, cases=cases[there])
    if both := cases["image"][linked & ~there].tolist():
        why = f"the same patient or image is also at {name}"
        summary = f"Left out {len(both)} images of the other sites, as {why}"
        site = site.without(dict.fromkeys(both, why)).warn(
            Notice.naming("at-two-sites", summary, both)
        )
    if info.model and may_have_seen_data(info.model):
        site = site.warn(f"Only the heads were refitted. {info.backbone} may have seen {name}.")
    others = with_roles(replace(whole, cases=cases[~linked]), info.seed)
    # The site is the test, so the others' whole pool can calibrate.
    roles = others.cases["role"].replace("test", "calibration")
    others = replace(others, cases=others.cases.assign(role=roles))
    features = features_of(info, settings.cache)
    origin = {"site": name, "column": column, "local": local}
    with study_lock(title, info.backbone, settings):
        home = fit_study(others, features, settings)
        return store(validation_of(home, site, features, settings, origin), settings)
