"""The bundled sample models and pairs, by name. Their files are in sample_models/."""

from pathlib import Path
from typing import NamedTuple

_INSTALLED = Path(__file__).with_name("sample_models")
_FOLDER = _INSTALLED if _INSTALLED.is_dir() else Path(__file__).parents[1] / "sample_models"

SAMPLES: dict[str, Path] = {
    name: _FOLDER / f"{name}.onnx"
    for name in (
        "resnet_block",
        "inception_block",
        "repvgg_block",
        "channels_last",
        "transformer_layer",
        "if_branches",
        "loop_body",
    )
}


class Pair(NamedTuple):
    """A model, and either a second one or the tool that makes it."""

    about: str
    a: Path
    b: Path | str


_PAIRS = _FOLDER / "pairs"
PAIRS: dict[str, Pair] = {
    "wrong_fusion": Pair(
        "onnxruntime 1.32 fuses something that is no layer norm",
        _PAIRS / "layer_norm.onnxtxt",
        _PAIRS / "layer_norm.onnxruntime.onnxtxt",
    ),
    "sound_fusions": Pair(
        "onnxruntime's passes on a transformer layer",
        SAMPLES["transformer_layer"],
        "onnxruntime:extended",
    ),
    "int8_outlier": Pair("one large weight spoils int8", _PAIRS / "outlier.onnx", "int8"),
    "float16_overflow": Pair("squares overflow in float16", _PAIRS / "rms_norm.onnxtxt", "float16"),
}
