"""Opens a report in a real browser."""

import json
import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from playwright.sync_api import expect, sync_playwright

from detbench.report.report import write_report

AXE = Path(__file__).parent.parent / "node_modules" / "axe-core" / "axe.min.js"
GROUPS = "runs failed warnings compare failures speed accuracy data method"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
OFFLINE = {"network.dns.disabled": True, "datareporting.policy.dataSubmissionEnabled": False}
# These hold the findings of the first screen and of Compare themselves.
WITHOUT_SENTENCES = ("answers", "advice", "choice", "verdict", "compare")
# The default of 5 s would time the machine: a page that loads in 2 s takes longer beside other tests.
expect.set_options(timeout=60_000)


_running = []


@contextmanager
def chromium():
    """Playwright cannot be started twice in a thread, so an inner block gets the outer one's browser."""
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on PATH")
    if _running:
        yield _running[0]
        return
    with sync_playwright() as playwright:
        _running.append(playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET))
        try:
            yield _running[0]
        finally:
            _running.pop().close()


@contextmanager
def firefox_tab(file):
    """What sends it a WebDriver command. Playwright drives only its own build of Firefox."""
    if not ((program := shutil.which("firefox-esr") or shutil.which("firefox")) and shutil.which("geckodriver")):
        pytest.skip("needs Firefox and geckodriver on PATH")
    options = {"binary": program, "args": ["-headless", "--width=1280", "--height=800"], "prefs": OFFLINE}
    with subprocess.Popen(["geckodriver", "--host=127.0.0.1", "--port=0"], stdout=subprocess.PIPE, text=True) as driver:
        address = f"http://{driver.stdout.readline().split()[-1]}/session"

        def send(command, method="POST", **body):
            content = json.dumps(body).encode() if method == "POST" else None
            request = Request(address + command, content, {"Content-Type": "application/json"}, method=method)
            with build_opener(ProxyHandler({})).open(request, timeout=120) as answer:
                return json.load(answer)["value"]

        try:
            wanted = {"moz:firefoxOptions": options, "timeouts": {"implicit": 60_000}}
            address += f"/{send('', capabilities={'alwaysMatch': wanted})['sessionId']}"
            try:
                send("/url", url=file.as_uri())
                send("/element", using="css selector", value="main[aria-busy=false]")
                yield send
            finally:
                send("", "DELETE")
        finally:
            driver.terminate()
            driver.communicate()


@contextmanager
def tab(browser, file, state=None, **options):
    """`state` goes into the address. Fails on any console error, and on any request but for the page itself."""
    trouble, address = [], file.as_uri()
    page = browser.new_page(permissions=["clipboard-read", "clipboard-write"], **options)
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(str(error)))
    page.on("request", lambda own: own.url.startswith((address, "data:", "blob:")) or trouble.append(own.url))
    page.goto(f"{address}#{urlencode(state or {})}")
    page.wait_for_selector("main[aria-busy=false]")
    yield page
    page.close()
    assert trouble == []


@contextmanager
def whole_report(results, **options):
    """With every group unfolded, each of which must read well. It is written first, if only the tables were."""
    if not (results / "report.html").exists():
        write_report(results)
    with chromium() as browser, tab(browser, results / "report.html", {"open": GROUPS}, **options) as page:
        assert_reads_well(page)
        yield page


def assert_reads_well(page):
    """Every section opens with its finding, no figure is a programmer's blank, and nothing widens the page."""
    openings = page.locator("[data-view]:visible").evaluate_all(
        "all => all.map(own => [own.dataset.view, own.querySelector('.sentences p')?.textContent])"
    )
    assert not (bare := [name for name, text in openings if not (text or name in WITHOUT_SENTENCES)]), bare
    text = page.locator("[data-view]:visible").all_inner_texts()
    assert re.findall(r".{0,40}\b(?:undefined|NaN|null|Infinity)\b.{0,40}", "\n".join(text)) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def view(page, name):
    return page.locator(f"[data-view={name}]")


def serious_faults(page):
    if not AXE.exists():
        pytest.skip("needs axe-core: run `npm ci`")
    page.evaluate(AXE.read_text("utf-8"))
    found = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
    return [(own["id"], own["nodes"][0]["html"]) for own in found if own["impact"] in ("serious", "critical")]
