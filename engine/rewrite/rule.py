"""A rule is a pattern and a function that replaces its match. An attempt is one try at one node."""

from __future__ import annotations

import inspect
import marshal
import sys
import traceback
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from engine import limits
from engine.errors import BadInput, Decline, InvalidRewrite
from engine.model import Graph, Node
from engine.pattern import (
    Check,
    Matcher,
    Site,
    Source,
    State,
    Status,
    nearest,
    parse_pattern,
    search,
    tree,
)
from engine.rewrite.body import broken_node, check_for, replacements
from engine.rewrite.digest import definition, digest_of, settings_of
from engine.rewrite.guard import GuardFailed, recorded_checks
from engine.rewrite.patch import Patch
from engine.rewrite.patch_maker import PatchMaker
from engine.rewrite.plan import Plan
from engine.rewrite.time_limit import OutOfTime, within


class Rule:
    """`bypass`: may fire although something else keeps a matched node alive.

    `late`: waits until no other rule has a match, as it could break up their patterns.
    `lowering`: writes its pattern's op with simpler ones. While it is on, no rule adds that op.
    """

    made_at: Sequence[Source] = ()  # if a function made the rule: the statement that called it

    def __init__(
        self,
        name: str,
        reason: str,
        pattern: tree.Pattern,
        body: Callable[..., Any],
        parameters: Sequence[str],
        source: Source | None = None,
        *,
        bypass: bool = False,
        late: bool = False,
        lowering: bool = False,
    ) -> None:
        self.name, self.reason, self.pattern, self.source = name, reason, pattern, source
        self.body, self.parameters = body, parameters
        self.bypass, self.late, self.lowering = bypass, late, lowering
        self._last_ops = tree.top_ops(pattern.roots[0])
        self._is_built_in = str(body.__module__).startswith("rules.")
        self._stopped: Check | None = None

    def __repr__(self) -> str:
        return f"<rule {self.name}>"

    @cached_property
    def source_text(self) -> str:
        try:
            return inspect.getsource(self.body)
        except (OSError, TypeError):
            return self.pattern.text

    @cached_property
    def digest(self) -> str:
        """Of what the rule says. With `name`, it is the rule's identity."""
        return digest_of(self.pattern.text.split(), self.bypass, self.late, self._definition())

    def _definition(self) -> object:
        """Where there is no source, as at Python's prompt, the bytecode stands in for it."""
        code = self.body.__code__
        own = definition(code.co_filename, code.co_firstlineno) or marshal.dumps(code, 2)
        return [own, *(definition(*each) for each in self.made_at), *settings_of(self.body)]

    def is_same_as(self, other: Rule) -> bool:
        """True also for a rule that was loaded again, or whose comments were edited."""
        return self is other or (self.name == other.name and self.digest == other.digest)

    @cached_property
    def lowered_ops(self) -> frozenset[str]:
        """Empty for a lowering that takes any op."""
        kinds = (kind for op in self._last_ops for kind in op.kinds if self.lowering)
        return frozenset(kinds) - {tree.ANYTHING}

    def starts_at(self, node: Node) -> bool:
        """Whether the pattern's last op is of this node's kind."""
        return any(op.accepts(node) for op in self._last_ops)

    def attempt(self, graph: Graph, node: Node) -> Attempt:
        """Try this rule at `node`. The graph stays as it is."""
        site = Site(graph)
        matcher = Matcher(site, node, across_bodies=self.bypass)
        with np.errstate(all="ignore"):
            try:
                for state in search(matcher, self.pattern):
                    checks, patch = self._finish(site, node, state)
                    if patch or checks[-1].status is Status.ERROR:
                        return self._record(site, node, state._replace(checks=checks), patch)
                    matcher.miss(state._replace(checks=checks[:-1]), checks[-1])
            except Exception as error:  # from an `agree` expression, or the search's limit
                stopped = matcher.nearest._replace(checks=(check_for(error, self.source),))
                return self._record(site, node, stopped)
        return self._record(site, node, matcher.nearest)

    def _record(self, site: Site, node: Node, state: State, patch: Patch | None = None) -> Attempt:
        matched = tuple(state.ops.values())
        attempt = Attempt(self, node, state.checks, matched, patch, state.notes, site.depends_on)
        # Until its words are made, a guard keeps the rule's locals, such as weights in float64.
        return attempt.frozen() if patch and patch.is_heavy else attempt

    def _finish(
        self, site: Site, node: Node, state: State
    ) -> tuple[tuple[Check, ...], Patch | None]:
        """Run the body on a structural match, and make the patch."""
        checks = list(state.checks)
        token = recorded_checks.set(checks)
        plan = patch = None
        site.looked_through.clear()
        try:
            returned = self._call(
                site.graph, {name: state.names.get(name) for name in self.parameters}
            )
            results = replacements(returned, self.pattern, state.roots)
            staying = {site.graph.producer(name) for name in state.roots if name not in results}
            plan, ops = Plan(site, node.scope), set(state.ops.values()) - staying
            maker = PatchMaker(plan, list(results), [*ops, *state.context, *site.looked_through])
            patch = maker.make(list(results.values()), consumed=() if self.bypass else ops)
        except GuardFailed:
            pass
        except OutOfTime as error:
            self._stopped = self._stopped or check_for(error, self.source)
            checks.append(self._stopped)
        except SystemExit:
            stopped = InvalidRewrite("the rule called exit(); to decline, call need(...)")
            checks.append(check_for(stopped, self.source))
        except Exception as error:
            if not isinstance(error, Decline):
                error = broken_node(site.graph, state.ops.values()) or error
            checks.append(check_for(error, self.source, plan.source if plan else None))
        finally:
            recorded_checks.reset(token)
        return tuple(checks), patch

    def _call(self, graph: Graph, names: dict[str, Any]) -> Any:
        """A rule that was stopped once is not waited for again. Built-in rules are known to end."""
        if self._stopped:
            raise OutOfTime
        if self._is_built_in:
            return self.body(**names)
        seconds = limits.RULE_SECONDS + limits.RULE_SECONDS_PER_GB * graph.loaded_bytes / 2**30
        return within(seconds, lambda: self.body(**names))


class Place(NamedTuple):
    """One rule at one node, in a way that outlasts other steps but not an edit of the rule."""

    rule: str
    digest: str
    outputs: tuple[str, ...]


@dataclass(eq=False)
class Attempt:
    rule: Rule
    node: Node  # where the search started
    checks: tuple[Check, ...]
    matched: tuple[Node, ...] = ()  # as far as the pattern got
    patch: Patch | None = None
    notes: tuple[Check, ...] = ()  # siblings that were left out of a group
    depends_on: set[Hashable] = field(default_factory=set)  # see engine.stepping.agenda

    @property
    def fired(self) -> bool:
        return self.patch is not None

    @property
    def failure(self) -> Check | None:
        return None if self.fired else self.checks[-1]

    @property
    def is_error(self) -> bool:
        return not self.fired and self.checks[-1].status is Status.ERROR

    @property
    def place(self) -> Place:
        return Place(self.rule.name, self.rule.digest, self.node.outputs)

    def renewed(self, graph: Graph) -> Attempt:
        """This match, with a patch for `graph`. Raises BadInput if it is no match there."""
        if self.patch and self.patch.graph_version == graph.version:
            return self
        node = graph.nodes.get(self.node.id)
        again = self.rule.attempt(graph, node) if node else None
        if again and again.is_error:
            raise RuleFault(again)
        if not (again and again.fired):
            raise BadInput(f"{self.rule.name} no longer matches at {self.node.label}.")
        return again

    def frozen(self) -> Attempt:
        """With its words made now. They stay true when the graph moves on, and hold no arrays."""

        def freeze(checks: tuple[Check, ...]) -> tuple[Check, ...]:
            return tuple(each._replace(describe=each.text.__str__) for each in checks)

        return replace(self, checks=freeze(self.checks), notes=freeze(self.notes))

    def __str__(self) -> str:
        where = f"{self.rule.name} at {self.node.label}"
        return f"{where}: {self.failure.text}" if self.failure else where


class RuleFault(BadInput):
    """A rule raised, or built an invalid graph. Nothing was changed."""

    def __init__(self, attempt: Attempt) -> None:
        source = attempt.checks[-1].source
        where = f" ({source.file}, line {source.line}: {source.code})" if source else ""
        super().__init__(f"The rule {attempt}{where}")
        self.attempt = attempt


def rule(
    pattern: str, *, bypass: bool = False, late: bool = False, lowering: bool = False
) -> Callable[[Callable[..., Any]], Rule]:
    """Make a function a rule. Its parameters are names from `pattern`, its docstring the reason."""
    if not isinstance(pattern, str):
        raise BadInput('@rule takes a pattern as text, as in @rule("y = Neg(Neg(x))").')
    parsed = parse_pattern(pattern)

    def make(body: Callable[..., Any]) -> Rule:
        parameters = list(inspect.signature(body).parameters)
        for name in parameters:
            if name not in parsed.names:
                hint = nearest(name, parsed.names)
                raise BadInput(f"The pattern of {body.__name__} has no name {name}.{hint}")
        reason = " ".join((inspect.getdoc(body) or "").split("\n\n")[0].split())
        source = Source(body.__code__.co_filename, body.__code__.co_firstlineno)
        flags = {"bypass": bypass, "late": late, "lowering": lowering}
        made = Rule(body.__name__, reason, parsed, body, parameters, source, **flags)
        if body.__closure__ or body.__defaults__:
            stack = ((frame.f_code, line) for frame, line in traceback.walk_stack(sys._getframe()))
            callers = [Source(c.co_filename, line) for c, line in stack if c.co_name == "<module>"]
            made.made_at = callers[:1]
        return made

    return make
