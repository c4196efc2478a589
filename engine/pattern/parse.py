"""Pattern text to a tree. The text is parsed with `ast` and never executed."""

from __future__ import annotations

import ast
import textwrap
from functools import cache
from typing import Any

import onnx

from engine import limits
from engine.model import OP_CLASSES
from engine.pattern import tree
from engine.pattern.schemas import check_against_schemas
from engine.pattern.syntax import PatternError, error_at, nearest, parse_syntax
from engine.pattern.tree import Part, Pattern


def parse_pattern(text: str) -> Pattern:
    text = textwrap.dedent(text).strip()
    return Pattern(text, _Parser().roots(parse_syntax(text).body))


@cache
def standard_ops() -> frozenset[str]:
    return frozenset(each.name for each in onnx.defs.get_all_schemas() if not each.domain)


class _Parser:
    def __init__(self) -> None:
        self.defined: dict[str, Part] = {}
        self.roles: dict[str, str] = {}
        self.used: set[Part] = set()

    def roots(self, statements: list[ast.stmt]) -> tuple[Part, ...]:
        if not statements:
            raise PatternError("the pattern is empty")
        made = [(part, each) for each in statements for part in self.statement(each)]
        roots = [(part, each) for part, each in made if part not in self.used or _is_name(each)]
        if len({part for part, _ in roots}) < len(roots):
            raise error_at(roots[-1][1], f"{roots[-1][0]} is a result already")
        for part, statement in roots:
            if not _is_op(part):
                raise error_at(statement, f"{part} must be an op, such as Relu(x)")
            if isinstance(part, tree.Many) and len(roots) > 1:
                raise error_at(statement, "many(...) must be the pattern's only result")
        _check_connected(roots)
        pattern = Pattern("", tuple(part for part, _ in roots))
        _find_lists(pattern)
        return pattern.roots

    def statement(self, statement: ast.stmt) -> list[Part]:
        match statement:
            case ast.Expr(value) if _calls(value, "many"):
                return [self.many("", value)]
            case ast.Expr(ast.Name(name)) if name in self.defined:
                return [self.defined[name]]  # a result, although another statement reads it
            case ast.Expr(value):
                return [self.part(value)]
            case ast.Assign([ast.Name(name)], value) if _calls(value, "many"):
                return [self.define(statement, name, self.many(name, value))]
            case ast.Assign([ast.Name(name)], value):
                return [self.define(statement, name, tree.Named(self.part(value), name, text=name))]
            case ast.Assign([ast.Tuple(targets) | ast.List(targets)], value):
                return self.outputs(statement, targets, self.part(value))
        raise error_at(statement, "expected an op or an assignment, such as y = Relu(x)")

    def outputs(self, statement: ast.stmt, targets: list[ast.expr], op: Part) -> list[Part]:
        if not isinstance(op, tree.Op) or not targets:
            raise error_at(statement, "only an op can have several outputs")
        if isinstance(first := targets[0], ast.Starred) and len(targets) == 1:
            name = self.name(first.value)
            return [self.define(statement, name, tree.Outputs(op, name, text=name))]
        names = [(index, self.name(each)) for index, each in enumerate(targets)]
        if not any(name for _, name in names):
            raise error_at(statement, "name at least one output")
        return [self.define(statement, n, tree.Named(op, n, i, text=n)) for i, n in names if n]

    def define(self, where: ast.AST, name: str, part: Part) -> Part:
        if name in self.roles:
            raise error_at(where, f"{name} is already used above")
        if part.depth > (most := 3 * limits.MAX_PATTERN_DEPTH):  # a name and a choice add a level
            raise error_at(where, f"written out, this is nested more than {most} deep")
        self.roles[name] = "a value"
        self.defined[name] = part
        return part

    def name(self, node: ast.expr, role: str = "") -> str:
        if not isinstance(node, ast.Name):
            raise error_at(node, "expected a name")
        if node.id == "_":
            return ""
        if role and self.roles.setdefault(node.id, role) != role:
            problem = f"{node.id} is {self.roles[node.id]}, so it cannot be {role} too"
            for word, its_role in (("const", "a constant"), ("full", "a number")):
                if {role, self.roles[node.id]} == {"a value", its_role}:
                    problem += f"; write {word}({node.id}) in both places"
            raise error_at(node, problem)
        return node.id

    def part(self, node: ast.expr, starred: bool = False) -> Part:
        text = ast.unparse(node)
        match node:
            case ast.Name(name) if name in self.defined:
                part = self.defined[name]
                if isinstance(part, tree.Many) or (isinstance(part, tree.Outputs) and not starred):
                    raise error_at(node, f"{name} is a list of values")
                self.used.add(part)
                return part
            case ast.Name():
                return tree.Wildcard(self.name(node, "a value"), text=text)
            case ast.BinOp(left, ast.BitOr(), right):
                sides = (self.part(left), self.part(right))
                options = [
                    o for s in sides for o in (s.options if isinstance(s, tree.Either) else [s])
                ]
                return tree.Either(tuple(options), text=text)
            case ast.Call(ast.Name(word), args, keywords) if word in _MODIFIERS:
                if len(args) != 1 or keywords:
                    raise error_at(node, f"{word}(...) takes one argument")
                return self.modifier(word, args[0], text)
            case ast.Call() if _calls(node, "many"):
                raise error_at(node, "many(...) must stand alone, as in y = many(...)")
            case ast.Call():
                return self.op(node, text)
            case ast.Constant(int() | float()) | ast.UnaryOp():
                raise error_at(node, f"write full({text}) for a tensor filled with {text}")
        raise error_at(node, "expected a name or an op, such as Add(a, b)")

    def modifier(self, word: str, argument: ast.expr, text: str) -> Part:
        if word == "const":
            if isinstance(argument, ast.Constant | ast.UnaryOp):
                problem = f"const takes a name; write full({ast.unparse(argument)}) for that number"
                raise error_at(argument, problem)
            return tree.Const(self.name(argument, "a constant"), text=text)
        if word == "opt":
            return tree.Optional(self.part(argument), text=text)
        if word == "one_of":
            if not isinstance(op := self.part(argument), tree.Op):
                raise error_at(argument, "one_of(...) takes an op, such as Split(x)")
            op.any_output = True
            return op
        if word == "full" and isinstance(argument, ast.Name):
            return tree.Full(self.name(argument, "a number"), None, text=text)
        number = _literal(argument)
        if not isinstance(number, int | float) or abs(number) > 2**1023:
            raise error_at(argument, f"{word}(...) takes a number")
        return tree.Full("", number, word == "full", text=text)

    def op(self, call: ast.Call, text: str) -> tree.Op:
        label = ast.unparse(call.func)
        kinds = _kinds(call.func, label)
        inputs = [
            tree.Star(self.part(each.value, starred=True), text=ast.unparse(each))
            if isinstance(each, ast.Starred)
            else self.part(each)
            for each in call.args
        ]
        if any(isinstance(each, tree.Star) for each in inputs[:-1]):
            raise error_at(call, "a starred input must come last")
        keywords = {}
        for keyword in call.keywords:
            if keyword.arg is None:
                raise error_at(keyword, "** is not part of a pattern")
            if isinstance(keyword.value, ast.Name):
                keywords[keyword.arg] = tree.Keyword(self.name(keyword.value, "a setting"))
            else:
                keywords[keyword.arg] = tree.Keyword(literal=_literal(keyword.value))
        op = tree.Op(label, kinds, tuple(inputs), keywords, text=text)
        check_against_schemas(op, call)
        return op

    def many(self, name: str, call: Any) -> tree.Many:
        options = {keyword.arg: keyword.value for keyword in call.keywords}
        if len(call.args) != 1 or "share" not in options or options.keys() - _MANY_OPTIONS:
            raise error_at(call, "write many(Op(x, ...), share=x, least=2, agree=[...])")
        branch, share = self.part(call.args[0]), self.name(options["share"])
        if not _is_op(branch) or any(tree.ANYTHING in op.kinds for op in tree.top_ops(branch)):
            raise error_at(call.args[0], "the branch of many(...) must be an op")
        if self.roles.get(share) != "a value" or share not in tree.names_in(branch):
            raise error_at(options["share"], "share must name a value of the branch")
        least = _literal(options["least"]) if "least" in options else 2
        agree = options.get("agree", ast.List([]))
        if not isinstance(least, int) or least < 1 or not isinstance(agree, ast.List):
            raise error_at(call, "least must be a positive number, and agree a list")
        many = tree.Many(branch, name, share, least, tuple(agree.elts), text=name or "many(...)")
        for each in ast.walk(agree):
            if isinstance(each, ast.Name) and each.id not in many.names:
                raise error_at(each, f"the branch has no {each.id}.{nearest(each.id, many.names)}")
        return many


_MODIFIERS = ("const", "opt", "full", "about", "one_of")
_MANY_OPTIONS = {"share", "least", "agree"}


def _calls(node: ast.expr, word: str) -> bool:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == word


def _is_name(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Name)


def _is_op(part: Part) -> bool:
    return not isinstance(part, tree.Optional) and all(isinstance(e, tree.Op) for e in part.ends)


def _literal(node: ast.expr) -> Any:
    try:
        value = ast.literal_eval(node)
    except (ValueError, TypeError, OverflowError) as error:
        raise error_at(node, "expected a name, a number, a string or a list of them") from error
    return tuple(value) if isinstance(value, list) else value


def _kinds(function: ast.expr, label: str) -> frozenset[str]:
    match function:
        case ast.BinOp(left, ast.BitOr(), right):
            return _kinds(left, ast.unparse(left)) | _kinds(right, ast.unparse(right))
        case ast.Name("anything"):
            return frozenset([tree.ANYTHING])
        case ast.Name(name) if name in OP_CLASSES:
            return OP_CLASSES[name]
        case ast.Name(name) if name in standard_ops():
            return frozenset([name])
        case ast.Attribute() if all(word.isidentifier() for word in label.split(".")):
            return frozenset([label])  # of another domain, such as com.microsoft.Gelu
    hint = nearest(label, [*standard_ops(), *OP_CLASSES, *_MODIFIERS, "many"])
    raise error_at(function, f"there is no op {label}.{hint}")


def _check_connected(roots: list[tuple[Part, ast.stmt]]) -> None:
    """Further results are searched for from the values that are already matched."""
    seen: set[object] = set()
    for part, statement in roots:
        values = (p for p in part.walk() if isinstance(p, tree.Wildcard | tree.Named) and p.name)
        links = {*tree.top_ops(part), *(each.name for each in values)}
        if seen and not seen & links:
            raise error_at(statement, f"{part} shares no value with the lines above it")
        seen |= links


def _find_lists(pattern: Pattern) -> None:
    parts = pattern.parts()
    for star in parts:
        if isinstance(star, tree.Star):
            inside = set(star.walk())
            outside = {
                name for part in parts if part not in inside for name in tree.own_names(part)
            }
            star.lists = tuple(name for name in tree.names_in(star) if name not in outside)
