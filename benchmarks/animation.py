"""Record the README's animation from the running app.

python benchmarks/animation.py docs/stepping.gif
"""

import argparse
import io
from collections.abc import Iterator
from pathlib import Path

from app_speed import ROOT, launch, rest, serve, visit
from PIL import Image
from playwright.sync_api import Page, sync_playwright

SIZE = (1280, 800)
STEP_MS, LAST_MS = 2200, 4500


def scenes(page: Page) -> Iterator[None]:
    """Three steps, and then the whole run."""
    yield
    for _ in range(3):
        page.locator(".controls .next").click()
        yield
    page.locator(".controls .run").click()
    page.get_by_text("What happened").wait_for()
    yield


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    out, frames = parser.parse_args().out, []
    with sync_playwright() as playwright, serve(ROOT / "app.py") as (url, _):
        page = visit(launch(playwright), url)
        page.set_viewport_size({"width": SIZE[0], "height": SIZE[1]})
        for _scene in scenes(page):
            rest(page)
            rest(page)  # the panels follow the step once the user has rested
            frames.append(Image.open(io.BytesIO(page.screenshot())).convert("RGB"))
    first, *others = (frame.quantize(dither=Image.Dither.NONE) for frame in frames)
    durations = [STEP_MS] * len(others) + [LAST_MS]
    first.save(out, save_all=True, append_images=others, duration=durations, loop=0, optimize=True)


if __name__ == "__main__":
    main()
