"""What a widget's change does to the address."""

from dataclasses import replace

import pytest

from tests.dashboard.pages import page_test
from tests.pipeline.builders import labelled_folder, run_baseline


@pytest.mark.parametrize("chosen", [False, True], ids=["recommended", "chosen"])
def test_only_a_chosen_calibration_outlives_a_change_of_backbone(chosen, tmp_path, monkeypatch):
    study = run_baseline(labelled_folder(tmp_path / "tiles"), tmp_path / "cache")
    picked, others_best = [head for head in study.calibrations if head != study.recommended][:2]
    tune_nll = {head: 5.0 if head == others_best else 9.0 for head in study.calibrations}
    info = replace(study.info, backbone="other", tune_nll=tune_nll)
    study.cache.save(replace(study.stored, info=info))
    monkeypatch.setenv("UQCORE_CACHE", str(study.cache.root))

    page = page_test("cases")
    page.query_params["calibration"] = picked if chosen else study.recommended
    menus = {menu.label: menu for menu in page.run().selectbox}
    menus = {menu.label: menu for menu in menus["Backbone"].set_value("other").run().selectbox}
    assert menus["Backbone"].value == "other"
    assert menus["Calibration"].value == (picked if chosen else others_best)
