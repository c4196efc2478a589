"""Export one step as two small models and their inputs, for plain onnxruntime."""

from engine.reproduction.archive import npz_bytes, reproduction
