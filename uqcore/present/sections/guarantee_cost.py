"""What a stricter guarantee costs, and where the calibration cases are too few for it."""

from dataclasses import replace

from uqcore.present import wording as say
from uqcore.present.blocks import Block, Text
from uqcore.present.view import View
from uqcore.stats.conformal.tail_probability import units_needed
from uqcore.study import SetOptions
from uqcore.study.conformal.prediction_sets import too_few
from uqcore.study.external.shift import is_validation


def price(view: View) -> list[Block]:
    if not view.set_options.is_strict:
        return []
    ours, plain = (
        view.figures,
        replace(view, set_options=SetOptions(view.set_options.method)).figures,
    )
    where = "At the home site only" if is_validation(view.info) else "Guarantee"
    sentences = []
    for step in view.steps:
        after, before = ours.mean_size[step], plain.mean_size[step]
        splits = f", on average over {ours.halvings.count} splits" if ours.halvings else ""
        sentences.append(
            f"{where}: {say.guarantee_in_words(view.set_options)}. "
            f"Its price is {after - before:+.2f} in set "
            f"size: {after:.2f} against {before:.2f} without it{splits}."
        )
    return [Text(sentences, "remark", "price")]


def lack_of_evidence(view: View) -> list[Block]:
    """Labels that cannot leave any set, and subgroups whose sets hold every label."""
    subgroups = _subgroup_units(view)
    sentences = [
        _thin_labels(view, alpha) + _thin_subgroups(view, alpha, subgroups) for alpha in view.alphas
    ]
    return [Text([own.strip() for own in sentences], "warning", "too-few")] * any(sentences)


def _thin_labels(view: View, alpha: float) -> str:
    unit, set_options = view.info.unit, view.set_options
    if set_options.calibrate_by and not (set_options.per_class or set_options.must_not_miss):
        return ""
    by_need: dict[int, list[str]] = {}
    for name, (has, needs) in too_few(view.sets, alpha).items():
        by_need.setdefault(needs, []).append(f"{name} (has {has})")
    if by_need and not set_options.is_strict:
        return (
            f"Every set holds every label: this α needs {units_needed(alpha)} calibration {unit}s, "
            f"and there are {view.sets.calibration_units}."
        )
    where = " of at least one subgroup" * bool(set_options.calibrate_by)
    lines = [
        f"In every set{where}, as this level needs {needs} calibration {unit}s of each: "
        f"{say.in_words(names, 8)}. "
        for needs, names in by_need.items()
    ]
    return "".join(lines) + "A * marks a label that is in a set only for that reason. " * bool(
        lines
    )


def _subgroup_units(view: View) -> dict[str, int]:
    """Empty unless subgroups are calibrated apart."""
    if not (column := view.set_options.calibrate_by):
        return {}
    names = view.study.subgroups.of(column)[0]
    return dict(zip(names, view.sets.subgroup_units(len(names)).tolist(), strict=True))


def _thin_subgroups(view: View, alpha: float, subgroups: dict[str, int]) -> str:
    needs = units_needed(alpha)
    thin = [f"{name} (has {has})" for name, has in subgroups.items() if has < needs]
    if not thin:
        return ""
    return (
        f"This α needs {needs} calibration {view.info.unit}s in each subgroup, so every set holds "
        f"every label for: {say.in_words(thin, 8)}."
    )
