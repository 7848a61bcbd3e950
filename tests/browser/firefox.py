"""The system's Firefox, driven over WebDriver BiDi, since Playwright needs a build of its own."""

import json
import subprocess
import time
from contextlib import contextmanager, suppress
from itertools import count
from socket import socket

import pytest
from websockets.sync.client import connect

from tests.cli.servers import PATIENCE, free_port

# What Firefox would fetch for itself goes to a proxy port that the test holds and never serves.
OFFLINE = """
user_pref("network.proxy.type", 1);
user_pref("network.proxy.http", "127.0.0.1");
user_pref("network.proxy.ssl", "127.0.0.1");
user_pref("network.proxy.http_port", {port});
user_pref("network.proxy.ssl_port", {port});
user_pref("network.proxy.failover_direct", false);
user_pref("network.proxy.allow_bypass", false);
user_pref("browser.download.folderList", 2);
user_pref("browser.download.dir", {downloads});
"""


def eventually(attempt, what):
    """The first result of `attempt` that is true."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        with suppress(ConnectionRefusedError):
            if result := attempt():
                return result
        time.sleep(0.1)
    pytest.fail(f"Firefox never had {what}")


@contextmanager
def firefox_tab(program, downloads):
    """A tab in a new headless Firefox, whose profile lies under `downloads`."""
    (profile := downloads / "profile").mkdir()
    with socket() as unserved:
        unserved.bind(("127.0.0.1", 0))
        settings = {"port": unserved.getsockname()[1], "downloads": json.dumps(str(downloads))}
        (profile / "user.js").write_text(OFFLINE.format(**settings))
        port = free_port()
        options = ["--headless", "--profile", profile, f"--remote-debugging-port={port}"]
        process = subprocess.Popen([program, *options])
        try:
            address = f"ws://127.0.0.1:{port}/session"
            with eventually(lambda: connect(address, proxy=None, max_size=None), "a port") as link:
                yield FirefoxTab(link)
        finally:
            process.terminate()
            process.wait()


class FirefoxTab:
    def __init__(self, link):
        self._link, self._numbers, self.errors = link, count(), []
        self._send("session.new", capabilities={})
        self._send("session.subscribe", events=["log.entryAdded"])
        self._context = self._send("browsingContext.create", type="tab")["context"]
        self.command("browsingContext.setViewport", viewport={"width": 1280, "height": 900})

    def _send(self, method, **parameters):
        number = next(self._numbers)
        self._link.send(json.dumps({"id": number, "method": method, "params": parameters}))
        while (message := json.loads(self._link.recv(PATIENCE))).get("id") != number:
            if message["params"]["type"] == "javascript" and message["params"]["level"] == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]

    def command(self, method, **parameters):
        return self._send(method, context=self._context, **parameters)

    def _evaluate(self, expression):
        target = {"context": self._context}
        reply = self._send(
            "script.evaluate", expression=expression, target=target, awaitPromise=False
        )
        assert reply["type"] == "success", reply
        return reply["result"]

    def value(self, expression):
        return json.loads(self._evaluate(f"JSON.stringify(({expression}) ?? null)")["value"])

    def wait_for(self, expression):
        return eventually(lambda: self.value(expression), expression)

    def element(self, selector, text=""):
        """A reference to the first visible match that holds `text`, once the page is at rest."""
        expression = f"""document.querySelector("[data-test-script-state=notRunning]") &&
            [...document.querySelectorAll({json.dumps(selector)})].find(element =>
                element.textContent.includes({json.dumps(text)})
                && (element.type === "file" || element.checkVisibility()))"""
        shared_id = eventually(lambda: self._evaluate(expression).get("sharedId"), (selector, text))
        self._evaluate(f"({expression})?.scrollIntoView({{block: 'center'}})")
        return {"sharedId": shared_id}

    def mouse(self, *actions):
        self.command(
            "input.performActions", actions=[{"type": "pointer", "id": "mouse", "actions": actions}]
        )

    def press(self, selector, text="", then_right=0):
        """Presses the middle of an element, and may drag to the right. The button stays down."""
        origin = {"type": "element", "element": self.element(selector, text)}
        self.mouse(
            {"type": "pointerMove", "x": 0, "y": 0, "origin": origin},
            {"type": "pointerDown", "button": 0},
            {"type": "pointerMove", "x": then_right, "y": 0, "origin": "pointer"},
        )

    def release(self):
        self.mouse({"type": "pointerUp", "button": 0})

    def click(self, selector, text=""):
        self.press(selector, text)
        self.release()
