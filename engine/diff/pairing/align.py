"""Walk through B and pair its values with A's: by structure, then by value, then by a guess.

Each node of B is fed A's own values wherever they are paired, so that no error builds up. A
faulty node's result is like no value of A, and neither is anything after it: those values are
*lost*. The way back is to guess which value of A the first of them was meant to be, and to see
whether the nodes after it pair up again.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from itertools import product

from engine.check import format_of, is_quantizing
from engine.diff.pairing.by_structure import ByStructure
from engine.diff.pairing.by_value import EQUAL, NEAR, ByValue
from engine.diff.pairing.fingerprints import distance, fingerprint
from engine.diff.pairing.interface import Interface
from engine.diff.pairing.pairs import Pairing, are_floats
from engine.diff.pairing.recording import Recording, run_node
from engine.model import Node, Scope

_PATIENCE = 12  # a sound rewrite may have this many lost values in a row
_SUSPECTS = 10
_GUESSES = 6  # for each suspect
_MOST_FAILED_SEARCHES = 3
_RETRAINED_AFTER = 3  # changes of weights alone; from then on they need no search
# Their meaning has changed in ways that one run may not show, so they get a check of their own.
_REDEFINED = frozenset({"Resize", "RoiAlign", "GroupNormalization", "GridSample", "DFT"})


def align(
    interface: Interface,
    recording: Recording,
    unpaired: Collection[str],
    uncut: Collection[str],
    guess: bool,
    progress: Callable[[int, int], object],
) -> Pairing:
    """`unpaired` are values of A, and `uncut` values of B, that are not to be paired."""
    pairing = Pairing(interface.a, interface.b, recording, unpaired)
    pairing.successor.update(dict.fromkeys(interface.a.main.inputs, ""))  # B may lack some
    for ours, theirs in interface.inputs:
        pairing.successor[ours], pairing.source[theirs] = theirs, ours
    _Aligner(pairing, uncut, guess, progress).scope(interface.b.main, interface.outputs)
    return pairing


class _Aligner:
    def __init__(
        self,
        pairing: Pairing,
        uncut: Collection[str],
        guess: bool,
        progress: Callable[[int, int], object],
    ) -> None:
        self.progress = progress
        self.pairing, self.a, self.b, self.uncut = pairing, pairing.a, pairing.b, uncut
        self.structure = ByStructure(pairing)
        self.by_value = ByValue(pairing, self.structure)
        self.lost: dict[str, int] = {}  # how many lost values in a row lead to this one
        self.coarse: set[str] = set()
        self.searches_left = _MOST_FAILED_SEARCHES if guess else 0
        self.is_trying = False
        self.reweighted = 0

    def scope(self, scope: Scope, outputs: list[tuple[str, str]]) -> bool:
        """False if the outputs cannot be paired."""
        pairing = self.pairing
        pairing.expect_outputs(outputs)
        nodes = [node for node in self.b.members(scope) if not node.tensor]
        places = {node: index for index, node in enumerate(nodes)}
        marks: list[list[int]] = []
        while len(marks) < len(nodes):
            marks.append(pairing.mark())
            if not scope.parent:
                self.progress(len(marks), len(nodes))
            self._visit(node := nodes[len(marks) - 1])
            if stuck := self._stuck_at(node):
                self._search(stuck, nodes, places, marks)
            self._settle_outputs_of(nodes[len(marks) - 1])
        settled = [self._settle(ours, theirs, scope) for ours, theirs in outputs]
        return all(settled)

    def _settle(self, ours: str, theirs: str, scope: Scope) -> bool:
        """Pair two outputs, whatever their values."""
        if self.structure.is_settled(ours, theirs):
            return True
        is_shared = scope.parent and self.a.constant(ours) and self.a.readers(ours)
        if is_shared or not self.pairing.may_pair(ours, theirs):
            return False
        self._pair(ours, theirs)
        return True

    def _settle_outputs_of(self, node: Node) -> None:
        """The nodes that read a wrong output are fed A's, so that they still pair up."""
        for name in node.outputs:
            ours = self.pairing.b_outputs.get(name)
            if ours and self.b.readers(name) and name not in self.pairing.source:
                self._settle(ours, name, node.scope)

    def _visit(self, node: Node) -> None:
        outputs = [name for name in node.outputs if name]
        for name in outputs:
            self.lost.pop(name, None)
        may_pair = not any(name in self.uncut for name in outputs)
        self._by_reader(node)
        if may_pair and (self._by_structure(node) or self._through_rounding(node)):
            return
        self._run(node)
        if self.structure.is_rounded_weight(node):
            self.coarse.update(outputs)
            return
        for name in outputs if may_pair else ():
            self._by_value(name, node)
        is_lost = may_pair and any(map(self.lost.get, outputs))
        if is_lost and (self.is_trying or self.reweighted >= _RETRAINED_AFTER):
            self._by_weights(node)

    def _by_structure(self, node: Node) -> bool:
        pairing, structure = self.pairing, self.structure
        for ours in structure.candidates(node):
            if self._keep(ours, node):
                return True
            if structure.in_other_precision(ours, node):
                self._pair_results(ours, node)
                return True
        if node.kind == "Cast" and (source := pairing.source.get(node.inputs[0])):
            old, new = pairing.dtype(node.inputs[0]), pairing.dtype(node.outputs[0])
            if are_floats(old, new) and old != new and node.outputs[0] not in pairing.b_outputs:
                pairing.source[node.outputs[0]] = source
                return True
        return False

    def _through_rounding(self, node: Node) -> bool:
        """A Quantize and Dequantize pair hands on its operand, or what a Relu makes of that."""
        pairing, b = self.pairing, self.b
        first = b.producer(node.inputs[0]) if node.op_type == "DequantizeLinear" else node
        if not (first and first.op_type == "QuantizeLinear"):
            return False
        ours, lasts = pairing.source.get(first.inputs[0]), b.readers(first.outputs[0]).values()
        readers = list(self.a.readers(ours).values()) if ours else []
        is_new = ours and not any(map(is_quantizing, readers))
        if not (ours and is_new and all(each.op_type == "DequantizeLinear" for each in lasts)):
            return False
        if node is not first:
            (name,), kinds = (
                node.outputs,
                {each.kind for each in b.readers(node.outputs[0]).values()},
            )
            is_absorbed = len(readers) == 1 and readers[0].kind in {"Relu", "Clip"} - kinds
            if is_absorbed and pairing.may_lead(readers[0].outputs[0], name):
                self._pair(readers[0].outputs[0], name)
            elif name not in pairing.b_outputs:
                pairing.source[name] = ours
                self.coarse.add(name)
        return True

    def _keep(self, ours: Node, node: Node) -> bool:
        pairing, structure = self.pairing, self.structure
        demands = structure.demands(ours, node) if structure.keeps_type(ours, node) else None
        if demands is None:
            return False
        if not (node.bodies or structure.same_version(node) or self._gives_the_same(ours, node)):
            return False
        mark = pairing.mark()
        for old, new in demands:
            pairing.pair(old, new)
        if not all(self._body(ours.bodies[name], body) for name, body in node.bodies.items()):
            pairing.rewind(mark)
            return False
        pairing.kept[node] = ours
        self._pair_results(ours, node)
        return True

    def _gives_the_same(self, ours: Node, node: Node) -> bool:
        """An op may mean something else in another opset, though it is spelled the same."""
        if node.kind in _REDEFINED:
            return False
        self._run(node)
        for old, new in zip(ours.outputs, node.outputs, strict=False):
            if old and self.a.is_read(old):
                before = fingerprint(self.pairing.recording.value(old, ours.scope))
                after = fingerprint(self.pairing.computed[new])
                if before and not node.op_type.startswith("Random") and distance(before, after) > 0:
                    return False
        return True

    def _body(self, ours: Scope, theirs: Scope) -> bool:
        if (len(ours.inputs), len(ours.outputs)) != (len(theirs.inputs), len(theirs.outputs)):
            return False
        self.pairing.scopes[theirs] = ours
        for old, new in zip(ours.inputs, theirs.inputs, strict=True):
            self.pairing.pair(old, new)
        return self.scope(theirs, list(zip(ours.outputs, theirs.outputs, strict=True)))

    def _pair_results(self, ours: Node, node: Node) -> None:
        for old, new in zip(ours.outputs, node.outputs, strict=False):
            if old:
                self._pair(old, new)

    def _pair(self, ours: str, theirs: str) -> None:
        self.pairing.pair(ours, theirs)
        self.lost.pop(theirs, None)
        self.pairing.computed.pop(theirs, None)

    def _run(self, node: Node) -> None:
        pairing, scope = self.pairing, self.pairing.scopes[node.scope]
        reads = [name for name in self.b.reads(node) if not self.b.constant(name)]
        operands = {name: pairing.value(name, scope) for name in reads}
        results = run_node(self.b, node, operands, pairing.recording.labels(scope))
        pairing.computed.update(results)
        for name, value in results.items():
            if (dtype := getattr(next(iter(value.values()), None), "dtype", None)) is not None:
                pairing.dtypes[name] = dtype
        inherited = any(name in self.coarse and not pairing.is_cut(name) for name in reads)
        dtypes = map(pairing.dtype, (*node.inputs, *node.outputs))
        if inherited or is_quantizing(node) or any(map(format_of, dtypes)):
            self.coarse.update(results)

    def _by_value(self, name: str, node: Node) -> None:
        pairing, scope = self.pairing, self.pairing.scopes[node.scope]
        found = fingerprint(pairing.computed.get(name, {}))
        if name in pairing.source:
            return
        if found:
            ours = self.by_value.best(name, node, found, NEAR if name in self.coarse else EQUAL)
        else:  # there are no numbers to go by
            ours = name if pairing.may_lead(name, name) else None
        if ours and not pairing.may_lead(ours, name):
            pairing.source[name] = ours
        elif ours:
            producer = self.a.producer(ours)
            if not (producer and not node.bodies and self._keep(producer, node)):
                self._pair(ours, name)
        elif found and found.is_float and pairing.recording.catalogue(scope).has_reordered(found):
            return
        else:
            before = max((self.lost.get(each, 0) for each in self.b.reads(node)), default=0)
            counts = not found or found.is_float or found.is_distinctive
            self.lost[name] = before + counts

    def _by_reader(self, node: Node) -> None:
        """A result that quantisation has ruined is near nothing, but is still read as it was."""
        ruined = [name for name in node.inputs if name in self.coarse and self.lost.get(name)]
        if len(ruined) == 1 and ruined[0] not in self.uncut:
            ours = self.by_value.read_alike(ruined[0], node)
            if ours:
                self._pair(ours, ruined[0])

    def _by_weights(self, node: Node) -> None:
        if ours := self._reweighted(node):
            self._pair_results(ours, node)
            self.pairing.guessed[node.outputs[0]] = ours.outputs[0]

    def _reweighted(self, node: Node) -> Node | None:
        alike = (
            n for n in self.structure.candidates(node) if self.structure.with_other_weights(n, node)
        )
        return next(alike, None)

    def _stuck_at(self, node: Node) -> list[str]:
        """The lost values that call for a search."""
        if self.is_trying or not self.searches_left:
            return []
        if node.bodies and (captured := [n for n in self.b.reads(node) if self.lost.get(n)]):
            return captured
        limits = ((n, 0 if n in self.pairing.b_outputs else _PATIENCE) for n in node.outputs)
        return [name for name, limit in limits if self.lost.get(name, 0) > limit]

    def _search(
        self, stuck: list[str], nodes: list[Node], places: dict[Node, int], marks: list[list[int]]
    ) -> None:
        """Make the best guess, and take the walk, which has a mark for each node, back there."""
        pairing, end, bonus = self.pairing, len(marks), 2 * len(marks)
        lost = self._lost_before(stuck, places)
        suspects = [(name, node) for name, node in lost if name not in pairing.b_outputs]
        suspects = [(name, node) for name, node in suspects[:_SUSPECTS] if places[node] < end - 1]
        # B's own intermediate values stay lost under the right guess too, but only a few in a row.
        leeway = _PATIENCE // 2 if min(self.lost[name] for name in stuck) > _PATIENCE else 0
        best: tuple[int, str, str, Node] | None = None
        for same_shape, (name, node) in product((True, False), suspects):
            start = places[node]
            for ours in self._guesses(name, node, marks[start], same_shape):
                score = self._try(ours, name, nodes[start:end], marks[start])
                is_found = all(self.lost.get(each, 0) <= leeway for each in stuck)
                if score and (best is None or score + is_found * bonus > best[0]):
                    best = (score + is_found * bonus, ours, name, node)
            self._walk_again(nodes, marks, start)
            if best and best[0] > bonus:
                break
        if best is None:
            self.searches_left -= len(lost) > _PATIENCE
            for name, _ in lost:
                self.lost.pop(name, None)
            return
        _, ours, name, node = best
        pairing.rewind(marks[places[node]])
        self.reweighted += bool(self._reweighted(node))
        self._guess(ours, name, node)
        del marks[places[node] + 1 :]

    def _lost_before(self, stuck: list[str], places: dict[Node, int]) -> list[tuple[str, Node]]:
        found, waiting = {}, list(stuck)
        while waiting:
            node = self.b.producer(name := waiting.pop())
            if node in places and node and self.lost.get(name) and name not in found:
                found[name] = node
                waiting += self.b.reads(node)
        return sorted(found.items(), key=lambda each: places[each[1]])

    def _guesses(self, name: str, node: Node, mark: list[int], same_shape: bool) -> list[str]:
        """Values of another shape are for a node that does not run, or that has no others."""
        pairing = self.pairing
        pairing.rewind(mark)
        prints = pairing.recording.catalogue(pairing.scopes[node.scope]).prints
        found = fingerprint(pairing.computed.get(name, {}))
        ahead = [each for each in self.by_value.ahead_of(node) if pairing.may_lead(each, name)]
        alike = [n for n in ahead if found and n in prints and prints[n].layout == found.layout]
        return (alike if same_shape else [] if alike else ahead)[:_GUESSES]

    def _guess(self, ours: str, name: str, node: Node) -> None:
        self._pair(ours, name)
        self.pairing.guessed[name] = ours
        if len(node.outputs) > 1:
            self._run(node)
            for other in filter(None, node.outputs):
                self._by_value(other, node)

    def _try(self, ours: str, name: str, nodes: list[Node], mark: list[int]) -> int:
        """How many of the nodes that follow from `name` pair up, if it stands for `ours`.

        One that is unchanged counts twice.
        """
        self.pairing.rewind(mark)
        self._guess(ours, name, nodes[0])
        following, score, self.is_trying = {name}, 0, True
        for node in nodes[1:]:
            self._visit(node)
            if not following.isdisjoint(self.b.reads(node)):
                following.update(node.outputs)
                score += any(map(self.pairing.is_cut, node.outputs)) + (node in self.pairing.kept)
        self.is_trying = False
        return score

    def _walk_again(self, nodes: list[Node], marks: list[list[int]], start: int) -> None:
        self.pairing.rewind(marks[start])
        searches, self.searches_left = self.searches_left, 0
        for index in range(start, len(marks)):
            marks[index] = self.pairing.mark()
            self._visit(nodes[index])
            if index < len(marks) - 1:
                self._settle_outputs_of(nodes[index])
        self.searches_left = searches
