"""A rule: a pattern, and a function from what it matched to the replacement."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from engine.errors import BadInput, CannotTell, Decline, InvalidRewrite, brief
from engine.model import Graph, Node
from engine.pattern import (
    Check,
    Draft,
    Matcher,
    Site,
    Source,
    State,
    Status,
    Value,
    nearest,
    parse_pattern,
    search,
    tree,
)
from engine.rewrite.attempt import Attempt
from engine.rewrite.digest import digest_of
from engine.rewrite.guard import GuardFailed, recorded_checks
from engine.rewrite.patch import Patch
from engine.rewrite.patch_maker import PatchMaker, StillRead
from engine.rewrite.plan import Plan
from engine.shapes import why_it_cannot_run

_ENGINE = str(Path(__file__).parents[1])


class Rule:
    """`bypass`: may fire although something else keeps a matched node alive.

    `late`: waits until no other rule has a match, as it could break up their patterns.
    `lowering`: writes its pattern's op with simpler ones. While it is on, no rule adds that op.
    """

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
        return self.body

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
                stopped = matcher.nearest._replace(checks=(self._check_for(error, None),))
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
            returned = self.body(**{name: state.names.get(name) for name in self.parameters})
            results = self._results(returned, state.roots)
            staying = {site.graph.producer(name) for name in state.roots if name not in results}
            plan, ops = Plan(site, node.scope), set(state.ops.values()) - staying
            maker = PatchMaker(plan, list(results), [*ops, *state.context, *site.looked_through])
            patch = maker.make(list(results.values()), consumed=() if self.bypass else ops)
        except GuardFailed:
            pass
        except SystemExit:
            stopped = InvalidRewrite("the rule called exit(); to decline, call need(...)")
            checks.append(self._check_for(stopped, None))
        except Exception as error:
            if not isinstance(error, Decline):
                error = _broken_node(site.graph, state.ops.values()) or error
            checks.append(self._check_for(error, plan.source if plan else None))
        finally:
            recorded_checks.reset(token)
        return tuple(checks), patch

    def _results(self, returned: Any, roots: Sequence[str]) -> dict[str, Any]:
        """What replaces each root. A root that is returned as its own replacement stays."""
        count = len(roots)
        if returned is None:
            raise InvalidRewrite("the rule returned nothing; to decline, call need(...)")
        listed = count > 1 or isinstance(self.pattern.roots[0], tree.Outputs | tree.Many)
        is_list = isinstance(returned, list | tuple)
        listed |= is_list and any(isinstance(each, Value | Draft) for each in returned)
        results = returned if listed and is_list else [returned]
        if len(results) != count:
            raise InvalidRewrite(f"the rule returned {len(results)} values, not {count}")
        pairs = zip(roots, results, strict=True)
        changes = {r: new for r, new in pairs if not (isinstance(new, Value) and new.name == r)}
        if not changes:
            raise Decline("the replacement is what is there already")
        return changes

    def _check_for(self, error: Exception, building: Source | None) -> Check:
        own, frames = None, error.__traceback__
        while frames and self.source:
            if frames.tb_frame.f_code.co_filename == self.source.file:
                own = Source(self.source.file, frames.tb_lineno)
            frames = frames.tb_next
        if building and building.file.startswith(_ENGINE):
            building = None
        source = own or building or self.source
        text = str(error)
        if isinstance(error, Decline):
            status = Status.UNKNOWN if isinstance(error, CannotTell) else Status.FAILED
            node = error.node if isinstance(error, StillRead) else None
            return Check(status, lambda: text, error.cause, node=node, source=source)
        if not isinstance(error, InvalidRewrite):
            text = f"{type(error).__name__}: {brief(error)}"
        return Check(Status.ERROR, lambda: text, "the rule is at fault", source=source)


def _broken_node(graph: Graph, matched: Iterable[Node]) -> Decline | None:
    """A rule is not at fault for stumbling over a node that could never run."""
    for node in matched:
        if reason := why_it_cannot_run(graph, node):
            return Decline(f"{node.label} cannot run: {reason}", "a matched node cannot run")
    return None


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
        return Rule(body.__name__, reason, parsed, body, parameters, source, **flags)

    return make
