"""`onnxstep.check`"""

from __future__ import annotations

from typing import TYPE_CHECKING

from engine import BadInput
from onnxstep.api.arguments import OneRule, rules_of

if TYPE_CHECKING:
    from engine.counterexample import Findings


def check(rule: OneRule, *, instances: int | None = None) -> Findings:
    """Search small graphs for one on which a rule, or an equation, is wrong.

    The result has `passed`, `counterexample` and `summary`.
    """
    from onnxstep.wording.checking import check_rule  # every command would pay for its import

    chosen = rules_of(rule)
    if len(chosen) != 1:
        raise BadInput(f"check takes one rule, and this selects {len(chosen)}.")
    return check_rule(chosen[0], instances)
