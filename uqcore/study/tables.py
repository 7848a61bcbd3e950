"""A study's tables, which need not be read until something asks for them."""

from dataclasses import dataclass, replace
from functools import cached_property
from threading import Lock

import numpy as np

from uqcore.store.cache import StudyFile
from uqcore.store.records import Head, StoredStudy
from uqcore.store.study_file import read_study
from uqcore.study.partition import Partition

MEMBERS_SHOWN = 4


@dataclass(frozen=True)
class Census:
    """Counts of a study's cases that its pages mention."""

    held_out_units: int
    measured: int
    measured_units: int
    uncertain: int
    """The cases in any role with a finding marked uncertain."""
    uncertain_held_out: int
    members: int | None
    """The files in all the bags. None where cases are not bags."""


@dataclass(frozen=True)
class Case:
    """One case, with its true and its uncertain labels as class numbers."""

    image: str
    hash: str
    truth: list[int]
    uncertain: list[int]
    members: int = 0
    """How many files its bag holds."""
    first_members: tuple[str, ...] = ()
    """The hashes of the first `MEMBERS_SHOWN` of them."""


class Tables:
    """Apart from its `Study`, so that the study's sets can hold it without a reference cycle."""

    def __init__(self, file: StudyFile, stored: StoredStudy | None) -> None:
        self._file, self._stored, self._reading = file, stored, Lock()

    @property
    def stored(self) -> StoredStudy:
        with self._reading:
            self._stored = self._stored or read_study(self._file.path)
            return self._stored

    @cached_property
    def pool(self) -> Partition:
        return Partition(self.stored)

    def head(self, calibration: str) -> Head:
        return self.stored.heads[calibration]

    def census(self) -> Census:
        pool, stored = self.pool, self.stored
        uncertain = np.asarray(stored.ignored.any(axis=1))
        return Census(
            int(pool.units.max(initial=-1)) + 1,
            int(pool.measured.sum()),
            len(np.unique(pool.units[pool.measured])),
            int(uncertain.sum()),
            int(uncertain[pool.numbers].sum()),
            None if stored.members is None else len(stored.members),
        )

    def case(self, number: int) -> Case:
        cases, targets = self.stored.cases, self.stored.targets[number]
        truth, uncertain = (np.flatnonzero(marks).tolist() for marks in (targets > 0, targets < 0))
        case = Case(cases["image"].iat[number], cases["hash"].iat[number], truth, uncertain)
        if (members := self.stored.members) is None:
            return case
        rows = np.flatnonzero(members["case"].to_numpy() == number)
        first = tuple(members["hash"].iat[row] for row in rows[:MEMBERS_SHOWN])
        return replace(case, members=len(rows), first_members=first)
