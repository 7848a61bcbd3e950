"""An error on the Data page names the page's controls, and no flag or path of the server."""

import pandas as pd
import pytest

from tests.data.builders import read, write_images
from uqcore.dashboard.components.errors import page_text
from uqcore.errors import UserError
from uqcore.notices import Notice

IMAGES = [f"{k}.png" for k in range(8)]
TABLE = pd.DataFrame({"image": IMAGES, "label": list("abababab")})


@pytest.mark.parametrize(
    ("table", "remedy"),
    [
        (TABLE[["image"]].assign(note=list("abcdefgh")), "Choose it below."),
        (TABLE.assign(labels="c"), "Choose the right one below."),
        (TABLE.assign(label="a"), "choose a table's label column"),
        (TABLE.assign(animal_id=list("aabbccdd")), "Choose it as the patient column"),
        (TABLE.assign(split="north"), "'No such column' as the split column"),
        (TABLE[["label"]].assign(note="x"), "add a CSV or Excel table"),
    ],
)
def test_a_readers_error_gets_the_pages_remedy(table, remedy, tmp_path):
    table.to_csv(write_images(tmp_path, *IMAGES) / "labels.csv", index=False)
    with pytest.raises(UserError) as caught:
        read(tmp_path)
    text = page_text(caught.value.notice, {tmp_path: "'ward'"})
    assert remedy in text
    assert "--" not in text and str(tmp_path) not in text


def test_other_text_loses_the_servers_paths_and_the_flags(tmp_path, monkeypatch):
    cache, root = tmp_path.resolve() / "cache", tmp_path.resolve() / "root"
    monkeypatch.setenv("UQCORE_CACHE", str(cache))
    monkeypatch.setenv("UQCORE_DATA_ROOT", str(root))
    notice = Notice.of(f"Not in {cache}/uploads/a, nor in {root}/b. Check --image-column.")
    assert page_text(notice) == "Not in the upload, nor in b. Check the choice of image column."
