"""Take out of a model what tells whose it is: names, metadata, weights and inputs."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from engine.model import Array, Graph, each_node, is_float
from engine.reduction.draft import Draft, Sample
from engine.reduction.reduction import Reduction
from engine.reduction.renaming import FUNCTION_DOMAIN, Renaming
from engine.runtime import Failure

_MOST_SETTINGS = 8  # so many integers are a shape or axes, and no weights
_DRAWS = 2


def anonymize(reduction: Reduction) -> None:
    """What the fault needs stays, and is listed in `reduction.revealed`."""
    if not reduction.attempt("replace_names", Renaming(reduction.best.graph).of(reduction.best)):
        reduction.revealed.append("the names and the metadata")
    data = _data(reduction.best)
    names = [name for name in data if _may_change(reduction.best, name)]
    if names and not _replaces(reduction, names, 0):
        seeds = range(1, 1 + _DRAWS)
        names = [n for n in names if any(_replaces(reduction, [n], seed) for seed in seeds)]
    reduction.revealed += [f'the values of "{name}"' for name in data if name not in names]
    reduction.revealed += _beyond_reach(reduction.best.graph)


def _data(sample: Sample) -> list[str]:
    """Constants of one element, and short lists of integers, are an op's settings."""
    arrays = Draft.of(sample).arrays.items()
    return [
        name
        for name, array in arrays
        if array.size
        > (0 if name in sample.values else _MOST_SETTINGS if array.dtype == np.int64 else 1)
        or array.dtype == object
    ]


def _beyond_reach(graph: Graph) -> list[str]:
    found = []
    for node in graph.walk():
        if node.domain not in ("", FUNCTION_DOMAIN):
            found.append(f"the op {node.kind} and its attributes")
    inner = (n for function in graph.functions.values() for n in each_node(function.node))
    if any(attribute.HasField("t") for node in inner for attribute in node.attribute):
        found.append("the constants inside functions")
    return list(dict.fromkeys(found))


def _may_change(sample: Sample, name: str) -> bool:
    """Whether the outputs keep their shapes, as they do not with other scales for a Resize."""
    changed = _with_random(sample, [name], 0).applied_to(sample.graph)[1]
    before, after = (each.run() for each in (sample, changed))
    if isinstance(before, Failure) or isinstance(after, Failure):
        return isinstance(before, Failure)
    return [getattr(v, "shape", ()) for v in before] == [getattr(v, "shape", ()) for v in after]


def _replaces(reduction: Reduction, names: list[str], seed: int) -> bool:
    return reduction.attempt("replace_values", _with_random(reduction.best, names, seed))


def _with_random(sample: Sample, names: Iterable[str], seed: int) -> Draft:
    draft, rng = Draft.of(sample), np.random.default_rng(seed)
    return draft.with_arrays({name: _random_like(draft.arrays[name], rng) for name in names})


def _random_like(array: Array, rng: np.random.Generator) -> Array:
    """It keeps the order of magnitude, and for floats which elements are 0 or not finite."""
    if array.dtype == object:
        return np.full(array.shape, "text", object)
    if not is_float(array.dtype):
        low, high = int(array.min()), int(array.max())
        return np.asarray(rng.integers(low, high, array.shape, endpoint=True)).astype(array.dtype)
    wide = array.astype(np.float64)
    is_plain = np.isfinite(wide) & (wide != 0)
    scale = 2 ** np.floor(np.log2(np.abs(wide[is_plain]).max())) if is_plain.any() else 1.0
    numbers = rng.uniform(-1 if (wide < 0).any() else 0.1, 1, array.shape) * scale
    return np.where(is_plain, numbers, wide).astype(array.dtype)
