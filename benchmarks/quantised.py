"""Quantise real models as their users do, and mend them with onnxstep and in the usual way.

Usage: python benchmarks/quantised.py MODELS FOLDER [--cases NAME ...] [--only-ours]

The usual way is: quantise one node at a time, rank the nodes by the outputs' error, and exclude
the worst until the budget is met.
"""

import argparse
import json
import logging
import random
import string
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.version_converter
import onnxruntime
import peers
from onnxruntime import quantization

HEAVY = ["Conv", "MatMul", "Gemm"]
Feed = dict[str, np.ndarray]
Quantiser = Callable[[Path, Path, Feed, list[str]], None]  # with the nodes to exclude

_TEXT = """A compiler changes a program so that it runs faster, and keeps what it computes.
Each change is small, and can be checked alone. The weather was cold, so we stayed at home and
read a book about the history of the sea. Water boils at one hundred degrees,
and the moon goes around the earth."""


class _Calibration(quantization.CalibrationDataReader):
    def __init__(self, feed: Feed) -> None:
        self.feeds = iter([feed])

    def get_next(self) -> Feed | None:
        return next(self.feeds, None)


def static(per_channel: bool, ops: list[str] | None) -> Quantiser:
    def quantise(a: Path, b: Path, feed: Feed, excluded: list[str]) -> None:
        options: dict[str, Any] = {"op_types_to_quantize": ops, "nodes_to_exclude": excluded}
        quantization.quantize_static(a, b, _Calibration(feed), per_channel=per_channel, **options)

    return quantise


def dynamic(a: Path, b: Path, _: Feed, excluded: list[str]) -> None:
    quantization.quantize_dynamic(a, b, ["MatMul"], nodes_to_exclude=excluded)


def four_bits(a: Path, b: Path, _: Feed, excluded: list[str]) -> None:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantiser = MatMulNBitsQuantizer(onnx.load(a), block_size=32, nodes_to_exclude=excluded)
    quantiser.process()
    onnx.save(quantiser.model.model, b)


def text_lines() -> Feed:
    from PIL import Image, ImageDraw, ImageFont

    rng, lines = random.Random(0), []
    for _ in range(8):
        image = Image.new("RGB", (320, 64), (rng.randint(200, 255),) * 3)
        words = (
            "".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 7))) for _ in range(5)
        )
        font = ImageFont.load_default(32)
        ImageDraw.Draw(image).text((4, 4), " ".join(words), fill=(20, 20, 20), font=font)
        lines.append(np.asarray(image, "f").transpose(2, 0, 1) / 127.5 - 1)
    return {"x": np.stack(lines)}


def photos(model: Path, count: int = 20) -> Feed:
    """Crops of the photos that come with scikit-image."""
    from skimage import data

    images = [data.astronaut(), data.chelsea(), data.coffee(), data.rocket()]
    rng, crops = random.Random(0), []
    for image in (images * count)[:count]:
        top, left = (rng.randrange(size - 224) for size in image.shape[:2])
        crop = image[top : top + 224, left : left + 224] / 255
        crops.append(((crop - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(2, 0, 1))
    return {onnx.load(model).graph.input[0].name: np.stack(crops).astype("f")}


def tokens(model: Path, tokenizer: str) -> Feed:
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    ids = Tokenizer.from_file(hf_hub_download(tokenizer, "tokenizer.json")).encode(_TEXT).ids
    row, feed = np.array([ids[:48]]), {}
    given = {"input_ids": row, "attention_mask": row * 0 + 1, "position_ids": np.arange(48)[None]}
    for info in onnx.load(model).graph.input:
        sizes = [dim.dim_value for dim in info.type.tensor_type.shape.dim]
        cache = np.zeros([1, *sizes[1:]], "f")
        feed[info.name] = cache if len(sizes) == 4 else given.get(info.name, row * 0)
    return feed


@dataclass(frozen=True)
class Case:
    model: str
    feed: Callable[[Path], Feed]
    quantise: Quantiser
    budget: str  # as `--budget` takes it, or "half"


CASES = {
    "ppocr_det": Case("ppocr_det", lambda _: text_lines(), static(True, HEAVY[:2]), "0.05"),
    "resnet50": Case("resnet50_ts", photos, static(False, None), "top1=0.95"),
    "minilm": Case(
        "minilm", lambda m: tokens(m, "sentence-transformers/all-MiniLM-L6-v2"), dynamic, "half"
    ),
    "smollm2": Case(
        "llama_dynamo",
        lambda m: tokens(m, "HuggingFaceTB/SmolLM2-135M-Instruct"),
        four_bits,
        "half",
    ),
}


def prepare(case: Case, corpus: Path, folder: Path) -> tuple[Path, Path, Feed]:
    """A, B and the inputs, which are kept in `folder`."""
    logging.disable(logging.WARNING)
    a, b, inputs = (folder / name for name in ("a.onnx", "b.onnx", "inputs.npz"))
    if not b.exists():
        folder.mkdir(parents=True, exist_ok=True)
        model = onnx.load(corpus / f"{case.model}.onnx")
        if model.opset_import[0].version < 13:  # the quantiser wants that, and initializers
            model = onnx.version_converter.convert_version(model, 13)
        peers.session(model.SerializeToString(), optimise_to=str(a))
        np.savez(inputs, **case.feed(a))  # type: ignore[arg-type]
        case.quantise(a, b, dict(np.load(inputs)), [])
    return a, b, dict(np.load(inputs))


def outputs(model: Path, feed: Feed) -> list[np.ndarray]:
    """In a session with the default options."""
    return list(onnxruntime.InferenceSession(model).run(None, feed))


def relative_error(want: list[np.ndarray], got: list[np.ndarray]) -> float:
    return max(
        float(np.linalg.norm(a - b) / np.linalg.norm(a)) for a, b in zip(want, got, strict=True)
    )


def disagreement(want: list[np.ndarray], got: list[np.ndarray]) -> float:
    return float((want[0].argmax(-1) != got[0].argmax(-1)).mean())


def heavy_nodes(model: Path) -> list[str]:
    graph = onnx.load(model).graph
    weights = {each.name for each in graph.initializer}
    return [n.name for n in graph.node if n.op_type in HEAVY and n.input[1] in weights]


def usual_method(case: Case, a: Path, feed: Feed, is_met: Callable[[Path], bool]) -> int:
    """How many nodes it excludes."""
    trial, names, want = a.with_name("trial.onnx"), heavy_nodes(a), outputs(a, feed)
    every = [node.name for node in onnx.load(a).graph.node]

    def error_alone(name: str) -> float:
        case.quantise(a, trial, feed, [each for each in every if each != name])
        return relative_error(want, outputs(trial, feed))

    worst_first = sorted(names, key=error_alone, reverse=True)
    for count in range(len(names)):
        case.quantise(a, trial, feed, worst_first[:count])
        if is_met(trial):
            return count
    return len(names)


def measure(case: Case, corpus: Path, folder: Path, only_ours: bool) -> str:
    a, b, feed = prepare(case, corpus, folder)
    want, budget = outputs(a, feed), case.budget
    is_top1 = budget.startswith("top1=")

    def loss(model: Path) -> float:
        return (disagreement if is_top1 else relative_error)(want, outputs(model, feed))

    budget = f"{loss(b) / 2:.3g}" if budget == "half" else budget
    most = 1 - float(budget[5:]) + 1e-9 if is_top1 else float(budget)
    mended, names = folder / "mended.onnx", set(heavy_nodes(a))
    options = ["--inputs", folder / "inputs.npz", "--budget", budget, "--mend", mended, "--json"]
    start = time.perf_counter()
    command = [sys.executable, "-m", "onnxstep", "diff", a, b, *options]
    found = json.loads(subprocess.run(list(map(str, command)), stdout=subprocess.PIPE).stdout)
    ours, count = time.perf_counter() - start, len(names & set(found["mended"]["exclude"]))
    said = f"budget {budget}, loss {loss(b):.3g} -> {loss(mended):.3g}; "
    said += f"ours: {count} of {len(names)} nodes in {ours:.0f} s"
    if only_ours:
        return said
    start = time.perf_counter()
    count = usual_method(case, a, feed, lambda model: loss(model) <= most)
    usual = time.perf_counter() - start
    return f"{said}; usual: {count} in {usual:.0f} s; time {ours / usual:.2f}x"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--only-ours", action="store_true")
    args = parser.parse_args()
    for name in args.cases:
        print(
            f"{name}: {measure(CASES[name], args.models, args.folder / name, args.only_ours)}",
            flush=True,
        )


if __name__ == "__main__":
    main()
