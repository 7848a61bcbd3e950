import signal
import socket
import subprocess
import sys

import psutil
import pytest

from tests.cli.servers import PATIENCE, free_port, wait_until_healthy
from tests.pipeline.builders import ROOT

ENDLESS_DEMO = """
import time
from uqcore.cli import main
from uqcore.cli.commands import serve

serve.build_demo = lambda *_: time.sleep(600)
main()
"""


@pytest.mark.parametrize(
    ("start", "stop"),
    [(["-m", "uqcore", "serve"], signal.SIGINT), (["-c", ENDLESS_DEMO, "demo"], signal.SIGTERM)],
    ids=["serve", "demo while it builds"],
)
def test_the_server_listens_on_loopback_and_stops_with_its_command(cache, start, stop):
    port = free_port()
    command = [sys.executable, *start, "--port", str(port), "--cache", cache]
    process = subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True)
    try:
        wait_until_healthy(process, port)
        [server] = psutil.Process(process.pid).children()
        assert server.environ()["UQCORE_CACHE"] == str(cache)
        listening = [c.laddr for c in server.net_connections() if c.status == "LISTEN"]
        assert listening == [("127.0.0.1", port)]
        process.send_signal(stop)
        _, messages = process.communicate(timeout=PATIENCE)
    finally:
        process.terminate()
    assert process.returncode == 0
    assert "Traceback" not in messages
    assert not server.is_running()


def test_a_port_in_use_is_named(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = cli("serve", "--port", taken.getsockname()[1])
    assert done.code == 1
    assert "--port" in done.err
