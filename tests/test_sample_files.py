"""The committed sample models are valid, run, and are what their script makes."""

import subprocess
import sys

import numpy as np
import onnx
import onnxruntime as ort
import pytest

from onnxstep.samples import SAMPLES
from sample_models import make_samples
from tests.judge import feeds

FOLDER = SAMPLES["resnet_block"].parent
each_sample = pytest.mark.parametrize("name", SAMPLES)


def test_the_list_the_script_and_the_folder_agree() -> None:
    assert list(SAMPLES) == list(make_samples.TEXTS)
    assert set(SAMPLES.values()) == set(FOLDER.glob("*.onnx"))
    assert next(iter(SAMPLES)) == "resnet_block"


def test_listing_the_samples_does_not_import_onnx() -> None:
    code = "import sys, onnxstep.samples; sys.exit('onnx' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=FOLDER.parent, check=True)


@each_sample
def test_sample_is_valid_small_and_described(name: str) -> None:
    model = onnx.load(SAMPLES[name])
    onnx.checker.check_model(model, full_check=True)
    assert model.ir_version <= 10
    assert model.ByteSize() < 100_000
    assert model.doc_string.endswith(".")


@each_sample
def test_sample_gives_finite_outputs_that_are_not_flat(name: str) -> None:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session = ort.InferenceSession(SAMPLES[name], options, ["CPUExecutionProvider"])
    for label, feed in feeds(onnx.load(SAMPLES[name])):
        for output in session.run(None, feed):
            assert np.isfinite(output).all(), label
            assert output.std() > 0.01, label


@each_sample
def test_file_is_what_the_script_makes(name: str) -> None:
    stale = onnx.load(SAMPLES[name]) != make_samples.build(name)
    assert not stale, "run: python -m sample_models.make_samples"
