import sys

import pytest


@pytest.fixture
def app_options(monkeypatch):
    """The app as it is when started with no arguments."""
    from ui.state.options import options

    monkeypatch.setattr(sys, "argv", ["app.py"])
    options.cache_clear()
    yield
    options.cache_clear()
