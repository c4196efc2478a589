"""Cut text into equations, and each into its pieces, without losing anything's position."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from engine.pattern import PatternError

MAX_TEXT_CHARS = 100_000
MAX_EQUATIONS = 200

_STRING = r""""[^"\n]*"|'[^'\n]*'"""
_TOKEN = re.compile(rf"{_STRING}|=>|[()\[\]{{}}]|\w+")
_COMMENT = re.compile(rf"{_STRING}|(#.*)")
_NAME = re.compile(r"\s*([^\s:()\[\]=]+(?: [^\s:()\[\]=]+)*) *:")
_GOES_ON = re.compile(r"\s*(=>|\||(if|and|or|else)\b)")
_UNFINISHED = re.compile(r"([;:,|]|=>|\b(if|and|or|else))\s*$")
_ASSIGNMENT = re.compile(r"(?:[^:()=]+:|;)?[\w\s,*\[\]]+=(?![=>])")


class EquationError(PatternError):
    """`code` is the line with the mistake."""

    def __init__(self, problem: str, line: int = 1, column: int = 1, code: str = "") -> None:
        super().__init__(problem, line, column)
        self.code = code

    @property
    def pointer(self) -> str:
        """The line, or 80 characters of it, with a caret under the mistake."""
        start = max(0, self.column - 61)
        return f"{self.code[start : start + 80]}\n{' ' * (self.column - 1 - start)}^"


@dataclass(frozen=True)
class Piece:
    """A stretch of `whole`. In `text`, comments and line ends have become spaces."""

    whole: str
    start: int
    text: str

    @property
    def line(self) -> int:
        return self.whole.count("\n", 0, self.start) + 1

    @property
    def as_typed(self) -> str:
        return self.whole[self.start : self.start + len(self.text)]

    def cut(self, start: int, end: int | None = None) -> Piece:
        text = self.text[start:end]
        return Piece(self.whole, self.start + start + len(text) - len(text.lstrip()), text.strip())

    def error(self, problem: str, offset: int = 0) -> EquationError:
        before = self.whole[: self.start + offset].split("\n")
        code = self.whole.split("\n")[len(before) - 1]
        return EquationError(problem, len(before), len(before[-1]) + 1, code)

    @contextmanager
    def placing_errors(self) -> Iterator[None]:
        """Move mistakes that are found in `text` to their place in `whole`."""
        try:
            yield
        except PatternError as error:
            offset = error.column - 1
            if not isinstance(error.__cause__, SyntaxError):  # `ast` counts bytes
                offset = len(self.text.encode()[:offset].decode(errors="ignore"))
            raise self.error(error.problem, min(offset, len(self.text))) from error


@dataclass(frozen=True)
class Pieces:
    all: Piece
    comment: str  # the comment lines right above
    name: Piece | None
    pattern: Piece
    replacement: Piece
    condition: Piece | None


def split_equations(text: str) -> list[Pieces]:
    if len(text) > MAX_TEXT_CHARS:
        raise EquationError(f"the text is longer than {MAX_TEXT_CHARS:,} characters")
    whole = re.sub(r"[^\S\n]", " ", re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")))
    found: list[Pieces] = []
    for piece, comment in _equations(whole):
        if len(found) == MAX_EQUATIONS:
            raise piece.error(f"there are more than {MAX_EQUATIONS} equations")
        found.append(_pieces(piece, comment))
    return found


def _equations(whole: str) -> Iterator[tuple[Piece, str]]:
    """An equation is one line, and further lines where it plainly goes on."""
    start = offset = depth = 0
    text = comment = last = ""
    comments: list[str] = []
    has_arrow = False
    for line in whole.split("\n"):
        code = _COMMENT.sub(lambda found: " " * len(found[0]) if found[1] else found[0], line)
        if code.strip():
            separator = " "
            if not (depth > 0 or _GOES_ON.match(code) or _UNFINISHED.search(last[-8:])):
                separator = ";" if not has_arrow and _ASSIGNMENT.match(last) else ""
            if text and separator:
                text = (text + separator).ljust(offset - start) + code.rstrip()
            else:
                if text:
                    yield Piece(whole, start, text).cut(0), comment
                start, text, comment, depth = offset, code.rstrip(), " ".join(comments), 0
                has_arrow = False
            tokens = _TOKEN.findall(code)
            has_arrow = has_arrow or "=>" in tokens
            last = code.strip() if depth <= 0 else f"{last[:200]} {code.strip()}"
            depth += sum(map(_nesting, tokens))
        comments = [*comments, line.strip("# ")] if line.strip() and not code.strip() else []
        offset += len(line) + 1
    if text:
        yield Piece(whole, start, text).cut(0), comment


def _nesting(token: str) -> int:
    return (token in ("(", "[", "{")) - (token in (")", "]", "}"))


def _pieces(piece: Piece, comment: str) -> Pieces:
    outer = _outer_tokens(piece)
    arrows = [token.start() for token in outer if token[0] == "=>"]
    if not arrows:
        other = re.search(r"-+>|→|⇒|= +>|==", piece.text)
        problem = "expected => between a pattern and its replacement, as in Neg(Neg(x)) => x"
        raise piece.error(problem, other.start() if other else len(piece.text))
    if len(arrows) > 1:
        raise piece.error("an equation has one =>; start the next on a new line", arrows[1])
    named = _NAME.match(piece.text[: min(arrows[0], 200)])
    name = piece.cut(0, named.end(1)) if named else None
    if name and not re.fullmatch(r"\w+", name.text):
        raise name.error("a name has only letters, digits and _")
    words = [token for token in outer if token.start() > arrows[0] and token[0] in ("if", "else")]
    guard = words[-1] if words and words[-1][0] == "if" else None
    pattern = piece.cut(named.end() if named else 0, arrows[0])
    replacement = piece.cut(arrows[0] + 2, guard.start() if guard else None)
    condition = piece.cut(guard.end()) if guard else None
    for part, what in [
        (pattern, "pattern"),
        (replacement, "replacement"),
        (condition, "condition"),
    ]:
        if part and not part.text:
            raise part.error(f"the {what} is missing")
    return Pieces(piece, comment, name, pattern, replacement, condition)


def _outer_tokens(piece: Piece) -> list[re.Match[str]]:
    """The words and arrows that are in no brackets."""
    outer, opened = [], []
    for token in _TOKEN.finditer(piece.text):
        if (change := _nesting(token[0])) > 0:
            opened.append(token)
        elif change < 0:
            if not opened:
                raise piece.error(f"this {token[0]} closes nothing", token.start())
            opened.pop()
        elif not opened:
            outer.append(token)
        elif token[0] == "=>":
            break
    if opened:
        raise piece.error(f"this {opened[-1][0]} is never closed", opened[-1].start())
    return outer
