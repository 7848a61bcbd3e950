"""Measure a classifier that you trained elsewhere, from its logits. These are synthetic."""

import numpy as np

import uqcore

rng = np.random.default_rng(0)
patients = np.repeat(np.arange(400), 3)
labels = rng.integers(3, size=400)[patients]
logits = 4 * rng.normal(1.5 * np.eye(3)[labels])  # Too sure of itself, as networks often are.

study = uqcore.from_arrays(
    "synthetic-logits",
    labels=labels,
    logits=logits,
    classes=["Normal", "Polyp", "Adenoma"],
    patients=patients,
    unseen=True,  # The classifier never trained on these cases.
)
for calibration in study.calibrations:
    report = study.report(calibration, alpha=0.1, must_not_miss={"Adenoma": 0.05})
    print(
        f"{calibration}: ECE {report['metrics']['ece']:.3f}, coverage {report['coverage']:.3f}, "
        f"{report['set_size']:.2f} labels in a set"
    )
