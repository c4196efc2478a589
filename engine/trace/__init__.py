"""Traces: a whole history as versioned JSON. docs/traces.md describes the format."""

from engine.trace.digests import identify
from engine.trace.file import parse_trace, read_trace, trace_bytes
from engine.trace.format import Choice, ModelIdentity, Trace
from engine.trace.journal import Journal, read_journal
from engine.trace.record import NO_PATCHES, Settings, equation_of, outline, record, write_trace
from engine.trace.replay import Replayed, replay
