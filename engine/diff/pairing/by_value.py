"""Pairing by value: which value of A does a value of B, computed from A's own, stand for?"""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterable
from itertools import islice

from engine.check import is_quantizing
from engine.diff.pairing.by_structure import ByStructure
from engine.diff.pairing.fingerprints import Fingerprint, distance, fingerprint
from engine.diff.pairing.pairs import Pairing
from engine.model import Graph, Node, Tensor, cone

EQUAL = 1e-4
NEAR = 0.45  # for what was computed in 16 bits or fewer; unrelated values are 0.55 apart
_PLAINLY_NEAR = 0.1  # beyond this, the structure must agree as well
_AS_GOOD = 2  # candidates within this many times the least distance are told apart by structure
_ROUNDING = 2e-6
_MOST_CANDIDATES = 8
_MOST_FOLLOWED = 64


class ByValue:
    def __init__(self, pairing: Pairing, structure: ByStructure) -> None:
        self.pairing, self.structure, self.a, self.b = pairing, structure, pairing.a, pairing.b

    def best(self, theirs: str, node: Node, found: Fingerprint, within: float) -> str | None:
        """It may be a value that has its successor already."""
        pairing = self.pairing
        catalogue = pairing.recording.catalogue(pairing.scopes[node.scope])
        if not found.is_distinctive:
            within = min(within, EQUAL)
        near = catalogue.near(found, within if found.is_float else 0)
        if within > EQUAL:  # on the scale of a sparse, large value, every small one is near
            near = [each for each in near if distance(found, catalogue.prints[each[1]]) <= within]
            near = [each for each in near if not self._lacks_a_weight(each[1], theirs)]
        if not near:
            return None
        least = min(far for far, _ in near)
        near = [(far, name) for far, name in near if far <= _AS_GOOD * least + _ROUNDING]
        free = {name: far for far, name in near if pairing.may_lead(name, theirs)}
        if not free:
            return min(near)[1] if found.is_distinctive and least <= EQUAL else None
        if len(free) == 1 and found.is_distinctive and within <= EQUAL:
            return next(iter(free))
        names = [name for name in self.ahead_of(node) if name in free]
        origins = self._origins(node)
        if least > _PLAINLY_NEAR:
            names = [n for n in names if self._shared_readers(n, theirs) or n in pairing.outputs]
        elif found.is_distinctive:
            names = names or list(free)
        else:
            names = [name for name in names if self._is_made_alike(name, node, origins)]

        def fit(ours: str) -> tuple[object, ...]:
            """Of equal values in a row, such as a Clip's input and output, the last one wins,
            unless the one before it has other readers too."""
            producer = self.a.producer(ours)
            assert producer
            same_origins = self._our_origins(producer) == origins
            far = round(free[ours] / (least + _ROUNDING), 1) if least > _ROUNDING else 0
            is_whole = self._leaves_no_reader_behind(producer, free)
            return (
                is_whole,
                same_origins,
                self._shared_readers(ours, theirs),
                -far,
                producer.position,
            )

        return max(names[:_MOST_CANDIDATES], key=fit, default=None)

    def _lacks_a_weight(self, ours: str, theirs: str) -> bool:
        """Whether B has yet to apply a weight that is in `ours`: a small bias leaves it near."""

        def weights(graph: Graph, nodes: Iterable[Node]) -> set[Tensor | None]:
            return {graph.constant(name) for node in nodes for name in node.inputs} - {None}

        made = cone(
            self.a, filter(None, [self.a.producer(ours)]), self.pairing.successor.__contains__
        )
        used = cone(
            self.b, filter(None, [self.b.producer(theirs)]), self.pairing.source.__contains__
        )
        applied = weights(self.a, made.nodes) - weights(self.b, used.nodes)
        applied -= weights(self.a, self.a.readers(ours).values())
        readers = (node for node in self.b.readers(theirs).values() if not is_quantizing(node))
        return bool(applied & weights(self.b, readers))

    def _leaves_no_reader_behind(self, producer: Node, equals: Collection[str]) -> bool:
        nodes = cone(self.a, [producer], self.pairing.successor.__contains__).nodes
        inner = (name for node in nodes[:-1] for name in node.outputs if name in equals)
        return all(reader in nodes for name in inner for reader in self.a.readers(name).values())

    def read_alike(self, theirs: str, reader: Node) -> str | None:
        """The value, one op after the same origins, that A's `reader` reads in its place."""
        pairing, maker = self.pairing, self.b.producer(theirs)
        found = fingerprint(pairing.computed.get(theirs, {}))
        if not (maker and found and found.is_float) or reader.kind in ("Shape", "Size"):
            return None
        if maker.kind == "DequantizeLinear" and reader.kind != "Add":
            return None  # its range may be cut down to what a Relu or a Softmax lets through
        prints = pairing.recording.catalogue(pairing.scopes[maker.scope]).prints
        origins = self._origins(maker)

        def fits(ours: str) -> bool:
            producer, readers = self.a.producer(ours), self.a.readers(ours).values()
            assert producer
            return (
                ours in prints
                and prints[ours].layout == found.layout
                and pairing.may_lead(ours, theirs)
                and all(n in pairing.successor or self.a.constant(n) for n in producer.inputs if n)
                and any(self.structure.but_for(each, reader, (ours, theirs)) for each in readers)
                and self._our_origins(producer) == origins
            )

        names = filter(fits, self.ahead_of(maker))
        return min(names, key=lambda n: (n != theirs, distance(found, prints[n])), default=None)

    def ahead_of(self, node: Node) -> list[str]:
        """A's unpaired values that follow from what `node` is computed from, the nearest first."""
        pairing, a = self.pairing, self.a
        inputs = cone(self.b, [node], pairing.source.__contains__).inputs
        starts = [pairing.source[name] for name in inputs if name in pairing.source]
        waiting, found = deque(sorted(starts, key=self._depth, reverse=True)), dict[str, None]()
        while waiting and len(found) < _MOST_FOLLOWED:
            for reader in islice(a.readers(waiting.popleft()).values(), _MOST_FOLLOWED):
                lifted = a.lift(reader, pairing.scopes[node.scope])
                for name in lifted.outputs if lifted else ():
                    if name and name not in found and name not in pairing.successor:
                        found[name] = None
                        waiting.append(name)
        return list(found)

    def _depth(self, ours: str) -> tuple[int, ...]:
        producer = self.a.producer(ours)
        return self.a.order(producer) if producer else ()

    def _origins(self, node: Node) -> set[str]:
        source = self.pairing.source
        inputs = cone(self.b, [node], source.__contains__).inputs
        return {self.structure.leader(source[name]) for name in inputs if name in source}

    def _our_origins(self, producer: Node) -> set[str]:
        successor, constant = self.pairing.successor, self.pairing.constant
        inputs = cone(self.a, [producer], successor.__contains__).inputs
        return {self.structure.leader(n) for n in inputs if not constant(successor.get(n, ""))}

    def _is_made_alike(self, ours: str, node: Node, origins: set[str]) -> bool:
        producer = self.a.producer(ours)
        assert producer
        return producer.op_type == node.op_type and self._our_origins(producer) == origins

    def _shared_readers(self, ours: str, theirs: str) -> int:
        """How alike the two are read: by the same op, and better yet with the same weights."""
        old = {(n.op_type, *map(self.a.constant, n.inputs)) for n in self.a.readers(ours).values()}
        new = {
            (n.op_type, *map(self.b.constant, n.inputs)) for n in self.b.readers(theirs).values()
        }
        return len(old & new) + len({each[0] for each in old} & {each[0] for each in new})
