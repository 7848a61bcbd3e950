"""How the time of all that follows embedding grows with the classes, on synthetic features."""

from tempfile import TemporaryDirectory

from benchmarks.generated import generated_features, generated_source, stored
from benchmarks.measuring import row, timed
from uqcore.pipeline.context import RunContext
from uqcore.store.cache import Cache

CASES, WIDTH, FEW, MANY = 5_000, 16, 100, 1_000


def seconds(classes: int) -> float:
    """The quicker of two, so that imports do not count."""
    with TemporaryDirectory() as cache:
        context = RunContext(Cache.at(cache))
        source = generated_source({"": CASES}, classes, per_patient=1)
        features = generated_features(source, "generated", WIDTH, 3.5, context)
        return timed(lambda: stored(source, features, context), 2)[0]


def main() -> None:
    few, many, times = seconds(FEW), seconds(MANY), MANY // FEW
    work = f"{CASES:,} x {WIDTH} in {MANY:,} classes"
    row(work, f"{times} fits in {FEW} classes", many, times * few, 1)


if __name__ == "__main__":
    main()
