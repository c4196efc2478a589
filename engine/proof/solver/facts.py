"""Polynomials as the solver's terms, with what is known of their atoms.

Each fact holds for every real operand, so together they exclude no input. They are never used for
floats, of which some are false: Exp(-200) is 0 in float32.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import z3

from engine.proof.solver.reals import Real, Reals

_DEFINED: dict[str, Callable[[Any], Any]] = {
    "relu": lambda x: z3.If(x > 0, x, 0),
    "is positive": lambda x: z3.If(x > 0, z3.RealVal(1), 0),
    "is zero": lambda x: z3.If(x == 0, z3.RealVal(1), 0),
    "floor": lambda x: z3.ToReal(z3.ToInt(x)),
}


def _function(name: str, *operands: Any) -> Any:
    return z3.Function(f"{name}/{len(operands)}", *[z3.RealSort()] * (len(operands) + 1))(*operands)


def _odd_and_bounded(name: str) -> Callable[[Any, Any], Any]:
    return lambda x, y: z3.And(y > -1, y < 1, (y > 0) == (x > 0), _function(name, -x) == -y)


# Of y = f(x).
_FACTS: dict[str, Callable[[Any, Any], Any]] = {
    "inverse": lambda x, y: z3.Implies(x != 0, x * y == 1),
    "Sqrt": lambda x, y: z3.Implies(x >= 0, z3.And(y >= 0, y * y == x)),
    "Exp": lambda x, y: z3.And(y > 0, y >= 1 + x, (y > 1) == (x > 0), _function("Log", y) == x),
    "Log": lambda x, y: z3.Implies(x > 0, z3.And(_function("Exp", y) == x, (y > 0) == (x > 1))),
    "Erf": _odd_and_bounded("Erf"),
    "Tanh": _odd_and_bounded("Tanh"),
}


# Never assumed in a proof. They only steer the solver to a counterexample that can be confirmed.
_DOMAINS: dict[str, Callable[[Any], Any]] = {
    "inverse": lambda x: x != 0,
    "Sqrt": lambda x: x >= 0,
    "Log": lambda x: x > 0,
}


class Translation:
    def __init__(self, reals: Reals) -> None:
        self.reals = reals
        self.facts: list[Any] = []
        self.domains: list[Any] = []  # where no root, logarithm or inverse is undefined
        self.symbols: dict[str, Any] = {}
        self._atoms: dict[int, Any] = {}

    def term(self, real: Real) -> Any:
        products = (
            z3.Product(z3.RealVal(mid), *map(self._atom, monomial))
            for monomial, (mid, _) in real.terms.items()
        )
        return z3.Sum(z3.RealVal(0), *products)

    def _atom(self, index: int) -> Any:
        if index not in self._atoms:
            name, operands, dtype = self.reals.atoms[index]
            terms = [self.term(each) for each in operands]
            if dtype is not None:
                made = self.symbols[name] = z3.Real(name)
                self.facts += [z3.Or(made == 0, made == 1)] * (dtype.kind == "b")
            elif name in _DEFINED:
                made = _DEFINED[name](*terms)
            else:
                made = _function(name, *terms)
                self.facts += [_FACTS[name](terms[0], made)] if name in _FACTS else []
                self.domains += [_DOMAINS[name](terms[0])] if name in _DOMAINS else []
            self._atoms[index] = made
        return self._atoms[index]
