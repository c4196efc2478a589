"""What a trace holds. Field names are the keys in the file: add to them, never change them.

msgspec checks a file against these types. It ignores unknown keys, so later releases can add some.
"""

from __future__ import annotations

from typing import Annotated

from msgspec import Meta, Struct, field

from engine.check import Policy, Verdict
from engine.model import Array, Tensor
from engine.pattern import Status
from engine.rewrite import Place
from engine.stepping import Breakpoints, Target, Trial

FORMAT = "onnxstep trace"
VERSION = 3  # rises only when an older release would misread a file

Int64 = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]


class Damaged(ValueError):
    """The message completes "The trace is damaged: "."""


class Record(Struct, frozen=True, omit_defaults=True):
    """A JSON object. A field that has its default value is not written."""


class ModelIdentity(Record, frozen=True):
    name: str
    nodes: int
    fingerprint: str


class RecordedCheck(Record, frozen=True):
    text: str
    status: Status = Status.PASSED
    node: int | None = None
    code: str = ""
    routine: bool = False


class RecordedOrigin(Record, frozen=True):
    node: int
    reason: str = ""
    tool: str = ""
    digest: str = ""
    pattern: str = ""
    checks: tuple[RecordedCheck, ...] = ()
    notes: tuple[RecordedCheck, ...] = ()


class Wiring(Record, frozen=True):
    id: int
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    position: tuple[int, ...] | None = None


class RecordedBody(Record, frozen=True):
    header: bytes = b""  # a GraphProto
    defaults: dict[str, int] = field(default_factory=dict)  # numbers of tensors


class RecordedNode(Wiring, frozen=True, kw_only=True):
    op: str
    domain: str = ""
    name: str = ""
    scope: str = ""  # as "id.body"; empty for the main graph
    attributes: tuple[bytes, ...] = ()  # AttributeProtos
    bodies: dict[str, RecordedBody] = field(default_factory=dict)
    extras: bytes = b""  # a NodeProto
    tensor: int | None = None
    opset: int = 0


class RecordedPatch(Record, frozen=True, kw_only=True):
    scope: str = ""
    matched: tuple[int, ...] = ()
    removed: tuple[int, ...] = ()
    added: tuple[RecordedNode, ...] = ()
    rewired: tuple[Wiring, ...] = ()
    replaced: tuple[tuple[str, str], ...] = ()
    planned: tuple[Wiring, ...] = ()
    next_id: Int64
    header: bytes | None = None  # a ModelProto
    tolerance: float | None = None  # only in version 2
    approximate: bool = False
    pinned: dict[str, Int64] | None = None
    main: RecordedBody | None = None  # other inputs and outputs


class RecordedStep(Record, frozen=True):
    id: int
    parent: int  # the step before it; 0 is the original model
    rule: str
    at: str  # an output of the node where the rule matched
    verdict: Verdict
    applied: bool  # whether it leads to the result
    makes: tuple[str, ...] = ()  # the values it added, which a later release may name otherwise
    reason: str = ""
    left_out: bool = False  # the match is no longer offered
    equation: str = ""
    rule_file: str = ""  # the file's name, if the rule was a user's Python
    origin: RecordedOrigin | None = None  # since version 2, like `patch`
    patch: RecordedPatch | None = None  # without one, the rule is matched again
    blamed: bool = False  # it passes its own check, and the outputs differ from it on


class RecordedFinding(Record, frozen=True):
    removed: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)
    passes: list[str] = field(default_factory=list)


class RecordedComparison(Record, frozen=True):
    last_step: int  # at which the model is B
    tool: str = ""
    differences: list[str] = field(default_factory=list)
    passes: list[str] = field(default_factory=list)
    passes_at_fault: list[str] = field(default_factory=list)
    steps: list[RecordedFinding] = field(default_factory=list)
    through: str = ""
    flaw: str = ""  # what is wrong with B's file
    flaw_differs: bool = False  # or else the outputs are unchecked


class RecordedArray(Record, frozen=True):
    dtype: str
    shape: tuple[int, ...]
    base64: bytes = b""
    strings: tuple[str, ...] = ()


class RecordedInputs(Struct, frozen=True):
    seed: int = 0
    dims: dict[str, Int64] = field(default_factory=dict)
    shapes: dict[str, tuple[Int64, ...]] = field(default_factory=dict)
    ranges: dict[str, tuple[int | float, int | float]] = field(default_factory=dict)
    arrays: dict[str, Array] = field(default_factory=dict)
    more_arrays: dict[str, dict[str, Array]] = field(default_factory=dict)  # from "0" on


class Choice(Struct, frozen=True):
    """The rules as the user chose them in the app, so that a set stays a set."""

    names: tuple[str, ...] = ()  # of sets and of single rules
    off: tuple[str, ...] = ()


class Versioned(Struct, frozen=True, kw_only=True):
    """What every version starts with."""

    format: str = FORMAT
    version: Annotated[int, Meta(ge=1)]


class Trace(Versioned, frozen=True, kw_only=True):
    model: ModelIdentity
    opset: Int64 | None = None  # what the model was converted to, before the first step
    rules: tuple[str, ...] = ()  # those that are switched on
    equations: dict[str, str] = field(default_factory=dict)  # those among `rules`, by name
    editor: str = ""  # the text in the app's editor
    draft: str | None = None  # what its box holds, if that has a mistake or is still being typed
    choice: Choice | None = None
    left_out: tuple[Place, ...] = ()  # matches that are no longer offered
    result: str  # a digest of the bytes that the applied steps give; empty in kept work
    last_step: int = 0  # where going forward from the result ends
    breakpoints: Breakpoints = field(default_factory=Breakpoints)
    target: Target = field(default_factory=Target)
    policy: Policy = field(default_factory=Policy)
    comparison: RecordedComparison | None = None
    trials: tuple[Trial, ...] = ()  # the branches that were timed
    steps: tuple[RecordedStep, ...]  # those that lead to the result, and those that differ
    other_steps: tuple[RecordedStep, ...] = ()  # undone, or on other branches
    inputs: RecordedInputs = field(default_factory=RecordedInputs)
    numbering: tuple[str | None, ...] = ()  # of the nodes before the first step
    tensors: tuple[Tensor, ...] = ()  # the weights that patches bring

    @property
    def holds_patches(self) -> bool:
        return all(step.patch for step in (*self.steps, *self.other_steps))

    @property
    def history(self) -> list[RecordedStep]:
        """Every step, in the order in which they were taken."""
        return sorted([*self.steps, *self.other_steps], key=lambda step: step.id)

    @property
    def result_step(self) -> int:
        return max((step.id for step in self.steps if step.applied), default=0)
