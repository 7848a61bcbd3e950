"""The object of `decide --json`, for a clinician to read."""

from collections.abc import Iterator, Sequence
from typing import cast

import typer

from uqcore.cli.text.output import print_table, printable, with_range
from uqcore.cli.text.report import SET_BY_AIM
from uqcore.present import wording as say
from uqcore.present.decide import wording as words
from uqcore.stats.decision.rule import RULED_IN, RULED_OUT, Aims
from uqcore.study.decision.decision import Decision
from uqcore.study.decision.options import DecisionOptions
from uqcore.study.decision.results import DecisionRow, Figures

_SHARES = ("sensitivity", "specificity", "review", "ppv", "npv")
_BENEFIT_AT = (0.05, 0.1, 0.2, 0.3, 0.5)
_GAPS = {None: "", "lower": " LOWER", "higher": " HIGHER"}


def print_decision(row: DecisionRow, decision: Decision, options: DecisionOptions) -> None:
    aims, condition = options.aims, words.condition(decision)
    mark = " (SYNTHETIC images: not real results)" if row["synthetic"] else ""
    _print_lines(
        f"{row['dataset']} with {row['backbone']}, {row['calibration']}{mark}: {condition}, "
        f"aiming at {words.aims_in_words(aims, options.confidence)}",
        words.rule(decision, aims),
        words.too_few(decision, aims),
    )
    typer.echo()
    _print_lines(*_thousand(row, condition, options))
    typer.echo()
    print_table(["", "value (95% interval)", "meaning"], _figure_lines(row, aims))
    _print_lines(*_basis(row, decision, options), *_shortfalls(row))
    if row["per_1000"]:
        _print_net_benefit(row)
    if row["subgroups"]:
        _print_subgroups(row, aims)


def _print_lines(*lines: str) -> None:
    for line in filter(None, lines):
        typer.echo(printable(line))


def _thousand(row: DecisionRow, condition: str, options: DecisionOptions) -> list[str]:
    if not (count := row["per_1000"]):
        who = "Every" if row["test_units"]["positive"] else "No"
        return [f"{who} tested {row['unit']} has {condition}, so the rule cannot be judged."]
    ill = count["found"] + count["review_positive"] + count["missed"]
    ill_review, well_review = (
        f"{count[key]:,} sent for review, " if options.aims.has_review else ""
        for key in ("review_positive", "review_negative")
    )
    rate = f"a prevalence of {words.wanted(options.prevalence)}" if options.prevalence else ""
    return [
        f"Of 1,000 patients, at {rate or 'the tested prevalence (--prevalence sets your own)'}:",
        f"  {ill:>5,} with {condition}: {count['found']:,} found, {ill_review}"
        f"{count['missed']:,} missed",
        f"  {1000 - ill:>5,} without: {count['cleared']:,} cleared, {well_review}"
        + say.counted(count["false_alarms"], "false alarm"),
    ]


def _figure(figures: Figures, name: str) -> str:
    value, (low, high) = cast(float | None, figures.get(name)), figures["intervals"][name]
    if name.endswith("ratio") and low is not None and high is None:
        # JSON has no infinity, which is the ratio of a call that no negative case got.
        return say.with_interval(float("inf") if value is None else value, low, float("inf"), 2)
    if name not in _SHARES or value is None or low is None or high is None:
        return with_range(value, (low, high), 3 if name == "auroc" else 2)
    return f"{say.percent(value, 1)} ({100 * low:.1f} to {100 * high:.1f}%)"


def _figure_lines(row: DecisionRow, aims: Aims) -> Iterator[Sequence[str]]:
    verb = "" if aims.has_review else "called "
    yes, no = (verb + words.call_name(call, aims).lower() for call in (RULED_IN, RULED_OUT))
    found, spared = (f"not {no}", f"not {yes}") if aims.has_review else (yes, no)
    at = f", at {words.risk(row['prevalence'])} prevalence" if row["prevalence"] else ""
    for name, title, meaning in (
        ("sensitivity", "sensitivity", f"of those with it, {found}"),
        ("specificity", "specificity", f"of those without it, {spared}"),
        ("review", "sent for review", f"of the tested {row['unit']}s"),
        ("ppv", "PPV", f"of those {yes}, have it{at}"),
        ("npv", "NPV", f"of those {no}, do not have it{at}"),
        ("positive_likelihood_ratio", "likelihood ratio +", f"multiplies the odds when {yes}"),
        ("negative_likelihood_ratio", "likelihood ratio -", f"multiplies the odds when {no}"),
        ("auroc", "AUROC", "0.5 is chance, and 1 is perfect"),
        ("calibration_slope", "calibration slope", "1 is right; under 1, risks are too extreme"),
        ("calibration_intercept", "calibration intercept", "0 is right; under 0, too high"),
    ):
        if name != "review" or aims.has_review:
            yield (
                title,
                SET_BY_AIM if name in row["by_construction"] else _figure(row, name),
                meaning,
            )


def _basis(row: DecisionRow, decision: Decision, options: DecisionOptions) -> Iterator[str]:
    unit, tested, calibrating = row["unit"], row["test_units"], row["calibration_units"]
    yield (
        f"Tested on {say.counted(tested['positive'], unit)} with it "
        f"and {tested['negative']:,} without."
    )
    if row["by_construction"]:
        yield (
            f"With folds these {unit}s set the threshold themselves, so the 1,000 patients show "
            f"the {say.join_names(row['by_construction'])} you asked for, which is no evidence."
        )
        yield say.widened(decision.info)
    else:
        yield (
            f"The threshold comes from other {unit}s: {calibrating['positive']:,} with it and "
            f"{calibrating['negative']:,} without."
        )
    if row["uncertain"]:
        yield f"Left out as uncertain: {say.counted(row['uncertain'], decision.info.noun)}."
    each, like = "Each" if options.aims.has_review else "The", f"for {unit}s like these"
    if options.confidence:
        sure = ("about " if row["folds"] else "") + say.confidence_percent(options.confidence)
        yield f"{each} aim holds with {sure} confidence, {like}."
    else:
        yield f"{each} aim holds on average, {like}. --confidence 0.95 adds a safety margin."


def _shortfalls(row: DecisionRow) -> Iterator[str]:
    for name, aim in row["aims"].items():
        high = row["intervals"][name][1]
        if aim and high is not None and high < aim and not row["by_construction"]:
            yield (
                f"The {name} is surely under its aim here: the threshold was unlucky, or the "
                f"tested {row['unit']}s differ from those that set it."
            )


def _print_net_benefit(row: DecisionRow) -> None:
    typer.echo(
        "\nNet benefit for each patient, at the tested prevalence. Treating nobody scores 0."
    )
    shown = [point for point in row["net_benefit"] if point["threshold"] in _BENEFIT_AT]
    print_table(
        ["treat from a risk of", *(f"{threshold:.0%}" for threshold in _BENEFIT_AT)],
        [
            [title, *(f"{point[key]:z.3f}" for point in shown)]
            for key, title in (("model", "by the model"), ("treat_all", "treating everyone"))
        ],
    )


def _print_subgroups(row: DecisionRow, aims: Aims) -> None:
    subgroups = row["subgroups"] or {}
    shares = {"sensitivity": "sensitivity", "specificity": "specificity"}
    shares |= {"review": "sent for review"} if aims.has_review else {}
    ratios = {"positive_likelihood_ratio": "ratio +", "negative_likelihood_ratio": "ratio -"}
    fit = {"calibration_slope": "slope", "calibration_intercept": "intercept"}
    typer.echo()
    _print_lines(f"By {row['by']}, under the same threshold:")
    lines = []
    for name, each in subgroups.items():
        counts = [say.count_or_too_few(n) for n in each["test_units"].values()]
        gaps = {"sensitivity": each["sensitivity_gap"], "specificity": each["specificity_gap"]}
        texts = (_figure(each, key) + _GAPS[gaps.get(key)] for key in (*shares, "auroc"))
        lines.append([name, *counts, *texts])
    print_table(["", f"{row['unit']}s with it", "without", *shares.values(), "AUROC"], lines)
    typer.echo()
    further = {"ppv": "PPV", "npv": "NPV"} | ratios | fit
    print_table(
        ["", *further.values()],
        [[name, *(_figure(each, key) for key in further)] for name, each in subgroups.items()],
    )
    typer.echo("The aim holds over all of them together, not for each subgroup.")
    typer.echo("LOWER and HIGHER mark a gap from the rest that is more than chance.")
