"""The parts of a report that go past the average, for one head."""

import typer

from uqcore.cli.text.output import print_table, printable, with_range
from uqcore.cli.text.report import Row

_GAPS = {None: "", "lower": " LOWER than the rest", "higher": " HIGHER than the rest"}


def print_details(row: Row) -> None:
    units = f"{row['unit']}s"
    typer.echo(f"\nWith calibration {row['calibration']}:")
    if chosen := row.get("alpha_choice"):
        typer.echo(
            f"alpha {row['alpha']:g} was chosen on {chosen['tune_units']} tune {units}, of which "
            f"{chosen['tune_review']:.3f} go for review. The figures here are of the test {units}."
        )
    if "finding_metrics" not in row:
        review, error = (
            with_range(row[k], row["set_intervals"][k]) for k in ("review", "single_error")
        )
        typer.echo(f"Sent for review: {review}. Wrong among single answers: {error}.")
    if plain := row["without_guarantee"]:
        typer.echo(
            f"The guarantee costs {plain['price']:+.2f} in set size, from {plain['set_size']:.2f}."
        )
    ece = row["equal_count_ece"]
    typer.echo(f"ECE with equal-count bins: {with_range(ece['value'], ece['interval'])}.")
    if steady := row["halvings"]:
        print_table(
            [f"over {steady['count']} halvings", "mean (95% of them)"],
            [
                ["set size", with_range(steady["set_size"], steady["set_size_range"], 2)],
                *(
                    [f"coverage of {name}", with_range(mean, steady["class_ranges"][name])]
                    for name, mean in steady["class_coverage"].items()
                ),
            ],
        )
    sizes = [(size, own) for size, own in row["size_coverage"].items() if own["units"]]
    print_table(
        ["set size", units, "coverage"],
        [[size, own["units"], with_range(own["coverage"], own["interval"])] for size, own in sizes],
    )
    if subgroups := row["subgroups"]:
        figures = ("coverage", "set_size")
        print_table(
            [printable(row["by"]), units, "coverage", "set size"],
            [
                [name, own["units"]]
                + [
                    with_range(own[k], own[f"{k}_interval"]) + _GAPS[own[f"{k}_gap"]]
                    for k in figures
                ]
                for name, own in subgroups.items()
            ],
        )
