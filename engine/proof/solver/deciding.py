"""Whether both sides of one instance are equal for every value of its symbols."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import z3

from engine.model import Array
from engine.proof.question import Answer, NoMeaning, Outcome, Question
from engine.proof.solver.facts import Translation
from engine.proof.solver.interpreter import Interpreter, NeedsNumbers, Value
from engine.proof.solver.meanings import each
from engine.proof.solver.reals import Reals

_SYMBOL = re.compile(r"\bin\d+_\d+\b")
_GUESSES = 6
_HINT_SECONDS = 1.0  # for a candidate that is easier to confirm than the first


def decide(question: Question, over_reals: bool, seconds: float) -> Answer:
    with np.errstate(all="ignore"):
        try:
            return _Decision(question, Reals() if over_reals else None, seconds).answer()
        except NeedsNumbers as needed:
            if not needed.inputs:
                return Answer(Outcome.NO_MEANING, lacking="a computed shape")
            pinned = question.pinned | needed.inputs
            return decide(question._replace(pinned=pinned), over_reals, seconds)
        except NoMeaning as error:
            return Answer(Outcome.NO_MEANING, lacking=str(error))
        except TimeoutError:
            return Answer(Outcome.OUT_OF_TIME)


class _Decision:
    def __init__(self, question: Question, reals: Reals | None, seconds: float) -> None:
        self.question, self.reals, self.deadline = question, reals, time.monotonic() + seconds
        self.old = Interpreter(question.before, reals)
        self.new = Interpreter(question.after, reals, question.before)
        self.symbols = {
            name: self.old.symbols(name, f"in{index}", array)
            for index, (name, array) in enumerate(question.inputs.items())
            if name not in question.pinned and array.size
        }
        self.settled: set[str] = set()

    def answer(self) -> Answer:
        inputs = {n: self.old.constant(a) for n, a in self.question.inputs.items()} | self.symbols
        sides = list(zip(self.old.run(inputs), self.new.run(inputs), strict=True))
        if any((a.dtype, a.shape) != (b.dtype, b.shape) for a, b in sides):
            return Answer(Outcome.MAY_DIFFER)
        if not self.symbols or all(0 in a.shape for a, _ in sides):
            return Answer(Outcome.NOTHING_TO_PROVE)
        pairs = [p for a, b in sides for p in zip(a.elements.flat, b.elements.flat, strict=True)]
        search = self._real_candidates(self.reals, pairs) if self.reals else self._candidates(pairs)
        if candidates := list(search):
            return Answer(Outcome.MAY_DIFFER, candidates)
        is_rounded = bool(self.reals and self.reals.is_rounded)
        return Answer(Outcome.EQUAL, is_rounded=is_rounded, kept_inputs=bool(self.question.pinned))

    def _candidates(self, pairs: list[Any]) -> Iterator[dict[str, Array]]:
        """Bit for bit. The new side must also run wherever the old one does."""
        runs = z3.Not(z3.Or(self.old.failures))
        claims = [a.differs_from(b) for a, b in pairs if not a.term.eq(b.term)]
        claims += [z3.And(runs, each) for each in self.new.failures]
        for claim in claims:
            model = self._guess(claim)
            if (model := self._solve(claim) if model is None else model) is not None:
                if self.old.failures:
                    model = hinted if (hinted := self._hint(claim, runs)) is not None else model
                yield self._arrays(lambda symbol, model=model: symbol.value_in(model))
                return

    def _guess(self, claim: Any) -> Any:
        """Float products are slow to solve, and most that round differently do so on any input."""
        if self.settled:
            return None
        random = np.random.default_rng(0)
        symbols = [each for value in self.symbols.values() for each in value.elements.flat]
        floats = [each for each in symbols if each.is_float]
        for _ in range(_GUESSES if floats else 0):
            model = z3.Model()
            for symbol in floats:
                model.update_value(symbol.term, symbol.like(random.normal(0, 3)).term)
            if z3.is_true(model.eval(claim, True)):
                return model
        return None

    def _real_candidates(self, reals: Reals, pairs: list[Any]) -> Iterator[dict[str, Array]]:
        for a, b in pairs:
            if not (difference := a.minus(b)).terms:
                continue
            translation = Translation(reals)
            gap = translation.term(difference)
            if (first := self._solve(z3.And(gap != 0, *translation.facts))) is None:
                continue
            # onnxruntime confirms only what is beyond rounding, on inputs that floats can hold.
            old, symbols = translation.term(a), translation.symbols
            wide = z3.And(z3.Abs(gap) * 10 > z3.Abs(old), z3.Abs(gap) * 1000 > 1)
            whole = [z3.IsInt(symbol * 16) for symbol in symbols.values()]
            known = [*translation.facts, *translation.domains]
            hints = ([wide], [gap != 0, *whole], [wide, *whole])
            for model in [*(self._hint(*hint, *known) for hint in hints), first]:
                if model is not None:
                    found = {name: _number(model.eval(s, True)) for name, s in symbols.items()}
                    yield self._arrays(lambda s, found=found: found.get(_name(reals, s), 1))
            return

    def _arrays(self, number_of: Any) -> dict[str, Array]:
        return self.question.inputs | _numbers(self.symbols, number_of)

    def _solve(self, claim: Any) -> Any:
        """A model of `claim`, or None if it has none. Raises TimeoutError."""
        names: dict[str, str] = {}
        form = _SYMBOL.sub(lambda at: names.setdefault(at[0], f"#{len(names)}"), claim.sexpr())
        if form in self.settled:  # the same claim about other elements
            return None
        solver = _solver(self.deadline - time.monotonic())
        solver.add(claim)
        if (result := solver.check()) == z3.unknown:
            raise TimeoutError
        if result == z3.sat:
            return solver.model()
        self.settled.add(form)
        return None

    def _hint(self, *claims: Any) -> Any:
        solver = _solver(min(_HINT_SECONDS, self.deadline - time.monotonic()))
        solver.add(*claims)
        return solver.model() if solver.check() == z3.sat else None


def _solver(seconds: float) -> Any:
    solver = z3.Solver()
    solver.set(timeout=max(1, int(seconds * 1000)))
    return solver


def _name(reals: Reals, symbol: Any) -> str:
    ((index,),) = symbol.terms
    return reals.atoms[index].name


def _number(value: Any) -> float:
    exact = (value.approx(20) if z3.is_algebraic_value(value) else value).as_fraction()
    return float(max(-(10**300), min(exact, 10**300)))


def _numbers(values: Mapping[str, Value], number_of: Any) -> dict[str, Array]:
    def array(value: Value) -> Array:
        numbers = each(lambda symbol: np.array(number_of(symbol)).item(), value.elements)
        return np.array([np.array(n).astype(value.dtype) for n in numbers.flat]).reshape(
            value.shape
        )

    return {name: array(value) for name, value in values.items()}
