"""`uqcore benchmark`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer
from typer import Argument, Option

from uqcore.cli import options
from uqcore.cli.flags import run_flag
from uqcore.cli.report_files import write_folder
from uqcore.cli.text.output import print_table, printable
from uqcore.errors import UserError, unknown
from uqcore.pipeline.benchmark.grids import Grid, grid_named
from uqcore.pipeline.benchmark.runner import EVERY, BenchmarkRun, with_trials_apart
from uqcore.pipeline.context import RunContext
from uqcore.pipeline.reporter import Terminal
from uqcore.present.pages.benchmark_tables import grid_files, results, table_note, wide
from uqcore.present.report.tables.text import as_latex, as_markdown
from uqcore.present.wording import CALIBRATIONS
from uqcore.stats.metrics.classification import metric_names
from uqcore.store.cache import Cache, file_name
from uqcore.study.benchmark.samples import TRIAL_SUFFIX
from uqcore.study.comparison import SET_FIGURES
from uqcore.study.results.spreadsheet import as_csv
from uqcore.tasks import CLASSES_TASK


def benchmark(
    grid: Annotated[str, Argument(help="uncertainty, medmnist, or a .toml file of your own.")],
    data: Annotated[
        Path | None, Option(metavar="DIR", help="Where the published data sets lie.")
    ] = None,
    download: Annotated[
        bool, Option("--download", help="Fetch the open ones that are missing: many GB.")
    ] = False,
    backbone: Annotated[
        list[str] | None, Option(help="Run these in place of the grid's. Repeatable.")
    ] = None,
    size: Annotated[
        int | None, Option(help="MedMNIST's image size. Default: the largest at hand.")
    ] = None,
    out: Annotated[Path, Option(metavar="DIR", help="Where the tables go.")] = Path(
        "benchmark-results"
    ),
    limit: Annotated[int | None, run_flag("limit")] = None,
    folds: Annotated[int | None, run_flag("folds")] = None,
    seed: Annotated[int, run_flag("seed")] = 0,
    device: Annotated[str, run_flag("device")] = "auto",
    precision: Annotated[str, run_flag("precision")] = "auto",
    replace: Annotated[bool, run_flag("replace")] = False,
    refit: Annotated[bool, run_flag("refit")] = False,
    cache: options.CacheFolder = None,
) -> None:
    requested, store = _checked(grid_named(grid)), Cache.at(cache)
    with Terminal() as terminal:
        context = RunContext(store, terminal).with_options(
            limit=limit,
            folds=folds,
            seed=seed,
            device=device,
            precision=precision,
            replace=replace,
            refit=refit,
        )
        chosen = with_trials_apart(requested, context)
        skipped = BenchmarkRun(chosen, context, data, backbone or (), download, size).run()
    for skip in skipped:
        what = " with ".join(name for name in (skip.dataset, skip.backbone) if name != EVERY)
        line = f"Skipped {what}: {skip.reason}"
        typer.echo(printable(line), err=True)
    if not grid_files(store, chosen):
        remedy = "The lines above say why." if download else "Give --data DIR, or --download."
        raise UserError(f"Nothing could be run. {remedy}")
    table = results(store, chosen)
    shown, note = wide(table), table_note(store, chosen)
    print_table(list(shown.columns), shown.to_numpy().tolist())
    typer.echo(note)
    left_out = pd.DataFrame(map(asdict, skipped), columns=["dataset", "backbone", "reason"])
    texts = {".csv": as_csv(table), ".md": as_markdown(shown, note), ".tex": as_latex(shown, note)}
    texts["-skipped.csv"] = as_csv(left_out)
    stem = file_name(chosen.name if chosen == requested else chosen.name + TRIAL_SUFFIX)
    write_folder(out, {stem + ending: text.encode() for ending, text in texts.items()}, "--out")
    typer.echo(f"The tables are in {out}: {stem}.csv, .md and .tex.", err=True)


def _checked(grid: Grid) -> Grid:
    for kind, names, known in (
        ("calibration", grid.calibrations, CALIBRATIONS),
        ("figure", grid.figures, (*metric_names(), *SET_FIGURES)),
        ("method", grid.methods, CLASSES_TASK.methods),
    ):
        for name in names:
            if name not in known:
                raise unknown(kind, name, known)
    return grid
