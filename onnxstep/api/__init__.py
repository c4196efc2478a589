"""The functions and classes that `onnxstep` exports."""
