"""Step through onnxscript's rewrite rules. Import this only once onnxscript is in use."""

from engine.onnxscript_bridge.collect import onnxscript_rules
