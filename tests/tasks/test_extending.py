"""A score and a kind of label are each one record, and all else follows from it."""

from dataclasses import replace

import numpy as np

import uqcore
from tests.pipeline.fixtures import cache, folder, study  # noqa: F401
from uqcore.backbones.catalogue import BACKBONES, BASELINE
from uqcore.pipeline.context import RunContext
from uqcore.pipeline.training.dataset_run import DatasetRun
from uqcore.pipeline.training.preparation import open_source
from uqcore.present.pages.explore import explore
from uqcore.present.report.content import Report
from uqcore.present.view import View
from uqcore.stats.conformal.scores import SCORES, Score
from uqcore.store.cache import Cache
from uqcore.study import SetOptions
from uqcore.tasks import TASKS, Task


def test_a_new_score_makes_sets_and_is_described(study, folder, monkeypatch):  # noqa: F811
    def margin(log_probabilities, u, raps):
        return log_probabilities.max(axis=1, keepdims=True) - log_probabilities

    monkeypatch.setitem(SCORES, "margin", Score("margin", margin, "Margin", "It is the margin."))
    cases = study.export(method="margin").query("role == 'test'")
    p, probabilities = (cases.filter(like=kind).to_numpy() for kind in ("p_value", "probability"))
    assert np.array_equal(p.argmax(axis=1), probabilities.argmax(axis=1))
    assert (p.max(axis=1) == 1).all()
    [answer] = uqcore.predict(folder / cases["image"].iloc[0], study, method="margin")
    assert list(answer.p_values.values()) == p[0].tolist()
    report = Report([View(study, "none", SetOptions("margin"), alpha=0.1)])
    assert "It is the margin." in repr(report.blocks())


def test_a_new_kind_of_label_is_fitted_stored_and_worded(folder, tmp_path, monkeypatch):  # noqa: F811
    class Stages(Task):
        name, ordered = "stages", True
        terms = replace(Task.terms, coverage="True stage in the set")

    monkeypatch.setitem(TASKS, Stages.name, Stages())
    context = RunContext(Cache.at(tmp_path))
    source = replace(open_source(folder, context), task=Stages())
    DatasetRun(source, context).run_backbone(BACKBONES[BASELINE])
    staged = uqcore.open_study(source.name, cache=tmp_path)
    assert staged.info.task == Stages()
    assert "quadratic_kappa" in staged.report(method="ordinal")["metrics"]
    assert "True stage in the set" in repr(explore(View(staged, "none", alpha=0.1)))
