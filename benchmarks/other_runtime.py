"""Exit 0 if a model's outputs on OpenVINO or tract differ from onnxruntime's.

Usage: python other_runtime.py openvino|tract MODEL INPUTS.npz

It needs numpy, onnxruntime and that runtime, and not onnxstep.
"""

import sys

import numpy as np
import onnxruntime


def on_openvino(path: str, feeds: dict[str, np.ndarray]) -> list[np.ndarray]:
    import openvino

    compiled = openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return list(compiled(list(feeds.values())).to_tuple())


def on_tract(path: str, feeds: dict[str, np.ndarray]) -> list[np.ndarray]:
    import tract

    runnable = tract.onnx().load(path).into_model().into_runnable()
    return [each.to_numpy() for each in runnable.run(list(feeds.values()))]


def main() -> None:
    runtime, path, inputs = sys.argv[1:]
    session, given = onnxruntime.InferenceSession(path), np.load(inputs)
    feeds = {each.name: given[each.name] for each in session.get_inputs()}
    theirs = {"openvino": on_openvino, "tract": on_tract}[runtime](path, feeds)
    pairs = zip(session.run(None, feeds), theirs, strict=True)
    sys.exit(all(np.allclose(a, b, rtol=1e-2, atol=1e-2, equal_nan=True) for a, b in pairs))


if __name__ == "__main__":
    main()
