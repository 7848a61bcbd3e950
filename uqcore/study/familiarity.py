"""Out-of-distribution detection: whether images are like a study's training images."""

import numpy as np

from uqcore.stats.arrays import Bools, Floats, Ints, unit_weights
from uqcore.stats.inference.intervals import Estimate, share_estimate
from uqcore.stats.ood.neighbours import false_alarm_rate, unfamiliar
from uqcore.study.study import Study


class Familiarity:
    """The unfamiliar-image check of one study. Its answers are None where it cannot run."""

    def __init__(self, study: Study) -> None:
        self._pool, neighbours = study.pool, study.stored.neighbours
        self._distances = self._usual_distances = np.empty(0)
        self._usual_units = np.empty(0, dtype=np.int64)
        if neighbours:
            self._distances = neighbours.distances
            # A validation compares with the home study's pool, and any other study with its own.
            self._usual_distances, self._usual_units = (
                (neighbours.distances, study.pool.units)
                if study.pool.measured.all()
                else (neighbours.usual_distances, neighbours.usual_units)
            )
        self.units = len(np.unique(self._usual_units))
        self.false_alarm_rate = false_alarm_rate(self.units)

    def flags(self, distances: Floats, left_out: Ints | None = None) -> Bools | None:
        """Which of these distances from the training images are unfamiliar."""
        return unfamiliar(self._usual_distances, self._usual_units, distances, left_out)

    def flags_held_out(self, row: int) -> Bools | None:
        """Whether a held-out case is unfamiliar, judged without its own unit."""
        if self.false_alarm_rate is None:
            return None
        pool, distance = self._pool, self._distances[[row]]
        if pool.measured.all():
            return self.flags(distance, pool.units[[row]])
        # A validation's calibration case is in the home pool, where only its distance marks it.
        at_home = self._usual_units[self._usual_distances == distance][:1]
        return self.flags(distance, None if pool.test[row] or not at_home.size else at_home)

    def share(self, distances: Floats, units: Ints, in_pool: bool = False) -> Estimate | None:
        """The unfamiliar share of some images. Each unit counts once."""
        flagged = self.flags(distances, units if in_pool else None)
        if flagged is None:
            return None
        _, shares, count = unit_weights(units)
        return share_estimate(np.array([shares[flagged].sum() / count]), count)

    def usual_share(self) -> Estimate | None:
        """The unfamiliar share of the held-out images at home, each judged against the others."""
        return self.share(self._usual_distances, self._usual_units, in_pool=True)

    def site_share(self) -> Estimate | None:
        """The unfamiliar share of a validation's new site."""
        if self.false_alarm_rate is None:
            return None
        return self.share(self._distances[self._pool.test], self._pool.units[self._pool.test])
