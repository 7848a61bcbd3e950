import subprocess
import sys

# Other libraries add filters when first imported, so only a second import of uqcore is judged.
IMPORT_TWICE = """
import importlib, pkgutil, sys, warnings
from PIL import Image, TiffImagePlugin

def import_all():
    data = importlib.import_module("uqcore.data")
    for module in pkgutil.walk_packages(data.__path__, "uqcore.data."):
        importlib.import_module(module.name)

Image.init()
before = dict(Image.OPEN), dict(TiffImagePlugin.OPEN_INFO), Image.MAX_IMAGE_PIXELS
import_all()
assert before == (Image.OPEN, TiffImagePlugin.OPEN_INFO, Image.MAX_IMAGE_PIXELS)
for name in [name for name in sys.modules if name.split(".")[0] == "uqcore"]:
    del sys.modules[name]
warnings.resetwarnings()
import_all()
assert warnings.filters == [], warnings.filters
"""


def test_importing_uqcore_changes_no_warning_filter_and_nothing_in_pillow():
    done = subprocess.run([sys.executable, "-c", IMPORT_TWICE], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
