"""Read a lesson's Markdown file. docs/teaching.md describes the format."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import dropwhile
from pathlib import Path
from typing import NamedTuple

from engine import BadInput
from engine.pattern import nearest
from sample_models import SAMPLES
from ui.teaching.lesson import Action, Choice, Lesson, Part, Verb

BUILT_IN = Path(__file__).with_name("lessons")
MAX_LESSON_BYTES = 2**20
MAX_CHOICES = 9  # one for each digit key

_SETTINGS = ("model", "rules")
_CHOICE = re.compile(r"[-*+] +\[([ xX])\] +(.+)")
_FENCE = re.compile(r"\s*(`{3,}|~{3,})\s*([^`]*)")
_FORMS = {
    Verb.APPLY: ("apply RULE [at NODE]", r"(?P<rules>\w+)(?: +at +(?P<node>.+))?"),
    Verb.RUN: ("run [RULE, ...]", r"(?P<rules>[\w, ]*)"),
    Verb.EXPLAIN: ("explain RULE at NODE", r"(?P<rules>\w+) +at +(?P<node>.+)"),
    Verb.RESTART: ("restart", ""),
    Verb.COMPARE: ("compare", ""),
}


class _Line(NamedTuple):
    where: str
    text: str
    fence: str | None = None  # the language of the fenced block that this line belongs to

    def error(self, problem: str) -> BadInput:
        return BadInput(f"{self.where}: {problem}")


def lesson_files(own_folder: Path | None = None) -> dict[str, Path]:
    """By lesson name. A teacher's lessons come first, and hide built-in ones of their name."""
    found: dict[str, Path] = {}
    for folder in filter(None, (own_folder, BUILT_IN)):
        for path in sorted(folder.glob("[!.]*.[mM][dD]"), key=_place_in_folder):
            if path.stem.upper() != "README":
                found.setdefault(lesson_name(path), path)
    return found


def lesson_name(path: Path) -> str:
    """The file's name without the number that puts it in order."""
    return re.sub(r"^\d+[-_ ](?=.)", "", path.stem)


def read_lesson(path: Path) -> Lesson:
    lines = list(dropwhile(lambda line: not line.text, _lines(path)))
    settings, lines = _settings(path, lines)
    model = _model(path, settings["model"])
    title, *sections = _sections(lines)
    filled = [line for line in title if line.text]
    if not filled or not filled[0].text.startswith("# "):
        raise BadInput(f'{path.name} needs a title after its settings, such as "# Fusion".')
    if filled[1:]:
        raise filled[1].error('text belongs in a part, below a heading such as "## First step".')
    if not sections:
        raise BadInput(f'{path.name} has no parts. Start each with a heading: "## First step".')
    parts = tuple(_part(section, model) for section in sections)
    rules = re.sub(r"""[]["']""", "", settings["rules"].text)
    name, where = lesson_name(path), settings["rules"].where
    return Lesson(name, filled[0].text[2:].strip(), rules, parts, where)


def _place_in_folder(path: Path) -> tuple[float, str]:
    number = re.match(r"\d+", path.name)
    return int(number[0]) if number else float("inf"), path.name


def _lines(path: Path) -> Iterator[_Line]:
    try:
        if path.stat().st_size > MAX_LESSON_BYTES:
            raise BadInput(f"{path.name} is over {MAX_LESSON_BYTES >> 20} MB.")
        content = path.read_text("utf-8-sig")
    except OSError as error:
        raise BadInput(f"Cannot read {path.name}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise BadInput(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from error
    opening, marker = None, ""
    for number, text in enumerate(content.splitlines(), 1):
        line = _Line(f"{path.name}, line {number}", text.rstrip())
        if "![" in text:
            raise line.error("a lesson cannot hold images; the stepper draws its pictures.")
        if opening:
            yield line._replace(fence=opening.fence)
            opening = None if text.strip().startswith(marker) else opening
        elif fence := _FENCE.fullmatch(line.text):
            opening, marker = line._replace(fence=fence[2].lower()), fence[1]
            yield opening
        else:
            yield line
    if opening:
        raise opening.error(f"this block is never closed with {marker}.")


def _settings(path: Path, lines: list[_Line]) -> tuple[dict[str, _Line], list[_Line]]:
    """The values between the two `---` lines, and the lines after them."""
    dashes = [index for index, line in enumerate(lines) if line.text == "---"]
    if len(dashes) < 2 or dashes[0] != 0:
        raise BadInput(f'{path.name} must start with "model:" and "rules:" between two --- lines.')
    settings: dict[str, _Line] = {}
    for line in filter(lambda line: line.text, lines[1 : dashes[1]]):
        if line.text.lstrip().startswith("- ") and (rules := settings.get("rules")):
            settings["rules"] = rules._replace(text=f"{rules.text},{line.text.lstrip(' -')}")
            continue
        name, _, value = (each.strip() for each in line.text.partition(":"))
        if name not in _SETTINGS:
            raise line.error(f'the settings are "model: ..." and "rules: ...", not "{name}".')
        settings[name] = line._replace(text=value.strip("\"'"))
    for name in _SETTINGS:
        if name not in settings or not settings[name].text:
            raise BadInput(f'{path.name} has no "{name}: ..." among its settings.')
    return settings, lines[dashes[1] + 1 :]


def _model(lesson: Path, setting: _Line) -> Path:
    name = setting.text
    if name in SAMPLES:
        return SAMPLES[name]
    if not os.path.isfile(lesson.parent / name):
        known = [*SAMPLES, *(each.name for each in lesson.parent.glob("*.onnx*"))]
        problem = f'"{name}" is neither a sample nor a file beside the lesson.'
        raise setting.error(problem + nearest(name, known))
    return lesson.parent / name


def _sections(lines: list[_Line]) -> list[list[_Line]]:
    sections: list[list[_Line]] = [[]]
    for line in lines:
        if line.fence is None and line.text.startswith("## "):
            sections.append([])
        sections[-1].append(line)
    return sections


def _part(section: list[_Line], model: Path) -> Part:
    heading, *lines = section
    choices: list[Choice] = []
    prose: tuple[list[str], list[str]] = ([], [])  # before the choices, and after them
    actions: tuple[list[Action], list[Action]] = ([], [])
    for line in lines:
        after = bool(choices)
        in_choices = after and not (actions[1] or any(prose[1]))
        if line.fence == "steps":
            if line.text and not _FENCE.fullmatch(line.text):
                actions[after].append(_action(line))
        elif line.fence is None and (choice := _CHOICE.fullmatch(line.text)):
            if after and not in_choices:
                raise line.error('a part has one question. Start another part with "## ".')
            choices.append(Choice(choice[2], is_right=choice[1] != " "))
        elif in_choices and line.fence is None and line.text[:1].isspace():
            feedback = f"{choices[-1].feedback} {line.text.strip()}".strip()
            choices[-1] = replace(choices[-1], feedback=feedback)
        else:
            prose[after].append(line.text)
    if choices and sum(choice.is_right for choice in choices) != 1:
        raise heading.error('exactly one choice of this part must be marked right, as "- [x]".')
    if choices and not 2 <= len(choices) <= MAX_CHOICES:
        raise heading.error(f"a question has 2 to {MAX_CHOICES} choices.")
    text, explanation = ("\n".join(each).strip() for each in prose)
    setup, reveal = map(tuple, actions)
    return Part(heading.text[3:].strip(), model, text, setup, tuple(choices), reveal, explanation)


def _action(line: _Line) -> Action:
    word, *rest = line.text.split(maxsplit=1)
    if word not in _FORMS:
        forms = "; ".join(form for form, _ in _FORMS.values())
        raise line.error(f'"{word}" is not a step. The steps are: {forms}.')
    form, pattern = _FORMS[Verb(word)]
    if (found := re.fullmatch(pattern, "".join(rest))) is None:
        raise line.error(f'write this step as "{form}".')
    return Action(Verb(word), **found.groupdict(""), where=line.where)
