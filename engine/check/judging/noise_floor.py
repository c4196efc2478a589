"""Rounding builds up through a whole model. Its outputs may move as far as that explains."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from engine.check.judging.compare import compare
from engine.check.judging.evidence import Evidence
from engine.check.judging.verdict import Difference, Outcome, Verdict, conclude, unchecked

NOISE_MARGIN = 10  # outputs may move this many times as far as one ulp on the inputs moves them
_TOO_NOISY = 0.1  # of an output's scale


def above_noise_floor(evidence: Evidence, floors: Sequence[Difference]) -> Outcome:
    """`floors` say how far each row moves when the original's inputs and weights are perturbed."""
    if not floors:
        return unchecked("the outputs moved, and measuring their noise floor took too long")
    differences = [
        compare(row.name, row.case, row.before, row.after, noise=NOISE_MARGIN * floor.max_abs)
        for row, floor in zip(evidence.rows, floors, strict=True)
    ]
    clear = [pair for pair in zip(differences, floors, strict=True) if _is_evidence(*pair)]
    judged = {each.value for each, _ in clear}
    noisy = next((floor for floor in floors if floor.value not in judged), None)
    if noisy and not any(each.differs for each, _ in clear):
        moved = noisy.problem or f"it moves by {noisy.max_abs:.2g}"
        reason = (
            f'the output "{noisy.value}" is too sensitive to judge: on a one-ulp nudge, {moved}'
        )
        return Outcome(Verdict.UNCHECKED, reason, tuple(differences))
    noise = max(floor.max_abs for _, floor in clear)
    note = f"within {NOISE_MARGIN} times the noise floor of {noise:.2g}"
    return conclude([each for each, _ in clear], note)


def _is_evidence(difference: Difference, floor: Difference) -> bool:
    """Where noise covers an output, only a new NaN or infinity is evidence."""
    if NOISE_MARGIN * floor.max_rel <= _TOO_NOISY:
        return True
    return difference.max_abs == np.inf > floor.max_abs and not difference.problem
