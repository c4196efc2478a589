"""The script and the styles of the panes. The report uses them too, so no Streamlit here."""

from pathlib import Path

from engine.draw import page_css


def read(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def panes_script() -> str:
    """Defines the class `Panes`."""
    return read("camera.js") + read("panes.js")


def panes_css() -> str:
    return page_css() + read("panes.css")


def markup_css() -> str:
    return read("markup.css") + read("overview.css")
