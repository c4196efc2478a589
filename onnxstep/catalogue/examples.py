"""Two small models for each rule: one on which it fires, and one on which it nearly does.

They are `<rule>.onnxtxt` and `<rule>.miss.onnxtxt`. Their comments say what they show, and:

    # why: <text>           what the near miss's explanation contains
    # not for: float16 ...  the tests' variants of the example on which the rule must not fire
"""

import re
from dataclasses import dataclass
from pathlib import Path

import rules
from engine import BadInput, Rule, load
from engine.model import Graph
from engine.rewrite import Attempt

_FOLDER = Path(rules.__file__).with_name("examples")
_MARK = re.compile(r"^# (why|not for): (.*)$", re.MULTILINE)


@dataclass(frozen=True)
class Example:
    path: Path
    text: str

    @property
    def why(self) -> str:
        return dict(_MARK.findall(self.text)).get("why", "")

    @property
    def not_for(self) -> list[str]:
        return dict(_MARK.findall(self.text)).get("not for", "").split()

    @property
    def caption(self) -> str:
        return " ".join(re.findall(r"^# (.*)$", _MARK.sub("", self.text), re.MULTILINE))

    def load(self) -> Graph:
        """A graph of its own for each caller, as stepping changes it."""
        return load(self.path)

    def attempt(self, rule: Rule, graph: Graph) -> Attempt:
        """The match, or the near miss, that this model is meant to show."""
        tried = attempts(rule, graph)
        meant = (each for each in tried if each.fired or self.why in each.checks[-1].text)
        return next(meant, tried[0])


def example(name: str) -> Example:
    return _read(f"{name}.onnxtxt", f"The rule {name} has no example.")


def near_miss(name: str) -> Example:
    return _read(f"{name}.miss.onnxtxt", f"The rule {name} has no near miss.")


def attempts(rule: Rule, graph: Graph) -> list[Attempt]:
    """The rule, tried wherever it can start: the matches in order, then the nearest misses."""
    tried = [rule.attempt(graph, node) for node in graph.walk() if rule.starts_at(node)]
    misses = [each for each in reversed(tried) if not each.fired]
    return [each for each in tried if each.fired] + sorted(misses, key=lambda a: -len(a.checks))


def _read(file_name: str, missing: str) -> Example:
    path = _FOLDER / file_name
    if path.parent != _FOLDER or not path.is_file():
        raise BadInput(missing)
    return Example(path, path.read_text(encoding="utf-8-sig"))
