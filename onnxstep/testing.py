"""For the tests of a pass of your own."""

from __future__ import annotations

from onnxstep import BadInput, Diff, diff
from onnxstep.api.arguments import Inputs, Model

__all__ = ["assert_equivalent"]


def assert_equivalent(
    before: Model,
    after: Model,
    *,
    inputs: Inputs = None,
    tolerance: float | None = None,
    strict: bool = True,
) -> Diff:
    """Fail with the faulty step and the input that shows it. `strict` fails on unchecked too."""
    __tracebackhide__ = True  # pytest then shows the caller's line
    if before is after:
        raise BadInput("These are one object. If the pass works in place, give it a copy.")
    found = diff(before, after, inputs=inputs, tolerance=tolerance)
    if failure := found.failure(strict):
        raise AssertionError(failure)
    return found
