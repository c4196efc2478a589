"""Spellings from ONNX and from other languages, which an equation would take for something else."""

from __future__ import annotations

import ast
from collections.abc import Container

from engine.equation.functions import DTYPES
from engine.equation.text import EquationError, Pieces
from engine.pattern import error_at, parse_syntax, standard_ops

_TYPES = {name.upper(): name for name in DTYPES} | {"FLOAT": "float32", "DOUBLE": "float64"}
_WORDS = _TYPES | {"float": "float32", "double": "float64", "true": "True", "false": "False"}


def slip_in(pieces: Pieces) -> EquationError | None:
    """The first such spelling, with what to write instead."""
    trees = []
    try:
        for piece in filter(None, (pieces.pattern, pieces.replacement, pieces.condition)):
            with piece.placing_errors():
                trees.append((piece, parse_syntax(piece.text)))
        matched, *used = (_names_in(tree) for _, tree in trees)
        for piece, tree in trees:
            with piece.placing_errors():
                _check(tree, matched & set().union(*used), piece is pieces.pattern)
    except EquationError as slip:
        return slip
    return None


def _names_in(tree: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(tree) if isinstance(each, ast.Name)}


def _check(tree: ast.AST, variables: Container[str], is_pattern: bool) -> None:
    """`variables` are the names that the rest of the equation uses too, and so really are names."""
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(ast.Name("op"), kind) if kind in standard_ops():
                raise error_at(node, f"write {kind}(...); op.{kind} is for rules in Python")
            case ast.keyword("to", ast.Constant(str(word))) | ast.Attribute(_, word) if (
                word in _TYPES
            ):
                raise error_at(node, f"write {_TYPES[word]} for {word}")
            case ast.keyword(_, ast.Name(word)) if word in _WORDS and word not in variables:
                raise error_at(node.value, f"write {_WORDS[word]} for {word}")
            case ast.Name(word) if word in _WORDS and word not in variables and not is_pattern:
                raise error_at(node, f"write {_WORDS[word]} for {word}")
