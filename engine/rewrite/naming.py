"""New nodes take the names and the metadata of the nodes that they replace."""

from __future__ import annotations

import re

import onnx

from engine.model import Node
from engine.rewrite.patch import Patch


def inherit_names(patch: Patch, anchor: Node) -> None:
    """Call this before the patch is first applied. `anchor` is where its rule matched."""
    nameless = [node for node in patch.added if _has_made_up_name(node)]
    spare = sorted((node for node in patch.removed if not node.tensor), key=lambda n: n.position)
    heirs: dict[Node, Node] = {}
    for node in nameless:  # a Conv that absorbs its neighbours is still that Conv
        if alike := next((old for old in spare if old.kind == node.kind), None):
            heirs[node] = alike
            spare.remove(alike)
    for node in nameless:
        if node not in heirs and (old := _maker_of_same_value(node, spare)):
            heirs[node] = old
            spare.remove(old)
    stem = re.sub(r"__[A-Z][A-Za-z]*$", "", anchor.label)
    for node in nameless:
        old = heirs.get(node)
        node.name = old.label if old else f"{stem}__{node.op_type}"
        node.extras = _description(old or anchor)


def _has_made_up_name(node: Node) -> bool:
    """As against one that was copied out of a function or a branch."""
    return bool(re.fullmatch(rf"{re.escape(node.op_type.lower())}(_\d+)+", node.name))


def _maker_of_same_value(node: Node, others: list[Node]) -> Node | None:
    return next((old for old in others if set(old.outputs) & set(node.outputs)), None)


def _description(node: Node) -> bytes:
    """The doc string and the metadata. An overload and devices belong to the old op alone."""
    if not node.extras:
        return b""
    extras = onnx.NodeProto.FromString(node.extras)
    kept = onnx.NodeProto(
        doc_string=extras.doc_string or None, metadata_props=extras.metadata_props
    )
    return kept.SerializeToString()
