"""Traces: a whole history as versioned JSON. docs/traces.md describes the format."""

from engine.trace.digests import identify
from engine.trace.file import parse_trace, read_trace, trace_bytes
from engine.trace.record import NO_PATCHES, equation_of, record, write_trace
from engine.trace.replay import Replayed, replay

__all__ = [
    "NO_PATCHES",
    "Replayed",
    "equation_of",
    "identify",
    "parse_trace",
    "read_trace",
    "record",
    "replay",
    "trace_bytes",
    "write_trace",
]
