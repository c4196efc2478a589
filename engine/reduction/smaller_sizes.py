"""Crop inputs and weights. A size changes wherever it occurs, so that the shapes still fit.

Whether they do is tried on onnxruntime, which costs no call of the user's command.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from engine.diagnosis import first_not_finite
from engine.model import MAX_CONTENT, Array, Node
from engine.reduction.draft import Draft, Sample, resized_type, without_sizes
from engine.reduction.reduction import Reduction
from engine.runtime import Failure, Result

_LEAST_SIZES = (2, 4, 8, 32)  # each is tried for all dims at once
_SIZES_TRIED = 7
_SMALL_BYTES = 2**15  # below this, no dim is worth calls of its own
_MOST_HALVINGS = 24
_SIZE_OPERANDS = {
    "Reshape": 1,
    "Expand": 1,
    "ConstantOfShape": 0,
    "Split": 1,
    "Resize": 3,
    "Slice": 2,
}
_SIZE_ATTRIBUTES = ("group", "hidden_size", "split")


class _Crop(NamedTuple):
    sizes: Mapping[int, int]  # from old to new
    axis: int | None = None  # only this one, counted from the end
    keeps_end: bool = False


def shrink_sizes(reduction: Reduction) -> None:
    for least in _LEAST_SIZES:
        if reduction.attempt("shrink_sizes", _all_down_to(reduction.best, least)):
            break
    failed, last_call = set[object](), reduction.calls + _MOST_HALVINGS
    while _bytes(reduction.best) > _SMALL_BYTES:
        cropper = _Cropper(reduction.best)
        for crop in cropper.halvings():
            key = (*crop.sizes, crop.axis, crop.keeps_end)
            if reduction.calls >= last_call:
                return
            if key not in failed and reduction.attempt("shrink_sizes", cropper.cropped(crop)):
                break
            failed.add(key)
        else:
            return


def _bytes(sample: Sample) -> int:
    return sum(array.nbytes for array in Draft.of(sample).arrays.values())


def _all_down_to(sample: Sample, least: int) -> Draft | None:
    """None if no size can be made smaller."""
    cropper, result, stuck = _Cropper(sample), None, set[int]()
    while size := min((s for s in cropper.sizes - stuck if s > 2 * least), default=0):
        if draft := next(filter(None, map(cropper.cropped, cropper.crops(size, least))), None):
            result, cropper = draft, _Cropper(draft.applied_to(sample.graph)[1], draft)
        else:
            stuck.add(size)
    return result


class _Cropper:
    def __init__(self, sample: Sample, draft: Draft | None = None) -> None:
        self.sample, self.draft, self.result = sample, draft or Draft.of(sample), sample.run()
        self.arrays = arrays = self.draft.arrays
        named = ((n, _SIZE_OPERANDS[n.kind]) for n in self.draft.nodes if n.kind in _SIZE_OPERANDS)
        names = (name for node, at in named for name in node.inputs[at : at + 1] if name in arrays)
        self.size_lists = {name for name in names if arrays[name].size <= MAX_CONTENT}
        self.sizes = {size for array in arrays.values() for size in array.shape}
        self.sizes |= {
            int(n) for name in self.size_lists for n in arrays[name].flat if n < 2**31 - 1
        }
        outputs = [] if isinstance(self.result, Failure) else self.result
        spoilt = ((each, first_not_finite(each)) for each in (*outputs, *arrays.values()))
        self.focus = next(((each.shape, index) for each, index in spoilt if index), ((), ()))

    def crops(self, size: int, least: int) -> Iterator[_Crop]:
        """Sizes that differ go on differing, if they can. Multiples go along, as in an LSTM."""
        smaller = sorted(range(least, min(size, least + _SIZES_TRIED)), key=self.sizes.__contains__)
        for new in dict.fromkeys([*smaller, size // 2]):
            multiples = {s: s // size * new for s in self.sizes if s > 0 and s % size == 0}
            yield _Crop(multiples)
            if len(multiples) > 1:
                yield _Crop({size: new})

    def halvings(self) -> Iterator[_Crop]:
        largest = sorted(self.arrays.values(), key=lambda array: -array.nbytes)[:2]
        dims = {(s, axis - a.ndim) for a in largest for axis, s in enumerate(a.shape) if s > 1}
        for size, axis in sorted(dims, reverse=True):
            half = {size: (size + 1) // 2}
            is_alone = sum(other == size for other, _ in dims) == 1
            for only in [None] if is_alone else [axis, None]:
                yield from (_Crop(half, only, keeps_end) for keeps_end in (False, True))

    def cropped(self, crop: _Crop) -> Draft | None:
        """None if the model would no longer run as it does."""
        arrays = {name: self._array(name, array, crop) for name, array in self.arrays.items()}
        for node in (each for each in self.draft.nodes if each.kind == "Gather"):
            table, indices = node.inputs
            if table in arrays and indices in arrays and arrays[table] is not self.arrays[table]:
                rows = arrays[table].shape[node.attrs.get("axis", 0)]
                arrays[indices] = np.asarray(arrays[indices] % rows)
        draft = self.draft.with_arrays({n: a for n, a in arrays.items() if a is not self.arrays[n]})
        outputs = {name: without_sizes(kind) for name, kind in draft.outputs.items()}
        draft = replace(draft, nodes=[_resized(n, crop) for n in draft.nodes], outputs=outputs)
        result = draft.applied_to(self.sample.graph)[1].run()
        if not _runs_alike(self.result, result):
            return None
        if isinstance(result, Failure):
            return draft
        pairs = zip(self.draft.outputs.items(), result, strict=True)
        return replace(draft, outputs={n: resized_type(kind, value) for (n, kind), value in pairs})

    def _array(self, name: str, array: Array, crop: _Crop) -> Array:
        if name in self.size_lists:
            listed = [crop.sizes.get(size, size) for size in array.reshape(-1).tolist()]
            return np.array(listed, array.dtype).reshape(array.shape)
        window = tuple(
            self._window(size, a - array.ndim, crop) for a, size in enumerate(array.shape)
        )
        return array if all(each == slice(None) for each in window) else array[window].copy()

    def _window(self, size: int, axis: int, crop: _Crop) -> slice:
        """It holds the first element that is not finite, if there is one."""
        if size not in crop.sizes or crop.axis not in (None, axis):
            return slice(None)
        new, (shape, index) = crop.sizes[size], self.focus
        start = index[axis] if len(shape) >= -axis and shape[axis] == size else 0
        start = size - new if crop.keeps_end else min(start, size - new)
        return slice(start, start + new)


def _resized(node: Node, crop: _Crop) -> Node:
    changed = {}
    for name in (each for each in _SIZE_ATTRIBUTES if each in node.attrs):
        old = node.attrs[name]
        is_one = isinstance(old, int)
        changed[name] = (
            crop.sizes.get(old, old) if is_one else tuple(crop.sizes.get(s, s) for s in old)
        )
    return replace(node, attrs={**node.attrs, **changed}) if changed else node


def _runs_alike(before: Result, after: Result) -> bool:
    """A model that does not load says nothing of its shapes, and then the fault's test decides."""
    if isinstance(before, Failure) and isinstance(after, Failure):
        return (before.kind, before.node_id) == (after.kind, after.node_id)
    if isinstance(before, Failure) or isinstance(after, Failure):
        return False
    pairs = zip(before, after, strict=True)
    return all(new.size or not old.size for old, new in pairs if isinstance(new, np.ndarray))
