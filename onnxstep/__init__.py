"""A debugger for ONNX graph rewrites."""
