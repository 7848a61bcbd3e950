"""One page without a browser."""

from streamlit.testing.v1 import AppTest

from tests.pipeline.builders import ROOT


def page_test(name):
    file = str(ROOT / f"pages/{name}.py")
    script = f"""
import runpy
from uqcore.dashboard.state import address
address.begin_run()
runpy.run_path({file!r})
"""
    return AppTest.from_string(script, default_timeout=90)
