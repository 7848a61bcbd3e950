"""One data set under one backbone, with all its heads."""

from collections.abc import Sequence
from functools import cached_property, partial
from threading import Lock

import numpy as np
import pandas as pd
from cachetools import LRUCache

from uqcore.stats.arrays import Bools, Floats, Ints
from uqcore.stats.conformal.averaging import Retests
from uqcore.stats.conformal.random_draws import uniform_from_hashes
from uqcore.stats.inference.bootstrap import metric_interval
from uqcore.stats.inference.intervals import Estimate
from uqcore.stats.inference.subgroup_gaps import Breakdown, breakdown
from uqcore.stats.linear import Linear
from uqcore.stats.metrics.reliability import Reliability, equal_count_ece, reliability
from uqcore.store.cache import Cache, StudyFile
from uqcore.store.records import Head, StoredStudy, StudyInfo
from uqcore.store.shards import Place, place_in
from uqcore.store.study_file import read_study
from uqcore.study.conformal.prediction_sets import PredictionSets
from uqcore.study.conformal.set_options import SetOptions, index_of_name
from uqcore.study.decision.decision import Decision
from uqcore.study.decision.options import DecisionOptions
from uqcore.study.familiarity import Familiarity
from uqcore.study.first_views.lookup import Results, Scope, stored_property, stored_result
from uqcore.study.partition import Partition
from uqcore.study.subgroups import Subgroups
from uqcore.study.tables import Case, Census, Tables

_MAX_CACHED_SETS = 6
_SAMPLE_STREAM = 11
_MAX_CANDIDATES = 2000
FIRST_CASES = 200
"""So many cases of each list that a first view shows are stored with it."""
LARGE_SCORES = 1_000_000
"""From so many cases times classes, a study's first views are worth storing."""
_FEWEST_CLASSES = 16
"""With fewer classes, the cases take the time."""


def is_large(info: StudyInfo) -> bool:
    return info.images * max(len(info.classes), _FEWEST_CLASSES) >= LARGE_SCORES


class Study:
    """One data set under one backbone. Loaded whole, so the file may be replaced.

    If `lazy`, it answers from its stored first views, and reads its file only when they do not
    hold the answer.
    """

    def __init__(
        self,
        cache: Cache,
        file: StudyFile,
        stored: StoredStudy | None = None,
        *,
        lazy: bool = False,
    ) -> None:
        self.cache, self.file = cache, file
        self.scope: Scope | None = None
        if lazy and not stored:
            self.scope = Scope(Results(cache.first_views(file.dataset), file.path), file.path.stem)
        else:
            stored = stored or read_study(file.path)
        self._tables, self.info = Tables(file, stored), stored.info if stored else file.info
        self.dataset, self.backbone = self.info.dataset, self.info.backbone
        self.classes = self.info.classes
        self.calibrations = tuple(stored.heads if stored else self.info.tune_nll)
        self.recommended = self.info.recommended
        self._sets: LRUCache[object, PredictionSets] = LRUCache(_MAX_CACHED_SETS)
        self._decisions: LRUCache[object, Decision] = LRUCache(_MAX_CACHED_SETS)
        self._lock = Lock()

    def __repr__(self) -> str:
        return f"Study({self.dataset!r}, {self.backbone!r})"

    @cached_property
    def stored(self) -> StoredStudy:
        return self._tables.stored

    @property
    def pool(self) -> Partition:
        return self._tables.pool

    @cached_property
    def subgroups(self) -> Subgroups:
        stored = self.stored
        return Subgroups(stored.columns, stored.cases, stored.truth, stored.info.classes)

    @stored_property
    def census(self) -> Census:
        return self._tables.census()

    @stored_result
    def case(self, number: int) -> Case:
        return self._tables.case(number)

    @stored_result
    def number_of(self, row: int) -> int:
        """The number in the whole study of a row of the pool."""
        return int(self.pool.numbers[row])

    @stored_property
    def test_sample(self) -> Ints:
        """Random rows of the pool, so that a gallery misses about as often as the figures say."""
        rows = np.flatnonzero(self.pool.test)
        rows = rows[:: max(1, len(rows) // _MAX_CANDIDATES)]
        hashes = self.pool.cases["hash"].iloc[rows].tolist()
        draws = uniform_from_hashes(hashes, self.info.seed, _SAMPLE_STREAM)
        return rows[np.argsort(draws)[:FIRST_CASES]]

    @cached_property
    def tune(self) -> Partition:
        return Partition(self.stored, ("tune",))

    @cached_property
    def familiarity(self) -> Familiarity:
        return Familiarity(self.pool, self.stored.neighbours)

    @property
    def measured(self) -> Bools:
        """The held-out cases that metrics count: in a validation, the new site's alone."""
        return self.pool.measured

    def calibration_named(self, name: str | None) -> str:
        known = self.calibrations
        return (
            self.recommended if name is None else known[index_of_name("calibration", name, known)]
        )

    def head(self, calibration: str | None = None) -> Head:
        return self.stored.heads[self.calibration_named(calibration)]

    def linears_of(self, calibration: str | None, case: int | None) -> list[Linear]:
        """The classifier of a case's own fold, or else all that score a new case."""
        linears, cases = self.head(calibration).linears, self.stored.cases
        fold = cases["fold"].iloc[case] if case is not None and len(linears) > 1 else -1
        return [linears[fold]] if fold >= 0 else linears

    def sets(
        self, calibration: str | None = None, set_options: SetOptions | None = None
    ) -> PredictionSets:
        name, set_options = key = self.calibration_named(calibration), set_options or SetOptions()
        with self._lock:
            if key not in self._sets:
                by, tables = set_options.calibrate_by, self._tables
                self._sets[key] = PredictionSets(
                    self.info,
                    lambda: tables.pool,
                    name,
                    partial(tables.head, name),
                    set_options,
                    None if by is None else self.subgroup_codes(by)[self.pool.numbers],
                    self.scope and self.scope.under(name, set_options),
                )
            return self._sets[key]

    def decision(self, calibration: str | None, options: DecisionOptions) -> Decision:
        name, positive = self.calibration_named(calibration), options.positive_classes(self.info)
        key = name, positive, options.confidence
        with self._lock:
            if key not in self._decisions:
                self._decisions[key] = Decision(
                    self.info, self.pool, name, self.head(name), positive, options.confidence
                )
            return self._decisions[key]

    def subgroup_codes(self, column: str | None) -> Ints:
        if column is None:
            return np.zeros(len(self.stored.cases), dtype=np.int64)
        return self.subgroups.of(column)[1]

    @stored_result
    def metric(self, calibration: str | None, name: str) -> tuple[float, float, float]:
        """A metric's value and its 95% interval."""
        head = self.head(calibration)
        value = head.metrics[name]
        return value, *metric_interval(name, value, head.replicates[name], self.info.widening)

    @stored_result
    def class_coverage(self) -> tuple[Estimate, Bools]:
        """Each class's coverage by the recommended head along α, and where it is surely short."""
        headline = self.sets().headline
        return headline.summary.class_coverage, headline.surely_short

    @stored_result
    def reliability(self, calibration: str | None = None, label: int | None = None) -> Reliability:
        """The reliability diagram of the likeliest label, or of one class's probability."""
        return reliability(*self._confidences(calibration, label), self.info.widening)

    @stored_result
    def equal_count_ece(self, calibration: str | None = None) -> tuple[float, float, float]:
        confidences = self._confidences(calibration, None)
        return equal_count_ece(*confidences, self.info.seed, self.info.widening)

    def _confidences(
        self, calibration: str | None, label: int | None
    ) -> tuple[Floats, Bools, Ints]:
        """Each prediction's confidence, whether it was correct, and its unit."""
        rows, log_probabilities = self.measured, self.head(calibration).log_probabilities
        targets, units, task = self.pool.targets, self.pool.units, self.info.task
        if label is not None:
            rows = rows & ~self.pool.ignored[:, label]
            return np.exp(log_probabilities[rows, label]), self.pool.truth[rows, label], units[rows]
        outcomes, true = task.choices(log_probabilities[rows], targets[rows])
        units = units[rows][task.choice_rows(targets[rows])]
        return np.exp(outcomes.max(axis=1)), outcomes.argmax(axis=1) == true, units

    def breakdown(
        self, sets: PredictionSets, column: str, alphas: Floats, retests: Retests | None = None
    ) -> tuple[list[str], Breakdown]:
        """The test cases, or those of many halvings, by the values of a column of the table."""
        names, codes = self.subgroups.of(column)
        rows = retests.rows if retests else np.flatnonzero(self.pool.test)
        test, subgroups = sets.scored.take(rows), codes[self.pool.numbers]
        calibrated_apart = sets.set_options.calibrate_by and np.array_equal(
            subgroups, sets.scored.subgroups
        )
        calibration_units = sets.subgroup_units(len(names)) if calibrated_apart else None
        return names, breakdown(
            retests.p if retests else sets.test_p,
            test.truth,
            test.units,
            subgroups[rows],
            len(names),
            alphas,
            calibration_units,
            self.info.widening,
        )

    def thumbnails(self, hashes: Sequence[str]) -> list[bytes | None]:
        """The JPEG thumbnail of each image, or None where it has none."""
        shards, stored = self.cache.thumbnails(self.dataset), {}
        if self.scope:
            places = (self.thumbnail_place(content) or ("", 0) for content in hashes)
            stored = dict(shards.values_at(list(places)))
        if len(stored) < len(hashes):  # A shard that was made again has another name.
            stored = dict(shards.values(hashes))
        return [stored.get(index) for index in range(len(hashes))]

    @stored_result
    def thumbnail_place(self, content: str) -> Place | None:
        return place_in(self._thumbnail_index, content)

    @cached_property
    def _thumbnail_index(self) -> pd.DataFrame:
        return self.cache.thumbnails(self.dataset).index()
