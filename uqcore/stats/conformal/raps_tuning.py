"""RAPS's two parameters, chosen once so that sets stay nested as α moves."""

import numpy as np

from uqcore.stats.arrays import Floats, Ints, at_labels, unit_weights
from uqcore.stats.conformal.scores import Raps, nonconformity, ranking
from uqcore.stats.conformal.tail_probability import tail_p

TUNING_ALPHA = 0.1
PENALTIES = (0.001, 0.01, 0.1, 0.2, 0.5)


def tune_raps(log_probabilities: Floats, labels: Ints, units: Ints, u: Floats) -> Raps:
    """RAPS's parameters: the top k that covers 90%, and the penalty with the smallest sets."""
    _, shares, _ = unit_weights(units)
    ranks = 1 + (ranking(log_probabilities) == labels[:, None]).argmax(axis=1)
    k_reg = int(np.quantile(ranks, 1 - TUNING_ALPHA, weights=shares, method="inverted_cdf"))

    def total_size(raps: Raps) -> float:
        scores = nonconformity("raps", log_probabilities, u, raps)
        sets = tail_p(at_labels(scores, labels), units, scores) > TUNING_ALPHA
        return float(shares @ sets.sum(axis=1))

    return min((Raps(k_reg, penalty) for penalty in PENALTIES), key=total_size)
