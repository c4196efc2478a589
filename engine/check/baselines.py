"""Once dims are pinned, steps hold only at those sizes. So each set of pins has its baseline."""

from __future__ import annotations

import threading
from collections.abc import Mapping

from engine.check.baseline import Baseline, Found, prepare
from engine.check.input_settings import InputSettings, within_pins
from engine.model import Graph

_OTHER_SIZES = "Some of the given inputs have other sizes than the fixed dims, and are not used."


class Baselines:
    """Make it while `graph` is the original model. Raises BadInput if the settings do not fit."""

    def __init__(self, graph: Graph, settings: InputSettings) -> None:
        self._original, self._settings = graph.fork(), settings
        self._make_unpinned = prepare(graph, settings)
        self._made: dict[frozenset[tuple[str, int]], Baseline] = {}
        self._making = threading.Lock()

    def has(self, pins: Mapping[str, int]) -> bool:
        return frozenset(pins.items()) in self._made

    def at(self, pins: Mapping[str, int], found: Found | None = None) -> Baseline:
        key = frozenset(pins.items())
        if key not in self._made:
            with self._making:
                self._made[key] = self._made.get(key) or self._make(pins, found)
        return self._made[key]

    def _make(self, pins: Mapping[str, int], found: Found | None) -> Baseline:
        if not pins:
            return self._make_unpinned(found)
        given, fitting = self._settings, within_pins(self._original, self._settings, pins)
        baseline = prepare(self._original, fitting)(found)
        fit = (len(given.array_sets), given.shapes) == (len(fitting.array_sets), fitting.shapes)
        if not (fit or found):
            baseline.warnings.append(_OTHER_SIZES)
        return baseline
