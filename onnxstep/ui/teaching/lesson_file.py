"""Read a lesson's Markdown file. docs/teaching.md describes the format."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from itertools import dropwhile
from pathlib import Path

from engine import BadInput
from engine.pattern import nearest
from onnxstep.samples import SAMPLES
from onnxstep.ui.teaching.front_matter import split_settings
from onnxstep.ui.teaching.lesson import Action, Choice, Lesson, Part, Verb
from onnxstep.ui.teaching.markdown import Block, Line, blocks
from onnxstep.ui.teaching.slips import slips

BUILT_IN = Path(__file__).with_name("lessons")
MAX_LESSON_BYTES = 2**20
MAX_CHOICES = 9  # one for each digit key

_FORMS = {
    Verb.APPLY: ("apply RULE [at NODE]", r"(?P<rules>\w+)(?: +at +(?P<node>.+))?"),
    Verb.RUN: ("run [RULE, ...]", r"(?P<rules>[\w, ]*)"),
    Verb.EXPLAIN: ("explain RULE at NODE", r"(?P<rules>\w+) +at +(?P<node>.+)"),
    Verb.RESTART: ("restart", ""),
    Verb.COMPARE: ("compare", ""),
    Verb.DIFF: ("diff FILE [to STEP]", r"(?P<other>[^/\\]+?)(?: +to +(?P<number>\d+))?"),
    Verb.MEND: ("mend BUDGET", r"(?P<budget>(?:top1=)?[\d.]+)"),
    Verb.PROVE: ("prove EQUATION", r"(?P<equation>.+=>.+)"),
}


def lesson_files(own_folder: Path | None = None) -> dict[str, Path]:
    """By lesson name. A teacher's lessons come first, and hide built-in ones of their name."""
    found: dict[str, Path] = {}
    for folder in filter(None, (own_folder, BUILT_IN)):
        for path in sorted(folder.glob("[!.]*.[mM][dD]"), key=_place_in_folder):
            namesake = found.get(lesson_name(path))
            name = path.stem if namesake and namesake.parent == folder else lesson_name(path)
            if path.stem.upper() != "README":
                found.setdefault(name, path)
    return found


def lesson_name(path: Path) -> str:
    """The file's name without the number that puts it in order."""
    return re.sub(r"^\d+[-_ ](?=.)", "", path.stem)


def read_lesson(path: Path) -> Lesson:
    lines = list(dropwhile(lambda line: not line.text, _lines(path)))
    settings, lines = split_settings(path, lines)
    model = _model(path, settings["model"])
    found = list(blocks(lines))
    title, *sections = _sections(found)
    if not title or title[0].kind != "h1":
        raise BadInput(f'{path.name} needs a title after its settings, such as "# Fusion".')
    if title[1:]:
        advice = 'text belongs in a part, below a heading such as "## First step".'
        raise title[1].lines[0].error(advice)
    if not sections:
        raise BadInput(f'{path.name} has no parts. Start each with a heading: "## First step".')
    parts = tuple(_part(section, model) for section in sections)
    rules, warnings = settings["rules"], tuple(slips(found, _is_step))
    return Lesson(lesson_name(path), title[0].title, rules.text, parts, rules.where, warnings)


def _place_in_folder(path: Path) -> tuple[float, str]:
    number = re.match(r"\d+", path.name)
    return int(number[0]) if number else float("inf"), path.name


def _lines(path: Path) -> list[Line]:
    try:
        if path.stat().st_size > MAX_LESSON_BYTES:
            raise BadInput(f"{path.name} is over {MAX_LESSON_BYTES >> 20} MB.")
        content = path.read_text("utf-8-sig")
    except OSError as error:
        raise BadInput(f"Cannot read {path.name}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise BadInput(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from error
    numbered = enumerate(content.splitlines(), 1)
    return [Line(f"{path.name}, line {number}", text.rstrip()) for number, text in numbered]


def _model(lesson: Path, setting: Line) -> Path:
    name = setting.text
    if name in SAMPLES:
        return SAMPLES[name]
    if not os.path.isfile(lesson.parent / name):
        known = [*SAMPLES, *(each.name for each in lesson.parent.glob("*.onnx*"))]
        problem = f'"{name}" is neither a sample nor a file beside the lesson.'
        raise setting.error(problem + nearest(name, known))
    return lesson.parent / name


def _sections(found: Iterable[Block]) -> list[list[Block]]:
    sections: list[list[Block]] = [[]]
    for block in found:
        if block.kind == "h2":
            sections.append([])
        sections[-1].append(block)
    return sections


def _part(section: list[Block], model: Path) -> Part:
    heading, *body = section
    places = [index for index, block in enumerate(body) if block.kind == "choices"]
    start, end = (places[0], places[-1] + 1) if places else (len(body), len(body))
    before, question, after = body[:start], body[start:end], body[end:]
    choices = _choices(heading.lines[0], question)
    text, explanation = (
        "\n\n".join(b.text for b in side if b.kind != "steps") for side in (before, after)
    )
    setup, reveal = (
        tuple(_action(line) for b in side if b.kind == "steps" for line in b.lines if line.text)
        for side in (before, after)
    )
    return Part(heading.title, model, text, setup, choices, reveal, explanation)


def _choices(heading: Line, question: list[Block]) -> tuple[Choice, ...]:
    """`question` runs from the first list of choices to the last."""
    choices = tuple(choice for block in question for choice in block.choices)
    right = sum(choice.is_right for choice in choices)
    if between := [block for block in question if block.kind != "choices"]:
        if right == 1 and all(block.kind == "prose" for block in between):
            raise between[0].lines[0].error("indent feedback by two spaces, below its choice.")
        raise question[-1].lines[0].error('a part has one question. Start another part with "## ".')
    if choices and right != 1:
        raise heading.error('exactly one choice of this part must be marked right, as "- [x]".')
    if choices and not 2 <= len(choices) <= MAX_CHOICES:
        raise heading.error(f"a question has 2 to {MAX_CHOICES} choices.")
    return choices


def _is_step(text: str) -> bool:
    word, _, rest = text.partition(" ")
    return word in _FORMS and bool(re.fullmatch(_FORMS[Verb(word)][1], rest.strip()))


def _action(line: Line) -> Action:
    word, *rest = line.text.split(maxsplit=1)
    if word not in _FORMS:
        forms = "; ".join(form for form, _ in _FORMS.values())
        raise line.error(f'"{word}" is not a step. The steps are: {forms}.')
    form, pattern = _FORMS[Verb(word)]
    if (found := re.fullmatch(pattern, "".join(rest))) is None:
        raise line.error(f'write this step as "{form}".')
    return Action(Verb(word), **found.groupdict(""), where=line.where)
