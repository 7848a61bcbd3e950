import numpy as np
import pandas as pd
import pytest

import uqcore
from tests.pipeline.builders import Listener, run_baseline
from tests.pipeline.hospitals import hospital
from uqcore.backbones.embedding.engines import PixelEngine
from uqcore.store.cache import Cache


def test_refit_fits_an_unchanged_study_again_without_embedding(folder, cache, study, monkeypatch):
    monkeypatch.setattr(PixelEngine, "start", lambda *_: pytest.fail("an image was embedded"))
    before, heard = study.export(), Listener()
    assert run_baseline(folder, cache, replace=True).file == study.file
    refitted = run_baseline(folder, cache, refit=True, progress=heard)
    assert "Fitting" in heard.events
    assert Cache.at(cache).files() == [refitted.file] != [study.file]
    assert "--refit" not in refitted.info.command
    pd.testing.assert_frame_equal(refitted.export(), before)


def test_refit_does_not_stand_in_for_replace(folder, cache, study):
    with pytest.raises(uqcore.UserError, match="--replace"):
        run_baseline(folder, cache, refit=True, seed=1)
    assert Cache.at(cache).files() == [study.file]


@pytest.mark.parametrize("kind", [{"features": True}, {"outputs": "logits", "unseen": True}])
def test_refit_reaches_an_import_but_not_with_other_numbers(tmp_path, kind):
    def imported(seed, **options):
        logits = np.random.default_rng(seed).normal(size=(100, 2))
        np.savez(tmp_path / "scores.npz", logits=logits, labels=np.arange(100) % 2)
        options |= {"cache": tmp_path / "cache", "progress": False}
        return uqcore.run(tmp_path / "scores.npz", **kind, **options)[0].file

    first = imported(0)
    assert imported(0) == first != imported(0, refit=True)
    with pytest.raises(uqcore.UserError, match="--replace"):
        imported(1, refit=True)


def test_a_refit_names_the_validations_that_keep_the_earlier_fit(folder, cache, tmp_path):
    def stale():
        heard = Listener()
        run_baseline(folder, cache, refit=True, test_on="site=north", progress=heard)
        return [warning for warning in heard.warnings if "earlier fit" in warning]

    assert stale() == []
    site = hospital(tmp_path / "east", patients=30)
    uqcore.validate("tiles", site, cache=cache, progress=False)
    [warning] = stale()
    assert warning.startswith("'tiles at east'") and f"uqcore validate tiles {site}" in warning
