"""Two small models for each rule: one on which it fires, and one on which it nearly does.

`<rule>.onnxtxt` is the example. `<rule>.miss.onnxtxt` is the near miss; its first line is
`# why: <text that the explanation contains>`. Other comment lines say what the model shows.
"""

from dataclasses import dataclass
from pathlib import Path

from engine import BadInput, Rule, load
from engine.model.graph import Graph
from engine.pattern.attempt import Attempt

_FOLDER = Path(__file__).parent
_WHY = "# why:"


@dataclass(frozen=True)
class Example:
    path: Path
    text: str

    @property
    def why(self) -> str:
        """What the explanation of a near miss contains."""
        first_line = self.text.partition("\n")[0]
        return first_line.removeprefix(_WHY).strip() if first_line.startswith(_WHY) else ""

    @property
    def caption(self) -> str:
        comments = (line for line in self.text.splitlines() if line.startswith("#"))
        return " ".join(line[1:].strip() for line in comments if not line.startswith(_WHY))

    def load(self) -> Graph:
        """A graph of its own for each caller, as stepping changes it."""
        return load(self.path)


def example(name: str) -> Example:
    return _read(f"{name}.onnxtxt", f"The rule {name} has no example.")


def near_miss(name: str) -> Example:
    return _read(f"{name}.miss.onnxtxt", f"The rule {name} has no near miss.")


def attempts(rule: Rule, graph: Graph) -> list[Attempt]:
    """The rule, tried wherever it can start: matches first, then the misses that came nearest."""
    tried = [rule.attempt(graph, node) for node in graph.walk() if rule.starts_at(node)]
    return sorted(tried, key=lambda each: (not each.fired, 0 if each.fired else -len(each.checks)))


def _read(file_name: str, missing: str) -> Example:
    path = _FOLDER / file_name
    if path.parent != _FOLDER or not path.is_file():
        raise BadInput(missing)
    return Example(path, path.read_text(encoding="utf-8-sig"))
