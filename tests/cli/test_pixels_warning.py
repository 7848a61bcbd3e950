from dataclasses import replace

import pytest

from tests.present.reading import Page, words
from uqcore.present.pages.data_page import stored_dataset

WARNING = "Pixels alone do as well: rival did not"


def with_auroc(study, backbone, gain):
    heads = {
        name: replace(head, replicates=head.replicates | {"auroc": head.replicates["auroc"] + gain})
        for name, head in study.stored.heads.items()
    }
    info = replace(study.info, backbone=backbone)
    study.cache.save(replace(study.stored, info=info, heads=heads))


@pytest.mark.parametrize(("gain", "warned"), [(0, True), (0.01, False)])
def test_it_goes_wherever_a_model_is_judged(cli, study, folder, tmp_path, gain, warned):
    assert "Pixels alone" not in cli("report", "tiles", "--calibration", "none").err
    with_auroc(study, "rival", gain)
    html = tmp_path / "report.html"
    said = [
        cli("report", "tiles", "--model", "rival:none", "--html", html).err,
        words(Page(html.read_text(encoding="utf-8")).root),
        cli("predict", folder / "0000.png", "--dataset", "tiles", "--backbone", "rival").err,
        repr(stored_dataset(study.cache.files(), 0)),
    ]
    assert [WARNING in " ".join(text.split()) for text in said] == [warned] * 4
