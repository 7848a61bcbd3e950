import subprocess

import deno
import pytest

from uqcore.dashboard.components.scripts import STATIC, bundle

COMPONENTS = [
    path.stem for path in sorted(STATIC.glob("*.js")) if "export default" in path.read_text("utf-8")
]


@pytest.mark.parametrize("name", COMPONENTS)
def test_a_bundle_loads_by_itself(name, tmp_path):
    """It would not with an import left in it, or with one name defined in two of its files."""
    (tmp_path / "bundle.js").write_text(bundle(name), "utf-8")
    command = [deno.find_deno_bin(), "run", "--no-config", "bundle.js"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
