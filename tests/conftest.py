import os
import sys

import pytest

from engine import limits
from engine.workers import NO_TELEMETRY

os.environ.update(NO_TELEMETRY)  # some tests run onnxruntime themselves


@pytest.fixture(autouse=True, scope="session")
def own_data_folder(tmp_path_factory):
    """No test keeps work in the user's real folder."""
    os.environ["ONNXSTEP_DATA_DIR"] = str(tmp_path_factory.mktemp("data"))


@pytest.fixture
def one_process(monkeypatch):
    """A run is checked in the test's own process, where a patched function takes effect."""
    monkeypatch.setattr(limits, "MAX_COPIED_WEIGHT_BYTES", -1)


@pytest.fixture
def app_options(monkeypatch):
    """The app as it is when started with no arguments."""
    from onnxstep.ui.state.options import options

    monkeypatch.setattr(sys, "argv", ["app.py"])
    options.cache_clear()
    yield
    options.cache_clear()
