"""Missing patient ids are laid at the door of the site that lacks them."""

import pytest

import uqcore
from tests.pipeline.builders import run_baseline
from tests.pipeline.hospitals import hospital


@pytest.mark.parametrize(
    ("home_column", "site_column", "lacking"),
    [("none", None, ["'tiles'"]), (None, "none", ["east"]), ("none", "none", ["'tiles'", "east"])],
)
def test_the_site_without_ids_is_named(folder, cache, tmp_path, home_column, site_column, lacking):
    run_baseline(folder, cache, patient_column=home_column, replace=True)
    site = hospital(tmp_path / "east", patients=30)
    options = {"patient_column": site_column, "save_as": "local", "progress": False}
    [result] = uqcore.validate("tiles", site, cache=cache, **options)
    for warnings in (result.report["warnings"], result.saved.info.warnings):
        on_ids = [warning.partition(":")[0] for warning in warnings if "patient id" in warning]
        assert on_ids == [f"No patient ids in {name}" for name in lacking]
    unit = "images" if site_column else "patients"
    assert f"Too few {unit} for test" in " ".join(result.report["warnings"])
