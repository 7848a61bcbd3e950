"""The pages on a synthetic study of 100,000 held-out cases in 32 classes, beside bare Streamlit."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from playwright.sync_api import Browser, Locator, Page, sync_playwright

from benchmarks.generated import (
    add_thumbnails,
    generated_features,
    generated_source,
    store_as_validation,
    stored,
)
from tests.browser.driving import VIEWPORT, Tab, free_port, launch, serving
from tests.cli.test_serving import wait_until_healthy
from uqcore.dashboard.payload import payload
from uqcore.pipeline.settings import Settings
from uqcore.present.cases import gallery
from uqcore.present.compare import comparison, disagreement
from uqcore.present.explore import explore
from uqcore.present.view import View
from uqcore.store.cache import Cache
from uqcore.study import open_study

SIGNALS = {"strong": 3.5, "weak": 3.0}
PAGES = ("Explore", "Cases", "Compare")
LIVE_PATHS = (
    "/",
    "/explore",
    "/cases",
    "/cases?case=7",
    "/compare",
    "/upload",
    "/hospital",
    "/benchmark",
)
ROUNDS = 8
_SECONDS_TO_READ_A_PAGE = 6
_SCROLL_STEP = 600
_DRAG = """async () => {
  const input = document.querySelector('#uq-alpha');
  const frame = () => new Promise(requestAnimationFrame);
  const start = await frame();
  let now;
  for (let n = 0; n < 180; n++) {
    input.value = Math.abs(90 - n);
    input.dispatchEvent(new Event('input'));
    now = await frame();
  }
  return 180000 / (now - start);
}"""
# From the press of the mouse to the last change of the page before it stays still.
_WATCH = """() => { window.took = new Promise((resolve, reject) => {
  setTimeout(() => reject(new Error('The click changed nothing.')), 30000);
  let start, last, timer;
  addEventListener('pointerdown', () => (start ??= performance.now()), true);
  const settled = () => {
    if (document.querySelector("[data-test-script-state=running]")) setTimeout(settled, 200);
    else { watcher.disconnect(); resolve((last - start) / 1000); }
  };
  const watcher = new MutationObserver(() => {
    if (!start) return;
    last = performance.now();
    clearTimeout(timer);
    timer = setTimeout(settled, 900);
  });
  const app = document.querySelector('[data-testid=stAppViewContainer]');
  watcher.observe(app, { childList: true, subtree: true });
}) }"""


def build(cache: Path) -> None:
    settings = Settings(Cache.at(cache))
    if not settings.cache.files():
        source = generated_source({"train": 6400, "val": 1280, "test": 100_000}, 32)
        add_thumbnails(source, settings)
        for name, signal in SIGNALS.items():
            stored(source, generated_features(source, name, 32, signal, settings), settings)
        store_as_validation(settings.cache.files()[0], settings)


def _found(value: Any, key: str) -> list[Any]:
    """Folded sections are left out: we draw those when they are opened, so the peer is spared."""
    if isinstance(value, dict) and not value.get("folded"):
        return [value[key]] if key in value else _found(list(value.values()), key)
    return [own for each in value for own in _found(each, key)] if isinstance(value, list) else []


@contextmanager
def bare_server(cache: Path) -> Iterator[str]:
    studies = [open_study("generated", name, cache=cache) for name in SIGNALS]
    views, contents = [View(study, study.recommended) for study in studies], {}
    for view, other in (views, views[::-1]):
        compared = comparison([view, other]) + disagreement([view, other], 0.1)
        pages = zip(PAGES, (explore(view), gallery(view, range(24)), compared), strict=True)
        plain = {title: json.loads(payload(blocks)) for title, blocks in pages}
        contents[view.study.backbone] = {
            title: {"figures": _found(own, "figure"), "pictures": _found(own, "picture")}
            for title, own in plain.items()
        }
    (file := cache / "bare.json").write_text(json.dumps(contents))
    port, script = free_port(), Path(__file__).with_name("bare_app.py")
    flags = [f"--server.port={port}", "--server.headless=true"]
    command = [sys.executable, "-m", "streamlit", "run", str(script), *flags, "--", str(file)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            wait_until_healthy(server, port)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def _timed_click(page: Page, target: Locator) -> float:
    target.wait_for()
    page.evaluate(_WATCH)
    target.click()
    return float(page.evaluate("window.took"))


def _reading_explore(browser: Browser, address: str) -> Page:
    page = browser.new_page(viewport=VIEWPORT)
    page.goto(address)
    page.get_by_role("slider").wait_for()
    page.wait_for_timeout(2000)  # A glance at the first page, which lets it finish loading.
    page.get_by_role("link", name="Explore").click()
    page.wait_for_selector(".main-svg")
    page.wait_for_timeout(1000 * _SECONDS_TO_READ_A_PAGE)
    return page


def _one_round(page: Page, backbone: str) -> dict[str, float]:
    page.get_by_role("combobox", name="Backbone").click()
    times = {"backbone": _timed_click(page, page.get_by_role("option", name=backbone))}
    for title in (*PAGES[1:], PAGES[0]):
        times[f"to {title}"] = _timed_click(page, page.get_by_role("link", name=title))
    return times


def print_changes(browser: Browser, address: str, peer: str) -> None:
    """The two take turns, so that a slow minute of the machine falls on both."""
    pages = [_reading_explore(browser, own) for own in (peer, address)]
    backbones = islice(cycle(reversed(SIGNALS)), ROUNDS)
    first, *later = ([_one_round(page, name) for page in pages] for name in backbones)
    for change in first[0]:
        pairs = (
            [median(own[side][change] for own in rounds) for side in (0, 1)]
            for rounds in ([first], later)
        )
        both = (f"{ours:.2f} s against {bare:.2f} s ({ours / bare:.1f}x)" for bare, ours in pairs)
        print(f"{change}: first time", " and then ".join(both), flush=True)
    for page in pages:
        page.close()


def drag_and_weight(browser: Browser, address: str, path: str) -> tuple[list[float], float]:
    """Frames a second from the top of the page down, and megabytes received, scripts aside."""
    tab, frames = Tab(browser, address), list[int]()
    tab.page.on("websocket", lambda own: own.on("framereceived", lambda f: frames.append(len(f))))
    tab.open(path)
    if path == "/upload":
        tab.page.locator(".uq-card").first.click()
    tab.page.wait_for_selector("#uq-alpha")
    tab.settle().page.wait_for_timeout(2000)
    scroller, rates = tab.page.get_by_test_id("stMain"), []
    reach = scroller.evaluate("main => main.scrollHeight - main.clientHeight")
    for top in range(0, reach + _SCROLL_STEP, _SCROLL_STEP):
        scroller.evaluate("(main, top) => (main.scrollTop = top)", top)
        tab.page.wait_for_timeout(500)
        rates.append(median(tab.page.evaluate(_DRAG) for _ in range(3)))
    tab.page.close()
    return rates, sum(frames) / 1e6


def main(cache: Path) -> None:
    build(cache)
    with sync_playwright() as playwright:
        browser = launch(playwright)
        with bare_server(cache) as peer, serving(cache) as address:
            print_changes(browser, address, peer)
            for path in LIVE_PATHS:
                rates, weight = drag_and_weight(browser, address, path)
                frames = ", ".join(f"{rate:.0f}" for rate in rates)
                print(f"{path}: {frames} frames a second, {weight:.2f} MB", flush=True)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
