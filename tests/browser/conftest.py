"""One Chromium and one server for all browser tests. Each test gets tabs of its own."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TIMEOUT_MS = 60_000
_MAIN_PATH = ("test_stepper.py", "test_report_page.py")
_SERVER_SETTINGS = {"STREAMLIT_SERVER_HEADLESS": "true", "PYTHONPATH": str(ROOT)}


def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.browser)
            if item.path.name not in _MAIN_PATH:
                item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def browser():
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    try:
        from playwright.sync_api import expect, sync_playwright
    except ImportError:
        give_up("the browser tests need Playwright: pip install playwright")
    with sync_playwright() as playwright:
        installed = shutil.which("chromium-headless-shell") or shutil.which("chromium")
        chromium = installed or playwright.chromium.executable_path
        if not Path(chromium).exists():
            give_up("the browser tests need Chromium: playwright install chromium")
        expect.set_options(timeout=TIMEOUT_MS)
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser
        browser.close()


class Server:
    def __init__(self, process, url, log):
        self.process, self.url, self.log = process, url, log


@contextmanager
def _serve(log, arguments=(), command=None, cwd=ROOT, env=None, base="", port=None):
    env = {"ONNXSTEP_DATA_DIR": str(log.parent / "data"), **(env or {})}
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = port or str(probe.getsockname()[1])
    streamlit = [sys.executable, "-m", "streamlit", "run", "app.py", "--server.port", port, "--"]
    start = [*command, "--port", port] if command else streamlit
    with log.open("w") as output:
        process = subprocess.Popen(
            [*start, *map(str, arguments)],
            cwd=cwd,
            env={**os.environ, **_SERVER_SETTINGS, **env},
            stdout=output,
            stderr=subprocess.STDOUT,
        )
    try:
        server = Server(process, f"http://127.0.0.1:{port}", log)
        deadline = time.monotonic() + TIMEOUT_MS / 1000
        while not _is_up(server.url + base):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield server
    finally:
        process.kill()
        process.wait()


def _is_up(url):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        direct.open(f"{url}/_stcore/health", timeout=5).close()
    except OSError:
        return False
    return True


@pytest.fixture(scope="session")
def server(browser, tmp_path_factory):
    with _serve(tmp_path_factory.mktemp("server") / "log") as server:
        yield server


@pytest.fixture
def start_server(browser, tmp_path_factory):
    """`start_server("model.onnx", "--rule-file", path)` is a server for this test alone."""
    with ExitStack() as servers:

        def start(*arguments, **how):
            log = tmp_path_factory.mktemp("server") / "log"
            return servers.enter_context(_serve(log, arguments, **how))

        yield start


class Tab:
    """A browser tab on the app. `page` is Playwright's."""

    def __init__(self, page, server):
        self.page, self.server = page, server
        self.controls = page.locator(".controls")
        self.sidebar = page.get_by_test_id("stSidebar")
        self.panel = page.locator(".st-key-panel_body:visible")

    def settle(self):
        """Wait until the page shows the result of all that was done, background work included."""
        self.page.wait_for_function(_QUIET_FOR_A_WHILE, arg=time.time(), polling=30)

    def beside(self):
        """Another tab of the same browser, at the same address."""
        other = Tab(self.page.context.new_page(), self.server)
        other.page.goto(self.page.url)
        other.settle()
        return other

    def press(self, button):
        self.page.get_by_role("button", name=button, exact=True).click()
        self.settle()

    def open_panel(self, title):
        self.page.get_by_role("tab", name=title, exact=True).click()
        self.settle()

    def open_section(self, title):
        """Unfold a section of the sidebar, and return it."""
        heading = self.page.locator("summary").get_by_text(title, exact=True)
        section = self.sidebar.locator("details").filter(has=heading)
        if section.get_attribute("open") is None:
            section.locator("summary").first.click()
            self.settle()
        return section

    def open_page(self, title):
        self.page.get_by_role("link", name=title, exact=True).click()
        self.settle()

    def download(self, button, exact=True):
        with self.page.expect_download() as started:
            self.page.get_by_role("button", name=button, exact=exact).click()
        return started.value

    def upload(self, *paths, box="upload"):
        """The box is busy until the app has taken the files."""
        self.page.locator(f".st-key-{box} input[type=file]").set_input_files(paths)
        self.settle()

    @property
    def models(self):
        return self.page.locator(".st-key-open_models .row")

    @property
    def step(self):
        return int(self.controls.get_attribute("data-step"))


_QUIET_FOR_A_WHILE = """(call) => {
    const drawn = "[data-test-script-state=notRunning] .stMain .stElementContainer";
    const moving = (each) => each.playState === "running" && each.effect.getTiming().iterations < 9;
    const unmounted = (each) => !(each.shadowRoot ?? each).querySelector(
        ".controls, .picker, .graph-view, .upload, .download, .linked");
    const components = `[data-testid^=stBidiComponent]:not([data-testid=stBidiComponent],
        .st-key-theme *, .st-key-navigate *, .st-key-drafts *, .st-key-redirect *)`;
    const busy = window.awaitsAnswer() || [...document.querySelectorAll(components)].some(unmounted)
        || !document.querySelector(drawn) || document.getAnimations().some(moving)
        || document.querySelector(`.awaiting, .upload[aria-busy=true],
            [data-testid=stSkeleton], .controls:is(
            [data-waiting=true], [data-unsettled=true], [data-running=true])`);
    if (busy || window.quiet?.call !== call) {
        window.quiet = { call, since: performance.now(), looks: 0 };
    }
    return performance.now() - window.quiet.since > 250 && ++window.quiet.looks > 5;
}"""

# The page says that a script runs only once the server has said so. A request for a fragment that
# has gone is never answered, hence the limit.
_NOTE_REQUESTS = """{
    let askedAt = -Infinity;
    const send = WebSocket.prototype.send;
    WebSocket.prototype.send = function (message) {
        askedAt = performance.now();
        this.addEventListener("message", () => (askedAt = -Infinity), { once: true });
        send.call(this, message);
    };
    window.awaitsAnswer = () => performance.now() - askedAt < 10_000;
}"""

_NOTE_TRACEBACKS = """new MutationObserver(() => {
    const shown = document.querySelector("[data-testid=stException]");
    if (shown) window.noteTraceback(shown.textContent);
}).observe(document, { childList: true, subtree: true })"""


@pytest.fixture
def open_tab(browser, request):
    """`open_tab("/?sample=if_branches")`. An outside request or a traceback fails the test."""
    contexts, faults, logs = [], set(), {}

    def open_tab(path="/", server=None, size=(1440, 900), **options):
        server = server or request.getfixturevalue("server")
        logs.setdefault(server.log, server.log.stat().st_size)

        def refuse(route):
            faults.add(f"outside request: {route.request.url}")
            route.abort()

        context = browser.new_context(viewport={"width": size[0], "height": size[1]}, **options)
        contexts.append(context)
        context.set_default_timeout(TIMEOUT_MS)
        context.route(re.compile(f"^(?!{re.escape(server.url)}/)https?:"), refuse)
        context.expose_function("noteTraceback", lambda shown: faults.add(shown))
        context.add_init_script(_NOTE_TRACEBACKS)
        context.add_init_script(_NOTE_REQUESTS)
        tab = Tab(context.new_page(), server)
        tab.page.goto(server.url + path)
        tab.settle()
        return tab

    yield open_tab
    for context in contexts:
        context.close()
    for log, start in logs.items():
        if b"Traceback" in (written := log.read_bytes()[start:]):
            faults.add(written.decode())
    assert not faults, "\n".join(faults)


@pytest.fixture
def tab(open_tab):
    """A tab on the first screen."""
    return open_tab()
