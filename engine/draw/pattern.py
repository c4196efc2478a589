"""A rule's pattern, drawn like the graphs that it matches."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from engine.draw.labels import counted
from engine.draw.picture import Picture, paint
from engine.draw.scene import Arrow, Box, Detail, Form, Role, Scene
from engine.model import COMMUTATIVE
from engine.pattern import Check, Part, Pattern, show, tree

_MOST_OPS = 6  # a pattern with more than this is drawn in one of its forms, not in all


def pattern_picture(
    pattern: Pattern, failed: Part | None = None, checks: Iterable[Check] = ()
) -> Picture:
    """`failed` is the part to mark. An attempt's `checks` tell which alternatives it took."""
    ops = sum(isinstance(part, tree.Op) for part in pattern.parts())
    drawing = _Drawing(failed, {check.part for check in checks}, all_forms=ops <= _MOST_OPS)
    for root in pattern.roots:
        drawing.add(root)
    return paint({"Pattern": drawing.scene})


class _Drawing:
    def __init__(self, failed: Part | None, reached: set[Part | None], all_forms: bool) -> None:
        self.failed, self.reached, self.all_forms = failed, reached, all_forms
        self.scene = Scene()
        self.starts: dict[Part, tuple[str, int]] = {}  # a part's box, and which value of it

    def add(self, part: Part) -> tuple[str, int]:
        if part not in self.starts:
            self.starts[part] = self._draw(part)
            if part is self.failed:
                self.scene.boxes[self.starts[part][0]].role = Role.FAILED
        return self.starts[part]

    def _draw(self, part: Part) -> tuple[str, int]:
        if isinstance(part, tree.Op):
            return self._op(part), 0
        if isinstance(part, tree.Either) and not self.all_forms:
            return self._one_form(part)
        if isinstance(part, tree.Either):
            key = self._new(Box("either", role=Role.CONTEXT, form=Form.NOTE))
            for option in part.options:
                self._join(option, key)
            return key, 0
        if isinstance(part, tree.Wrapper):
            return self._wrapped(part)
        name = part.name if isinstance(part, tree.Wildcard) else str(part)
        box = Box(name or "_", form=Form.TERMINAL)
        shared = isinstance(part, tree.Wildcard) and part.name
        return self._new(box, f"name {name}" if shared else ""), 0

    def _one_form(self, either: tree.Either) -> tuple[str, int]:
        def fit(option: Part) -> tuple[bool, int]:
            parts = set(option.walk())
            return self.failed in parts, len(parts & self.reached)

        key, value = self.add(max(either.options, key=fit))
        others = counted(len(either.options) - 1, "other form")
        self.scene.boxes[key].name = f"or {others}"
        return key, value

    def _op(self, op: tree.Op) -> str:
        box = Box(op.label, role=Role.MATCHED, tooltip=str(op))
        key = self._new(box)
        arrows = [each for each in op.inputs if not _is_constant(each)]
        numbered = len(arrows) > 1 and not op.kinds <= COMMUTATIVE
        for index, part in enumerate(op.inputs):
            if part in arrows:
                self._join(part, key, f"#{index}" if numbered else "")
            else:
                box.details.append(Detail(_spelled(part), self.failed in set(part.walk())))
        if any(detail.marked for detail in box.details):
            box.role = Role.FAILED
        for name, keyword in op.keywords.items():
            box.details.append(Detail(f"{name} = {keyword.name or show(keyword.literal)}"))
        return key

    def _wrapped(self, part: tree.Wrapper) -> tuple[str, int]:
        key, value = self.add(part.inner)
        box = self.scene.boxes[key]
        if isinstance(part, tree.Optional):
            box.name = "optional"
        elif isinstance(part, tree.Star):
            box.name = "one or more"
        elif isinstance(part, tree.Many):
            box.name = f"{part.least} or more, sharing {part.share}"
            box.details += [Detail(f"same {ast.unparse(each)}") for each in part.agree]
        if isinstance(part, tree.Star | tree.Many) and box.form is Form.OP:
            box.form = Form.STACK
        if name := getattr(part, "name", ""):
            box.values.append(f"*{name}" if isinstance(part, tree.Outputs) else name)
            value = len(box.values) - 1
        return key, value

    def _new(self, box: Box, key: str = "") -> str:
        key = key or str(len(self.scene.boxes))
        self.scene.boxes.setdefault(key, box)
        return key

    def _join(self, part: Part, target: str, operand: str = "") -> None:
        source, value = self.add(part)
        self.scene.arrows.append(Arrow(source, target, value, operand))


def _spelled(part: Part) -> str:
    return f"{part.name} = {part.inner}" if isinstance(part, tree.Named) else str(part)


def _is_constant(part: Part) -> bool:
    """Whether `part` is written inside its reader's box, as a weight is."""
    if isinstance(part, tree.Wrapper | tree.Either):
        return all(map(_is_constant, part.children))
    return isinstance(part, tree.Const | tree.Full)
