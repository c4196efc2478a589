"""`onnxstep.check`"""

from __future__ import annotations

from typing import TYPE_CHECKING

from engine import BadInput
from onnxstep.api.arguments import OneRule, rules_of

if TYPE_CHECKING:
    from engine.proof import Proof


def check(rule: OneRule, *, instances: int | None = None) -> Proof:
    """Prove a rule or an equation, or find a small graph on which it is wrong.

    The result has `status`, `scope`, `counterexample`, `summary`, and `passed`, which is true if
    the rule was compared and not refuted.
    """
    from onnxstep.catalogue.searching import check_rule  # every command would pay for its import

    chosen = rules_of(rule)
    if len(chosen) != 1:
        raise BadInput(f"check takes one rule, and this selects {len(chosen)}.")
    return check_rule(chosen[0], instances)
