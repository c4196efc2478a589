"""How quickly the app answers in Chromium, each figure beside its baseline from the same run.

    python benchmarks/app_speed.py ~/.cache/onnxstep-corpus [--only steps upload tabs keeping]
    python benchmarks/app_speed.py ~/.cache/onnxstep-corpus --beside OTHER_CHECKOUT

Times are taken inside the page, from the input event to the frame that shows the result.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import random
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import onnxruntime
import psutil
from playwright.sync_api import Browser, Page, Playwright, sync_playwright

from engine import InputSettings, load
from engine.check import Guesser
from onnxstep.samples import SAMPLES

ROOT = Path(__file__).parents[1]
CLICKS = 30
TABS, TAB_SECONDS, TAB_STEPS = 30, 2.0, 15

EMPTY_APP = """
import streamlit as st
st.session_state.clicks = st.session_state.get("clicks", -1) + 1
st.button("Next")
st.text(f"clicks {st.session_state.clicks}")
"""

# `timed(act, done)` is the milliseconds until the frame after `done` holds.
IN_PAGE = """
window.$ = (selector) => document.querySelector(selector);
window.timed = (act, done) => new Promise((resolve) => {
    const start = performance.now();
    const look = () => done() ? setTimeout(() => resolve(performance.now() - start))
                              : requestAnimationFrame(look);
    act();
    requestAnimationFrame(look);
});
window.step = () => Number($(".controls").dataset.step);
window.picture = () => $(".st-key-stepper_panes").shadowRoot.querySelector("svg");
window.shows = (number) => {
    const before = step() + number === 1 ? null : picture();  // step 0 is a preview of step 1
    return () => step() === number && picture() !== before;
};
window.press = (by) => timed(() => $(by > 0 ? ".next" : ".back").click(), shows(step() + by));
window.jump = (number) => timed(() => {
    $(".timeline").value = number;
    $(".timeline").dispatchEvent(new Event("input"));
}, shows(number));
"""
AT_REST = """$("[data-test-script-state=notRunning] .controls") && !$(`.awaiting,
    .controls:is([data-waiting=true], [data-unsettled=true], [data-running=true])`)"""


@contextlib.contextmanager
def serve(
    script: Path, *arguments: object, checkout: Path = ROOT, **env: str
) -> Iterator[tuple[str, psutil.Process]]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    flags, data = [f"--server.port={port}"], tempfile.TemporaryDirectory()
    env |= {"ONNXSTEP_DATA_DIR": data.name, "PYTHONPATH": str(checkout)}
    server = psutil.Popen(
        [sys.executable, "-m", "streamlit", "run", script, *flags, "--", *map(str, arguments)],
        cwd=checkout,  # so that the baseline has the app's settings too
        env={**os.environ, **env, "STREAMLIT_SERVER_HEADLESS": "true"},
        stdout=subprocess.DEVNULL,
    )
    try:
        while server.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}", server
    finally:
        server.kill()
        server.wait()
        data.cleanup()


def launch(playwright: Playwright) -> Browser:
    installed = shutil.which("chromium") or shutil.which("chromium-headless-shell")
    return playwright.chromium.launch(executable_path=installed)


def visit(browser: Browser, url: str) -> Page:
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.set_default_timeout(120_000)
    page.add_init_script(IN_PAGE)
    page.goto(url)
    return page


def rest(page: Page) -> None:
    page.wait_for_timeout(300)
    page.wait_for_function(f"() => {AT_REST}", polling=100)


def empty_button(browser: Browser) -> float:
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "empty.py")
        script.write_text(EMPTY_APP)
        with serve(script) as (url, _), visit(browser, url) as page:
            page.get_by_text("clicks 0").wait_for()
            click = """(n) => timed(() => $(".stButton button").click(),
                                    () => $(".stText").textContent === `clicks ${n}`)"""
            times = []
            for number in range(1, CLICKS + 1):
                page.wait_for_timeout(300)
                times.append(page.evaluate(click, number))
    return statistics.median(times)


def report(what: str, took: float, baseline: float, most: float) -> None:
    ratio = took / baseline
    verdict = "met" if ratio <= most else "MISSED"
    print(f"{what:46}{took:7.0f} ms {ratio:5.2f}x  (at most {most}x: {verdict})", flush=True)


def steps(browser: Browser, corpus: Path) -> None:
    baseline = empty_button(browser)
    print(f"{'an empty Streamlit button':44}{baseline:7.0f} ms")
    with serve(ROOT / "app.py", corpus / "piper.onnx") as (url, _), visit(browser, url) as page:

        def median(call: str, arguments: list[int], resting: bool = True) -> float:
            times = []
            for argument in arguments:
                if resting:
                    rest(page)
                times.append(page.evaluate(call, argument))
            return statistics.median(times)

        report("piper: Next", median("press", [1] * CLICKS), baseline, 2)
        report("piper: Next, without a pause", median("press", [1] * CLICKS, False), baseline, 2)
        report("piper: Back", median("press", [-1] * CLICKS), baseline, 2)
        page.locator(".controls .run").click()
        page.get_by_text("The run ended").wait_for()
        last = page.evaluate("step()")
        targets = random.Random(0).sample(range(2, last), CLICKS)
        report(f"piper: jump to any of {last:,} steps", median("jump", targets), baseline, 5)
        report("piper: jump from end to end", median("jump", [0, last] * 3), baseline, 5)


def upload(browser: Browser, corpus: Path) -> None:
    model = corpus / "minilm.onnx"
    inputs = next(Guesser(load(model), InputSettings()).guesses(0)).values
    loads, uploads = [], []
    for _ in range(5):
        start = time.perf_counter()
        onnxruntime.InferenceSession(model).run(None, inputs)
        loads.append(1000 * (time.perf_counter() - start))
    drawn = """() => new Promise((resolve) => {
        timed(() => {}, shows(0)).then(() => {
            const sent = performance.getEntriesByType("resource").findLast(
                (entry) => entry.name.includes("/upload/"));
            resolve(performance.now() - sent.responseEnd);
        });
    })"""
    with serve(ROOT / "app.py") as (url, _):
        for _ in range(5):
            with visit(browser, url) as page:
                rest(page)
                page.evaluate(f"performance.clearResourceTimings(); window.took = ({drawn})(); 0")
                page.locator(".st-key-upload input[type=file]").set_input_files(model)
                uploads.append(page.evaluate("window.took"))
                rest(page)
    baseline = statistics.median(loads)
    print(f"{'minilm: onnxruntime loads it and runs once':44}{baseline:7.0f} ms")
    report("minilm: upload to the first match drawn", statistics.median(uploads), baseline, 4)


def tabs(browser: Browser, corpus: Path) -> None:
    """The browsers share the machine with the server, so this is slower than a real class."""
    walk = """async ([start, pause, count]) => {
        const times = [];
        for (let index = 0; index < count; index++) {
            await new Promise((wake) => setTimeout(wake, start + index * pause - Date.now()));
            times.push(await press(Math.floor(index / 3) % 2 ? -1 : 1));
        }
        return times;
    }"""
    with serve(ROOT / "app.py") as (url, server):
        with visit(browser, url) as page:
            rest(page)
        empty, pages, names = server.memory_info().rss, [], list(SAMPLES)
        for index in range(TABS):
            pages.append(visit(browser, f"{url}/?sample={names[index % len(names)]}"))
            rest(pages[-1])
        start, pause = 1000 * (time.time() + 3), 1000 * TAB_SECONDS
        busy = sum(server.cpu_times()[:2])
        for index, page in enumerate(pages):
            arguments = json.dumps([start + index * pause / TABS, pause, TAB_STEPS])
            page.evaluate(f"window.walked = ({walk})({arguments}); 0")
        times = sorted(each for page in pages for each in page.evaluate("window.walked"))
        busy = 1000 * (sum(server.cpu_times()[:2]) - busy) / len(times)
        pages[0].locator(".st-key-upload input[type=file]").set_input_files(corpus / "minilm.onnx")
        pages[0].locator(".row", has_text="minilm.onnx").wait_for()
        rest(pages[0])
        assert not any(page.get_by_text("minilm").count() for page in pages[1:])
        full = server.memory_info().rss
    report(f"{TABS} tabs: 95% of steps, against 1 s", slow_end(times), 1000, 1)
    print(f"  median {statistics.median(times):.0f} ms; the server works {busy:.0f} ms a step")
    print(f"  memory: {empty >> 20} MB, {full >> 20} with the tabs and minilm")


def keeping(browser: Browser, corpus: Path) -> None:
    """A run of piper with its work kept on disk, and without. Both run at once, on equal terms."""
    run = """window.took = timed(() => $(".controls .run").click(),
                                 () => $(".controls .notice").textContent.includes("ended")); 0"""
    times: dict[str, list[tuple[float, float]]] = {"0": [], "20": []}
    for budgets in (("0", "20"), ("20", "0")) * 2:
        with contextlib.ExitStack() as stack:
            apps = []
            for budget in budgets:
                started = serve(ROOT / "app.py", corpus / "piper.onnx", ONNXSTEP_DISK_GB=budget)
                url, server = stack.enter_context(started)
                rest(page := stack.enter_context(visit(browser, url)))
                apps.append((budget, page, server))
            before = [processor_time(server) for _, _, server in apps]
            for _, page, _ in apps:
                page.evaluate(run)
            took = [page.evaluate("window.took") for _, page, _ in apps]
            for (budget, page, server), clock, busy in zip(apps, took, before, strict=True):
                rest(page)
                page.wait_for_timeout(1000)  # in which the last steps are written
                times[budget].append((clock, 1000 * (processor_time(server) - busy)))
    for index, what in enumerate(("on the clock", "processor time")):
        off, on = (statistics.mean(each[index] for each in runs) for runs in times.values())
        report(f"piper: a run that is kept, {what}", on, off, 1.1)


def processor_time(server: psutil.Process) -> float:
    return sum(sum(each.cpu_times()[:4]) for each in (server, *server.children(recursive=True)))


def beside(browser: Browser, corpus: Path, other: Path) -> None:
    """The same steps in this checkout and in another, in turns."""
    with contextlib.ExitStack() as stack:
        pages = []
        for checkout in (ROOT, other):
            started = serve(checkout / "app.py", corpus / "piper.onnx", checkout=checkout)
            pages.append(stack.enter_context(visit(browser, stack.enter_context(started)[0])))
        for what, by, in_a_row in (("Next", 1, 1), ("Next, ten in a row", 1, 10), ("Back", -1, 1)):
            times: tuple[list[float], list[float]] = [], []
            for _ in range(CLICKS):
                for page, own in zip(pages, times, strict=True):
                    rest(page)
                    own.append(statistics.mean(page.evaluate("press", by) for _ in range(in_a_row)))
                    rest(page)
            ours, theirs = map(statistics.median, times)
            report(f"piper: {what}, beside {other.name}", ours, theirs, 1.1)


def slow_end(times: Sequence[float]) -> float:
    return sorted(times)[int(0.95 * len(times))]


def main() -> None:
    measures = {each.__name__: each for each in (steps, upload, tabs, keeping)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--only", nargs="+", choices=measures, default=measures)
    parser.add_argument("--beside", type=Path, help="time only steps, against this checkout")
    given = parser.parse_args()
    with sync_playwright() as playwright:
        browser = launch(playwright)
        if given.beside:
            beside(browser, given.corpus.absolute(), given.beside.absolute())
        for name in () if given.beside else given.only:
            measures[name](browser, given.corpus.absolute())


if __name__ == "__main__":
    main()
