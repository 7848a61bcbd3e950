"""One server's memory and response with 1 and with 20 tabs, on a synthetic 100,000-case study."""

import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil
from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.dashboard import SIGNALS, _timed_click, build
from tests.browser.driving import Tab, launch, serving

TABS = 20
CHANGES = 4
_IDLE_PERCENT = 10


def _opened(browser: Browser, address: str) -> Page:
    page: Page = Tab(browser, address).page
    page.goto(f"{address}/explore?backbone={next(iter(SIGNALS))}")
    page.wait_for_selector(".main-svg")
    return page


def _change_times(page: Page) -> list[float]:
    """The seconds of each change of backbone. The tab ends on the one that it began with."""
    seconds = []
    for turn in range(CHANGES):
        page.get_by_role("combobox", name="Backbone").click()
        option = page.get_by_role("option", name=list(SIGNALS)[(turn + 1) % 2])
        seconds.append(_timed_click(page, option))
    return seconds


def _wait_until_idle(server: psutil.Process) -> None:
    """Waits for the server's prefetching, which takes both time and memory."""
    while server.cpu_percent(0.5) > _IDLE_PERCENT:
        pass


def _measure(server: psutil.Process, page: Page) -> tuple[float, float]:
    _wait_until_idle(server)
    seconds = median(_change_times(page))
    _wait_until_idle(server)
    return server.memory_info().rss / 1e6, seconds


def main(cache: Path | None = None) -> None:
    with TemporaryDirectory() as scratch:
        build(cache := cache or Path(scratch))
        earlier = set(psutil.Process().children())
        with serving(cache) as address:
            [server] = set(psutil.Process().children()) - earlier
            with sync_playwright() as playwright:
                browser = launch(playwright)
                alone, quiet = _measure(server, _opened(browser, address))
                print(f"1 tab: {alone:.0f} MB, a change of backbone in {quiet:.2f} s", flush=True)
                pages = [_opened(browser, address) for _ in range(TABS - 1)]
                memory, seconds = _measure(server, pages[-1])
    print(
        f"{TABS} tabs: {memory:.0f} MB ({memory / alone:.2f}x), "
        f"a change of backbone in {seconds:.2f} s ({seconds / quiet:.2f}x)",
        flush=True,
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
