"""How the dims of a model's inputs depend on each other, as a mask's length is past + sequence."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping

from engine.check.inputs.decoders import Cache, find_cache
from engine.check.inputs.dim_algebra import (
    formula_in_name,
    free_symbols,
    solved,
    substituted,
    with_formula,
)
from engine.check.inputs.dim_constraints import Constraint, constraints
from engine.model import Dim, Graph, Shape, Size, dim_name, same
from engine.shapes import infer_pinned

_MOST_ROUNDS = 8


class Relations:
    """`formulas` has every free dim, in terms of those that depend on no other."""

    def __init__(self, graph: Graph) -> None:
        shapes = (graph.fact(name).shape or () for name in graph.main.inputs)
        self._dims = {dim_name(s): s for shape in shapes for s in shape if isinstance(s, Dim)}
        self._order = list(self._dims)
        self.formulas: dict[str, Size] = dict(self._dims)
        self._constraints: list[Constraint] = []
        self._implied: dict[Hashable, dict[str, int]] = {}
        self._broken: dict[Hashable, Constraint | None] = {}
        for _ in range(_MOST_ROUNDS if self._dims else 0):
            if not self._learn_from(graph):
                break
            graph = self._inferred_again(graph)
        self.cache: Cache | None = find_cache(graph, self.formulas)
        self._learn_from_names()

    def _learn_from(self, graph: Graph) -> bool:
        """Branches may ask for different things. Then the one that relates more dims wins."""
        found, before = constraints(graph), self.formulas
        self._constraints += [each for each in found if not each.node.scope.parent]
        for each in sorted(found, key=_precedence):
            for left, right in each.equations():
                self._equate(left, right, may_fix=not each.node.scope.parent)
        return self.formulas is not before

    def _equate(self, left: Size, right: Size, may_fix: bool) -> None:
        left, right = (substituted(each, self.formulas) for each in (left, right))
        if solution := solved(left, right, self._order):
            name, formula = solution
            if not (formula <= 0) and (may_fix or isinstance(formula, Dim)):
                self.formulas = with_formula(self.formulas, name, formula)

    def _inferred_again(self, graph: Graph) -> Graph:
        """Sizes that had no formula may have one now, such as what a Reshape's -1 stands for."""
        graph = graph.fork()
        for name in graph.main.inputs:
            if shape := (fact := graph.fact(name)).shape:
                sizes = Shape(substituted(size, self.formulas) for size in shape)
                graph.facts[name] = fact._replace(shape=sizes)
        infer_pinned(graph)
        return graph

    def _learn_from_names(self) -> None:
        """Only for dims of which the graph says nothing: `past + 1` is often not true."""
        for name, dim in self._dims.items():
            named = formula_in_name(name, self._dims)
            if named is None and "total" in name.lower() and self.cache:
                named = sum(
                    self._dims[each] for each in (*self.cache.past[:1], *self.cache.new[:1])
                )
            if named is not None and not self.is_related(name):
                self._equate(dim, named, may_fix=False)

    def is_related(self, name: str) -> bool:
        (symbol,) = self._dims[name].symbols
        users = [each for each, size in self.formulas.items() if symbol in free_symbols(size)]
        return users != [name]

    def implied_by(self, given: Mapping[str, int]) -> dict[str, int]:
        """The sizes that follow from `given`."""
        if (key := tuple(given.items())) not in self._implied:  # probes ask for each step
            formulas = self._granted(self.formulas, given).items()
            self._implied[key] = {name: size for name, size in formulas if isinstance(size, int)}
        return self._implied[key]

    def nearest(self, wished: Mapping[str, int], given: Mapping[str, int]) -> dict[str, int]:
        """Sizes for the dims of `wished` that fit `given` and each other. Earlier wishes win."""
        if not self.cache and not self.broken_at({**wished, **given}):
            return dict(wished)
        formulas = self._granted(self.formulas, given)
        for name in sorted(wished, key=self._is_computed):
            if not isinstance(formulas[name], int):
                tries = (self._granted(formulas, {name: n}) for n in _halved(wished[name]))
                formulas = next(
                    (each for each in tries if self._is_possible(each, given)), formulas
                )
        sizes = {name: formulas[name] for name in wished}
        return {n: s if isinstance(s, int) and s >= 0 else wished[n] for n, s in sizes.items()}

    def _is_computed(self, name: str) -> bool:
        return not any(same(self.formulas[name], dim) for dim in self._dims.values())

    def _granted(self, formulas: dict[str, Size], sizes: Mapping[str, int]) -> dict[str, Size]:
        for name, size in sizes.items():
            if name in formulas and (solution := solved(formulas[name], size, self._order)):
                formulas = with_formula(formulas, *solution)
        return formulas

    def _is_possible(self, formulas: Mapping[str, Size], given: Mapping[str, int]) -> bool:
        """Only a cache may be empty."""
        past = [self.formulas[name] for name in self.cache.past] if self.cache else []
        return not any(
            size < (0 if any(same(self.formulas[name], each) for each in past) else 1)
            for name, size in formulas.items()
            if name not in given
        )

    def broken_at(self, sizes: Mapping[str, int]) -> Constraint | None:
        if (key := tuple(sizes.items())) not in self._broken:
            self._broken[key] = next((c for c in self._constraints if c.is_broken_at(sizes)), None)
        return self._broken[key]


def _precedence(constraint: Constraint) -> int:
    if not constraint.node.scope.parent:
        return -(2**31)
    return -len(free_symbols(constraint.left) | free_symbols(constraint.right))


def _halved(size: int) -> Iterator[int]:
    yield size
    while size:
        size //= 2
        yield size
