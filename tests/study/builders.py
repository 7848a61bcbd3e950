"""Prediction sets of simulated models, with no cache behind them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tests.store.builders import INFO
from uqcore.stats.arrays import log_softmax
from uqcore.stats.conformal.scores import Raps
from uqcore.stats.inference.bootstrap import replicates
from uqcore.stats.linear import Linear
from uqcore.stats.metrics.evaluation import point_metrics
from uqcore.store.records import Head, StoredStudy
from uqcore.study import PredictionSets, SetOptions
from uqcore.study.partition import Partition
from uqcore.tasks import CLASSES_TASK


def simulated_sets(rng, signals, patients=200, images=1, classes=4):
    """A model for each signal, on one pool. A patient's images share a label and some noise."""
    units = np.repeat(np.arange(patients), images)
    labels = rng.integers(classes, size=patients)[units]
    truth = np.eye(classes, dtype=bool)[labels]
    names = [f"{n:032x}" for n in range(len(units))]
    roles = np.where(units % 2, "test", "calibration")
    cases = pd.DataFrame(
        {"image": names, "hash": names, "patient": units.astype(str), "role": roles, "group": units}
    )
    info = replace(INFO, classes=tuple("abcdefgh"[:classes]))
    pool = Partition(StoredStudy(info, cases, truth, pd.DataFrame(), {}, {}, None))
    models = []
    for signal in signals:
        noise = rng.normal(size=(patients, classes))[units] + 0.3 * rng.normal(size=truth.shape)
        log_p = log_softmax(signal * (noise + signal * truth))
        evaluator = CLASSES_TASK.evaluator(log_p, truth)
        [again] = replicates([evaluator], units, resamples=100)
        head = Head(
            Linear(None, None),
            {},
            Raps(),
            log_p,
            log_p,
            point_metrics(evaluator, len(units)),
            again,
        )
        models.append(
            PredictionSets(info, pool, "none", head, SetOptions(), np.zeros(len(units), dtype=int))
        )
    return models
