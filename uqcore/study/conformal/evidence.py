"""How many calibration units stand behind each label and each subgroup."""

from functools import cached_property

import numpy as np

from uqcore.stats.arrays import Ints
from uqcore.stats.inference.differences import effective_units
from uqcore.study.conformal.p_values import PValues
from uqcore.study.first_views.lookup import stored_property, stored_result


class CountedPValues(PValues):
    """P-values, with the counts of the calibration units that they rest on."""

    @cached_property
    def _evidence(self) -> dict[int | None, Ints]:
        return {}

    @stored_property
    def is_one_site(self) -> bool:
        """Whether all the held-out cases are measured, which in a validation they are not."""
        return bool(self.pool.measured.all())

    @stored_property
    def test_units(self) -> int:
        return len(np.unique(self.pool.units[self.pool.test]))

    @stored_property
    def effective_units(self) -> float:
        """How many equally large units the measured cases are worth."""
        return effective_units(self.pool.units[self.pool.measured])

    @stored_property
    def calibration_units(self) -> int:
        return len(np.unique(self.calibrating.units[self.calibrating.truth.any(axis=1)]))

    @stored_result
    def evidence(self, subgroup: int | None = None) -> Ints:
        """For each label, the calibration units that judge it: the fewest of any subgroup."""
        if subgroup not in self._evidence:  # A page asks again at every step of α.
            self._evidence[subgroup] = self._count_evidence(subgroup)
        return self._evidence[subgroup].copy()

    def _count_evidence(self, subgroup: int | None) -> Ints:
        counts = np.full(len(self.info.classes), self.calibration_units)
        subgroups = self.scored.subgroups if subgroup is None else np.array([subgroup])
        for stratum in self.guarantee.strata(self.calibrating, subgroups):
            units = len(np.unique(self.calibrating.units[stratum.evidence[-1].rows]))
            counts[stratum.labels] = np.minimum(counts[stratum.labels], units)
        return counts

    def subgroup_units(self, count: int) -> Ints:
        """The calibration units of each subgroup."""
        labelled = self.calibrating.take(np.flatnonzero(self.calibrating.truth.any(axis=1)))
        pairs: Ints = np.unique(labelled.units * count + labelled.subgroups)
        return np.bincount(pairs % count, minlength=count)
