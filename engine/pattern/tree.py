"""The parts of a parsed pattern. `str(part)` writes one as it was typed."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from engine.model import Node
from engine.pattern.value import FILL_ORIGINS

ANYTHING = "*"


@dataclass(eq=False)
class Part:
    text: str = field(kw_only=True, default="")

    def __str__(self) -> str:
        return self.text

    @property
    def children(self) -> tuple[Part, ...]:
        return ()

    @cached_property
    def depth(self) -> int:
        return 1 + max((child.depth for child in self.children), default=0)

    @cached_property
    def ends(self) -> tuple[Part, ...]:
        """What the value here may be, once names and alternatives are looked through."""
        if isinstance(self, Wrapper | Either):
            return tuple(dict.fromkeys(end for child in self.children for end in child.ends))
        return (self,)

    @cached_property
    def origins(self) -> frozenset[str]:
        """The ops that may produce the value here. ANYTHING means no limit."""
        leaves = {Const: {"Constant"}, Full: FILL_ORIGINS, Wildcard: {ANYTHING}}
        kinds = (end.kinds if isinstance(end, Op) else leaves[type(end)] for end in self.ends)
        return frozenset().union(*kinds)

    def may_come_from(self, kind: str) -> bool:
        return kind in self.origins or ANYTHING in self.origins

    def walk(self) -> Iterator[Part]:
        """This part and all below it, each once."""
        waiting, seen = [self], {self}
        while waiting:
            part = waiting.pop()
            yield part
            waiting += [child for child in reversed(part.children) if child not in seen]
            seen.update(part.children)


@dataclass(eq=False)
class Wildcard(Part):
    """`x`: any value. Used twice, the same value. `_` binds nothing."""

    name: str


@dataclass(eq=False)
class Const(Part):
    """`const(w)`: a constant, bound as a numpy array."""

    name: str


@dataclass(eq=False)
class Full(Part):
    """`full(1)`: filled with that number. `full(c)` binds it. `about(1.414214)` allows rounding."""

    name: str
    number: float | None
    exact: bool = True


@dataclass(eq=False)
class Wrapper(Part):
    inner: Part

    @property
    def children(self) -> tuple[Part, ...]:
        return (self.inner,)


@dataclass(eq=False)
class Optional(Wrapper):
    """`opt(b)`: an input that may be absent; its names are then None."""


@dataclass(eq=False)
class Star(Wrapper):
    """`*xs`: all remaining inputs. Names that occur nowhere else are bound to lists."""

    lists: tuple[str, ...] = ()

    @property
    def is_blank(self) -> bool:
        return isinstance(self.inner, Wildcard) and not self.inner.name


@dataclass(eq=False)
class Named(Wrapper):
    """`c = Conv(x, w)`: names a value. After `a, b = Split(x)`, b has `output` 1."""

    name: str
    output: int = 0


@dataclass(eq=False)
class Outputs(Wrapper):
    """`[*ys] = Split(x)`: names the list of all of a node's outputs."""

    name: str


@dataclass(eq=False)
class Either(Part):
    """`A | B`."""

    options: tuple[Part, ...]

    @property
    def children(self) -> tuple[Part, ...]:
        return self.options


@dataclass(frozen=True)
class Keyword:
    """`axis=a` binds a setting to `name`; `axis=1` demands the `literal`."""

    name: str | None = None
    literal: Any = None


@dataclass(eq=False)
class Op(Part):
    """`Conv(x, w, group=1)`. `anything(...)` has the kind ANYTHING: any node but a constant."""

    label: str
    kinds: frozenset[str]
    inputs: tuple[Part, ...]
    keywords: Mapping[str, Keyword]
    any_output: bool = False  # `one_of(Split(x))`; without it, an op stands for its first output

    @cached_property
    def takes_any_inputs(self) -> bool:
        return any(isinstance(each, Star) and each.is_blank for each in self.inputs[:1])

    def accepts(self, node: Node) -> bool:
        return node.kind in self.kinds or (ANYTHING in self.kinds and node.tensor is None)

    @property
    def children(self) -> tuple[Part, ...]:
        return self.inputs


@dataclass(eq=False)
class Many(Wrapper):
    """`y = many(Conv(x, w), share=x)`: sibling branches. All names but `share` are lists."""

    name: str
    share: str
    least: int
    agree: tuple[ast.expr, ...]

    @cached_property
    def names(self) -> list[str]:
        return names_in(self)


@dataclass(eq=False)
class Pattern:
    text: str
    roots: tuple[Part, ...]  # the values to replace; the search starts at the first

    def parts(self) -> list[Part]:
        return list(dict.fromkeys(part for root in self.roots for part in root.walk()))

    @cached_property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for root in self.roots for name in names_in(root)))


def names_in(part: Part) -> list[str]:
    return list(dict.fromkeys(name for each in part.walk() for name in own_names(each)))


def own_names(part: Part) -> list[str]:
    if isinstance(part, Op):
        return [keyword.name for keyword in part.keywords.values() if keyword.name]
    return [name] if (name := getattr(part, "name", "")) else []


def top_ops(part: Part) -> list[Op]:
    """The ops that may produce the value which `part` stands for."""
    return [end for end in part.ends if isinstance(end, Op)]
