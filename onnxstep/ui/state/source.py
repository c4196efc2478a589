"""Where the open model came from, so that it can be named, linked to and opened again."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath
from typing import Any

from engine import BadInput, InputSettings, Rule, Stepper, load
from engine.check import Policy, Strictness
from engine.diff import Comparison, compare
from engine.files import TEXT_SUFFIXES, load_upload
from engine.model import Graph
from onnxstep.catalogue.examples import example, near_miss
from onnxstep.drivers import start_run
from onnxstep.samples import SAMPLES
from onnxstep.ui.state.options import options

_MODEL_SUFFIXES = (".onnx", *TEXT_SUFFIXES)
_TEACHING = Path(__file__).parents[1] / "teaching"
_DATA_SUFFIXES = (".data", "_data", ".bin", ".weights", ".weight")
_ITS_MODEL = "If they are a model's external data, upload its .onnx file next."


class OnlyData(BadInput):
    """An upload that may be the weights of a model still to come."""


@dataclass(frozen=True)
class Source:
    """A model that was made in memory has neither a `path` nor `uploads`."""

    name: str
    path: Path | None = None
    opset: int | None = None  # what the user had it converted to
    uploads: Mapping[str, Any] = field(default_factory=dict, repr=False)  # mapped files, by name
    link: tuple[tuple[str, str], ...] = ()  # the words of an address that opens it for anyone
    against: Path | None = None  # a second model, to which a lesson's first steps lead
    remark: str = ""  # what else tells it from other copies in the list

    @property
    def title(self) -> str:
        opset = f"opset {self.opset}" if self.opset else ""
        return ", ".join(filter(None, (self.name, opset, self.remark)))

    @property
    def has_file(self) -> bool:
        return bool(self.path or self.uploads)

    def load(self, lenient: bool = False) -> Graph:
        """The model as its file has it, before any conversion."""
        if not self.has_file:
            raise BadInput(f"{self.name} has no file, so it cannot be opened again.")
        if self.path:
            return load(self.path, lenient)
        return load_upload(self.name, self.uploads, lenient)

    def stepper(self, inputs: InputSettings | None = None) -> Stepper:
        """With no rules yet. A conversion is its first steps, and it stands after them."""
        policy = Policy(Strictness.LOSSY) if self.against else None
        return start_run(Stepper, self.load(), (), inputs, opset=self.opset, policy=policy)


def from_sample(name: str) -> Source:
    if name not in SAMPLES:
        raise BadInput(f'There is no sample "{name}". The samples are: {", ".join(SAMPLES)}.')
    return Source(name, SAMPLES[name], link=(("sample", name),))


def from_example(rule: str, is_near_miss: bool = False) -> Source:
    path = (near_miss if is_near_miss else example)(rule).path
    return Source(path.name, path, link=(("near_miss" if is_near_miss else "example", rule),))


def from_lesson(path: Path, against: Path | None = None) -> Source:
    """The model that a lesson or an exercise plays on."""
    if sample := next((name for name in SAMPLES if SAMPLES[name] == path), None):
        source = from_sample(sample)
    else:
        name = f"{path.parent.name}/{path.name}"
        source = Source(path.name, path, link=(("lesson_model", name),))
    return _against(source, against.name) if against else source


def steps_towards(stepper: Stepper, other: Path, rules: Sequence[Rule]) -> Comparison:
    """From the original model to the one in `other`, where the stepper then stands."""
    stepper.goto(stepper.steps[0])
    return compare(stepper, load(other, lenient=True), rules)


def _against(source: Source, name: str) -> Source:
    """The second model lies beside the first."""
    beside = source.path.parent.iterdir() if source.path else ()
    if not (found := [path for path in beside if [path.name] == _models_among([name])]):
        raise BadInput(f'There is no model "{name}" beside {source.name}.')
    return replace(source, against=found[0], link=(*source.link, ("against", name)))


def from_link(address: Mapping[str, str]) -> Source | None:
    """None if the address names no model. Raises BadInput if it names one that is not there."""
    source = _named_in(address)
    return _against(source, address["against"]) if source and "against" in address else source


def _named_in(address: Mapping[str, str]) -> Source | None:
    if "sample" in address:
        return from_sample(address["sample"])
    if "example" in address or "near_miss" in address:
        return from_example(address.get("example") or address["near_miss"], "near_miss" in address)
    if wanted := address.get("lesson_model"):
        folders = filter(None, (options().lessons, *_TEACHING.glob("*/")))
        paths = (path for folder in folders for path in folder.rglob("*"))
        found = (from_lesson(path) for path in paths if _models_among([path.name]))
        if source := next((each for each in found if each.link[0][1] == wanted), None):
            return source
        raise BadInput(f'No lesson here has a model "{wanted}".')
    return None


def from_path(path: Path) -> Source:
    return Source(path.name, path)


def from_uploads(files: Mapping[str, Any], waiting: Mapping[str, Any]) -> Source:
    """One model and its external data, some of which may be `waiting` from the last upload."""
    by_name = {PureWindowsPath(name).name: data for name, data in files.items()}
    if len(models := _models_among(by_name)) > 1:
        raise BadInput(f"Upload one model at a time, not {' and '.join(models)}.")
    if models:
        data = {name: waiting[name] for name in waiting.keys() - _models_among(waiting)}
        return Source(models[0], uploads=data | by_name)
    if models := _models_among(waiting):
        return Source(models[0], uploads={**waiting, **by_name})
    if len(by_name) > 1 or next(iter(by_name)).lower().endswith(_DATA_SUFFIXES):
        raise OnlyData(f"There is no model among these files: {', '.join(by_name)}. " + _ITS_MODEL)
    return Source(next(iter(by_name)), uploads=by_name)


def _models_among(names: Iterable[str]) -> list[str]:
    return [name for name in names if name.lower().endswith(_MODEL_SUFFIXES)]
