"""Export small copies of recent architectures to ONNX.

Usage: python export_recent.py TARGET [NAME ...]

Needs torch, transformers and onnxscript, and timm for DETR.
Each model keeps the real weights of its first two layers.
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn
from transformers import (
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForCTC,
    AutoModelForImageClassification,
    AutoModelForObjectDetection,
    DynamicCache,
    T5ForConditionalGeneration,
    WhisperModel,
)

LAYERS = 2


class Decoder(nn.Module):
    """One step of a causal language model, with its cache as a flat list of tensors."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, ids: Tensor, mask: Tensor, positions: Tensor, past: list[Tensor]
    ) -> tuple[Tensor, ...]:
        cache = DynamicCache()
        for layer in range(LAYERS):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        out = self.model(
            input_ids=ids, attention_mask=mask, position_ids=positions, past_key_values=cache
        )
        return out.logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))


class Encoder(nn.Module):
    """An encoder that returns only its last hidden state."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        return self.model(x, attention_mask=mask).last_hidden_state


class Picked(nn.Module):
    """A model that takes its inputs in order, and returns some of its outputs."""

    def __init__(self, model: nn.Module, inputs: list[str], outputs: list[str]) -> None:
        super().__init__()
        self.model, self.inputs, self.outputs = model, inputs, outputs

    def forward(self, *values: Tensor) -> tuple[Tensor, ...]:
        out = self.model(**dict(zip(self.inputs, values, strict=True)))
        return tuple(out[name] for name in self.outputs)


def export(
    model: nn.Module,
    path: Path,
    inputs: dict[str, tuple[Tensor, dict[int, str]]],
    outputs: list[str],
    dynamo: bool = True,
) -> None:
    """`inputs` has an example of each, and the names of its dynamic axes."""
    axes = {name: dynamic for name, (_, dynamic) in inputs.items()}
    torch.onnx.export(
        Picked(model, list(inputs), outputs).eval(),
        tuple(example for example, _ in inputs.values()),
        path,
        input_names=list(inputs),
        output_names=outputs,
        dynamo=dynamo,
        dynamic_shapes=(tuple(axes.values()),) if dynamo else None,
        dynamic_axes=None if dynamo else axes,
        opset_version=None if dynamo else 17,
        external_data=False,
    )


def llama(path: Path, dtype: torch.dtype, attention: str = "sdpa") -> None:
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    model = AutoModelForCausalLM.from_pretrained(
        name, num_hidden_layers=LAYERS, dtype=dtype, attn_implementation=attention
    )
    config = model.config
    parts = [f"{layer}.{part}" for layer in range(LAYERS) for part in ("key", "value")]
    past = [
        torch.randn(2, config.num_key_value_heads, 5, config.head_dim, dtype=dtype) for _ in parts
    ]
    ids = torch.randint(config.vocab_size, (2, 3))
    tokens = {0: "batch", 1: "sequence"}
    torch.onnx.export(
        Decoder(model).eval(),
        (ids, torch.ones(2, 8, dtype=torch.int64), torch.arange(5, 8).repeat(2, 1), past),
        path,
        input_names=[
            "input_ids",
            "attention_mask",
            "position_ids",
            *(f"past_key_values.{p}" for p in parts),
        ],
        output_names=["logits", *(f"present.{p}" for p in parts)],
        dynamic_shapes=(
            tokens,
            {0: "batch", 1: "total"},
            tokens,
            [{0: "batch", 2: "past"} for _ in parts],
        ),
        external_data=False,
    )


def whisper_encoder(path: Path) -> None:
    model = WhisperModel.from_pretrained("openai/whisper-tiny", encoder_layers=LAYERS)
    torch.onnx.export(
        Encoder(model.encoder).eval(),
        (torch.randn(2, 80, 3000),),
        path,
        input_names=["input_features"],
        output_names=["last_hidden_state"],
        dynamic_shapes=({0: "batch"},),
        external_data=False,
    )


def distilbert(path: Path, dynamo: bool) -> None:
    model = AutoModel.from_pretrained("distilbert/distilbert-base-uncased", n_layers=LAYERS)
    mask = torch.ones(2, 8, dtype=torch.int64)
    mask[1, 5:] = 0  # With no padding, tracing may leave the mask out.
    tokens = {0: "batch", 1: "sequence"}
    names = ["input_ids", "attention_mask", "last_hidden_state"]
    torch.onnx.export(
        Encoder(model).eval(),
        (torch.randint(model.config.vocab_size, (2, 8)), mask),
        path,
        input_names=names[:2],
        output_names=names[2:],
        dynamo=dynamo,
        dynamic_shapes=(tokens, tokens) if dynamo else None,
        dynamic_axes=None if dynamo else dict.fromkeys(names, tokens),
        opset_version=None if dynamo else 14,
        external_data=False,
    )


def vit(path: Path) -> None:
    name = "google/vit-base-patch16-224"
    model = AutoModelForImageClassification.from_pretrained(name, num_hidden_layers=LAYERS)
    export(model, path, {"pixel_values": (torch.randn(2, 3, 224, 224), {0: "batch"})}, ["logits"])


def wav2vec2(path: Path, dynamo: bool = True) -> None:
    model = AutoModelForCTC.from_pretrained("facebook/wav2vec2-base-960h", num_hidden_layers=LAYERS)
    inputs = {"input_values": (torch.randn(2, 16000), {0: "batch", 1: "samples"})}
    export(model, path, inputs, ["logits"], dynamo)


def detr(path: Path, dynamo: bool = True) -> None:
    model = AutoModelForObjectDetection.from_pretrained(
        "facebook/detr-resnet-50", encoder_layers=LAYERS, decoder_layers=LAYERS
    )
    inputs = {"pixel_values": (torch.randn(2, 3, 256, 320), {0: "batch", 2: "height", 3: "width"})}
    export(model, path, inputs, ["logits", "pred_boxes"], dynamo)


def t5_decoder(path: Path) -> None:
    model = T5ForConditionalGeneration.from_pretrained(
        "google-t5/t5-small", num_decoder_layers=LAYERS, use_cache=False
    )
    mask, source = torch.ones(2, 8, dtype=torch.int64), {0: "batch", 1: "source"}
    mask[1, 5:] = 0
    inputs = {
        "input_ids": (torch.randint(model.config.vocab_size, (2, 5)), {0: "batch", 1: "target"}),
        "encoder_hidden_states": (torch.randn(2, 8, model.config.d_model), source),
        "encoder_attention_mask": (mask, source),
    }
    export(model.decoder, path, inputs, ["last_hidden_state"], dynamo=False)


MODELS: dict[str, Callable[[Path], None]] = {
    "llama_dynamo": partial(llama, dtype=torch.float32),
    "llama_dynamo_fp16": partial(llama, dtype=torch.float16),
    "whisper_encoder": whisper_encoder,
    "distilbert_dynamo": partial(distilbert, dynamo=True),
    "distilbert_ts": partial(distilbert, dynamo=False),
    "vit": vit,
    "wav2vec2": wav2vec2,
    "detr": detr,
    "t5_decoder": t5_decoder,
}


def main(arguments: list[str]) -> None:
    if not arguments or not set(arguments[1:]) <= MODELS.keys():
        sys.exit(f"Usage: python export_recent.py TARGET [NAME ...]\nNames: {', '.join(MODELS)}")
    target = Path(arguments[0])
    target.mkdir(parents=True, exist_ok=True)
    for name in arguments[1:] or MODELS:
        torch.manual_seed(0)
        MODELS[name](target / f"{name}.onnx")


if __name__ == "__main__":
    main(sys.argv[1:])
