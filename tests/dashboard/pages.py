"""One page without a browser."""

from streamlit.testing.v1 import AppTest

from tests.pipeline.builders import ROOT


def page_test(name):
    file = str(ROOT / f"pages/{name}.py")
    script = (
        f"import runpy, uqcore.dashboard.state.address as m; m.read_url(); runpy.run_path({file!r})"
    )
    return AppTest.from_string(script, default_timeout=90)
