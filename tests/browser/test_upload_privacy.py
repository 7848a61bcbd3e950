import numpy as np
from playwright.sync_api import expect

from tests.browser.test_upload import PAGE, drop
from tests.cli.servers import free_port, started
from tests.data.images.test_dicom import dicom
from uqcore.cli.commands.serve import server_command

HEADER = {
    "PatientName": "Quixote^Alonso",
    "PatientID": "MRN7741",
    "InstitutionName": "La Mancha",
    "StudyInstanceUID": "1.2.7741.99",
}


def test_an_upload_leaves_no_header_and_no_file_behind(new_tab, cache_copy, tmp_path):
    # Over the 1 MB at which the web server would start a temporary file.
    whole = dicom(np.random.default_rng(0).integers(0, 256, (1100, 1100), np.uint8), **HEADER)
    # pydicom quotes a malformed value in its warning.
    malformed = whole.replace(b"1.2.7741.99", b"Quixote 774")
    (temporary := tmp_path / "temporary").mkdir()
    port, before = free_port(), sorted(tmp_path.rglob("*"))
    variables = {"UQCORE_CACHE": cache_copy, "TMPDIR": temporary}
    with started(server_command("127.0.0.1", port), port, **variables) as server:
        tab = new_tab(f"http://127.0.0.1:{port}").open(PAGE)
        drop(tab, "IM0001", malformed[:-5000])
        expect(tab.page.get_by_role("alert").last).to_contain_text("cannot be used")
        drop(tab, "IM0002", malformed)
        tab.page.locator("#uq-alpha").wait_for()
        expect(tab.settle().page.get_by_text("IM0002")).to_be_visible()
        assert not [file for file in server.process.open_files() if str(temporary) in file.path]
        output = server.log + b"".join(tab.received).decode(errors="replace")
    assert [word for word in ("Quixote", "MRN7741", "La Mancha") if word in output] == []
    assert [path for path in sorted(tmp_path.rglob("*")) if path.is_file()] == [
        path for path in before if path.is_file()
    ]
