"""An onnxscript RewriteRule, run unchanged on a copy of the nodes around each candidate."""

from __future__ import annotations

import contextlib
import inspect
import textwrap
import threading
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from onnxscript.rewriter import RewriteRule

from engine.errors import BadInput, Decline
from engine.model import Node
from engine.onnxscript_bridge.pattern import translate
from engine.onnxscript_bridge.refusal import Refusal
from engine.onnxscript_bridge.window import Window
from engine.pattern import Check, Draft, Site, Source, State, Status
from engine.rewrite import Patch, Rule, definition, record

_ONE_AT_A_TIME = threading.Lock()  # rules and their matchers keep state on `self`


class _Match(NamedTuple):
    """What our matcher found, for onnxscript to confirm."""

    site: Site
    start: Node
    nodes: list[Node]
    results: tuple[str, ...]


class OnnxscriptRule(Rule):
    """`forms` are one rule with its operands in different orders. The variable `holder` has them.

    `is_foreign`: its code is not in `file`, the user's own, so the user cannot mend it.
    """

    def __init__(self, name: str, forms: Sequence[RewriteRule], file: str, holder: str) -> None:
        self._file, self._holder = file, holder
        self.forms, first = forms, forms[0]
        pattern, self._replaced = translate(first._target_pattern)
        if not pattern.roots:
            raise BadInput(f"The pattern of {name} must return the result of an op.")
        replacement = first._replacement_pattern._function
        owner = getattr(replacement, "__self__", None)
        self._written_as = [type(owner)] if owner else [first._condition_function, replacement]
        documented = (each.__doc__ for each in self._own_code())
        reason = next(filter(None, documented), "An onnxscript rule.").strip().split("\n\n")[0]
        code = getattr(replacement, "__code__", None)
        self.is_foreign = code is None or code.co_filename != file
        super().__init__(
            name,
            " ".join(reason.replace("``", "").split()),
            pattern,
            self._rewrite,
            ["match"],
            code and Source(code.co_filename, code.co_firstlineno),
            bypass=not first.remove_nodes,
        )

    def _definition(self) -> object:
        return definition(self._file, name=self._holder)

    def _own_code(self) -> list[Any]:
        return [each for each in self._written_as if getattr(each, "__name__", "") != "always_true"]

    @cached_property
    def source_text(self) -> str:
        texts = [textwrap.indent(self.pattern.text, "# ")]
        for each in self._own_code():
            with contextlib.suppress(OSError, TypeError):
                texts.append(textwrap.dedent(inspect.getsource(each)))
        return "\n\n".join(texts)

    def _finish(
        self, site: Site, node: Node, state: State
    ) -> tuple[tuple[Check, ...], Patch | None]:
        roots = tuple(str(state.names.get(name)) for name in self._replaced)
        names = {"match": _Match(site, node, list(state.ops.values()), roots)}
        return super()._finish(site, node, state._replace(roots=roots, names=names))

    def _rewrite(self, match: _Match) -> list[Draft] | Draft:
        site, start, matched, roots = match
        if any(node.scope is not start.scope and not node.tensor for node in matched):
            raise Decline("onnxscript does not match across the edge of a subgraph")
        refusals = []
        for form in self.forms:
            window, refusal = Window(site, matched), Refusal()
            if made := _try(form, window, start, refusal):
                break
            refusals.append(refusal)
        else:
            record(max(refusals, key=_progress).check())
        if tuple(map(window.name_of, made.match.outputs)) != roots:
            raise Decline("onnxscript pairs this node with another one")
        if form.as_function:
            raise Decline("it matches, but as_function=True is not supported")
        record(Check(Status.PASSED, lambda: "onnxscript's matcher and the rule's check agree"))
        for domain, version in made.used_opsets:  # a model imports it only once a node uses it
            site.graph.opsets.setdefault(domain, version or 1)
        drafts = window.drafts(made.new_nodes, made.new_outputs)
        return drafts if len(drafts) > 1 else drafts[0]


def _try(rule: RewriteRule, window: Window, node: Node, refusal: Refusal) -> Any:
    model = window.model
    with _ONE_AT_A_TIME:
        if rule.graph_pre_visitor:
            rule.graph_pre_visitor()
        try:
            with refusal.watching():
                tracer: Any = refusal
                return rule.try_rewrite(
                    model, model.graph, window.nodes[node], verbose=0, tracer=tracer
                )
        finally:
            if rule.graph_post_visitor:
                rule.graph_post_visitor()


def _progress(refusal: Refusal) -> tuple[int, int, bool]:
    """Of two orders of the operands, the one that got further has the better reason."""
    match = refusal.match
    return refusal.status, len(match.nodes) + len(match.bindings), "mismatch: exp" in match.reason
