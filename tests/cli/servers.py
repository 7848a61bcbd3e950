"""Real servers on loopback addresses, and clients for them that need no browser."""

import os
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryFile

import psutil
import pytest
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import connect

from tests.pipeline.builders import ROOT

PATIENCE = 120
OTHER = "127.0.0.2"
"""Stands for an address that other machines can reach."""
STAY_HOME = {"PYTHONPATH": str(Path(__file__).with_name("stay_home"))}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def ask(host, port, path, method="GET", **headers):
    connection = HTTPConnection(host, port, timeout=PATIENCE)
    connection.request(method, path, headers=headers)
    return connection.getresponse()


def wait_until_healthy(process, port, host="127.0.0.1", base=""):
    deadline = time.monotonic() + PATIENCE
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError):
            if ask(host, port, f"{base}/_stcore/health").status == 200:
                return
        time.sleep(0.1)
    pytest.fail("the dashboard never answered")


class Server:
    def __init__(self, process, log):
        self.process, self._log = psutil.Process(process.pid), log

    @property
    def listening(self):
        family = [self.process, *self.process.children()]
        return [c.laddr for own in family for c in own.net_connections() if c.status == "LISTEN"]

    @property
    def log(self):
        return os.pread(self._log.fileno(), 1 << 24, 0).decode(errors="replace")

    def wait_for(self, words):
        deadline = time.monotonic() + PATIENCE
        while words not in self.log:
            assert time.monotonic() < deadline and self.process.status() != psutil.STATUS_ZOMBIE
            time.sleep(0.2)


@contextmanager
def started(command, port, host="127.0.0.1", base="", cwd=ROOT, **variables):
    """Whatever a test does to it, the server may not reach for another machine."""
    environment = os.environ | STAY_HOME | {name: str(own) for name, own in variables.items()}
    with TemporaryFile() as log:
        process = subprocess.Popen(
            [*map(str, command)], cwd=cwd, env=environment, stdout=log, stderr=log
        )
        server = Server(process, log)
        try:
            wait_until_healthy(process, port, host, base)
            yield server
        finally:
            with suppress(psutil.NoSuchProcess):
                for own in [*server.process.children(), server.process]:
                    own.kill()
            process.wait()
            print(server.log)
        assert "REACHED FOR" not in server.log


def visit(host, port, name=None, origin=None, base="", page=""):
    """What the server sends for a page. `name` is the Host header, and is not looked up."""
    address = f"ws://{name or f'{host}:{port}'}{base}/_stcore/stream"
    with (
        socket.create_connection((host, port)) as line,
        connect(address, sock=line, origin=origin, max_size=None, open_timeout=PATIENCE) as stream,
    ):
        stream.send(BackMsg(rerun_script={"page_name": page}).SerializeToString())
        messages = [ForwardMsg.FromString(stream.recv(PATIENCE))]
        while messages[-1].WhichOneof("type") != "script_finished":
            messages.append(ForwardMsg.FromString(stream.recv(PATIENCE)))
        return messages
