"""The bundled sample models, by name. make_samples.py writes the files."""

from pathlib import Path

SAMPLES: dict[str, Path] = {
    name: Path(__file__).with_name(f"{name}.onnx")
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
