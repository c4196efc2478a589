"""Why a run gave no values. Only this file reads onnxruntime's messages."""

from __future__ import annotations

import re
from dataclasses import dataclass
from enum import Enum, auto

from engine.errors import brief
from engine.runtime.fragment import Fragment
from engine.workers import WorkerError, WorkerLost


class FailureKind(Enum):
    NO_KERNEL = auto()  # for an op on these types
    NO_OPSET = auto()  # the opset or the IR version is newer than the runtime
    INVALID = auto()  # the model does not load
    REFUSED = auto()  # it loads, and a node refuses these inputs
    NO_MEMORY = auto()
    TIMEOUT = auto()
    CRASH = auto()


_SIGNS = {
    FailureKind.NO_KERNEL: "NOT_IMPLEMENTED|Numpy[_ ]type|can't be converted|Creation of OrtValues",
    FailureKind.NO_OPSET: "is under development|Unsupported model IR",
    FailureKind.NO_MEMORY: "bad_alloc|bad allocation|MemoryError",
}
_OP_IN_MESSAGE = r"while running (\w+) node|:(\w+)\(-?\d+\) is not a registered"
# onnxruntime's messages, without their codes, C++ paths and signatures.
_PLAIN_WORDS = [
    (r"\[ONNXRuntimeError\] : \d+ : \w+ : (Fatal error: )?", ""),
    (r"(/|[A-Z]:\\)\S+\.(cc|h|cpp):\d+ (.*?\)( const)?( \[with .*?\])? )?", ""),
    (r"\b\w+\.(cc|h|cpp):\d+ \w+ ", ""),
    (r"Non-zero status code returned while running \w+ node\. Name:'.*?' Status Message: ", ""),
    (r"(?s)This is an invalid model\. In Node.* , Error ", ""),
    (r" in node \(.*#\d+\)|#\d+(?=['\")])|\(-1\)", ""),
    (r"std::bad_alloc|bad allocation", "it asks for more memory than there is"),
    (
        r"(?s).*Opset (\d+) is under development.*(domain \S+) is till opset (\d+).*",
        r"opset \1 is newer than onnxruntime, which runs the \2 up to opset \3",
    ),
]


@dataclass(frozen=True)
class Failure:
    kind: FailureKind
    reason: str
    op_type: str = ""  # of the node at fault, if the runtime names it
    node_id: int | None = None

    @property
    def is_fatal(self) -> bool:
        """Whether it cost a worker."""
        return self.kind in (FailureKind.CRASH, FailureKind.TIMEOUT)

    @property
    def is_for_want_of_resources(self) -> bool:
        """Time and memory run out on a busy machine too, so that says nothing of the model."""
        return self.kind in (FailureKind.TIMEOUT, FailureKind.NO_MEMORY)

    @property
    def depends_on_inputs(self) -> bool:
        return self.kind in (FailureKind.REFUSED, FailureKind.NO_MEMORY)


def failure_of_run(fragment: Fragment, has_loaded: bool, message: str) -> Failure:
    otherwise = FailureKind.REFUSED if has_loaded else FailureKind.INVALID
    kind = next((kind for kind, sign in _SIGNS.items() if re.search(sign, message)), otherwise)
    ids, op = re.findall(r"#(\d+)['\")]", message), re.search(_OP_IN_MESSAGE, message)
    op_type = (op[1] or op[2]) if op else ""
    nodes = [node for node in fragment.all_nodes if [str(node.id)] == ids[-1:]]
    nodes = nodes or [node for node in fragment.all_nodes if node.op_type == op_type]
    if len(nodes) > 1 and has_loaded:  # a step's nodes are sent without their names
        return Failure(kind, f"{op_type}: {plain(message)}", op_type)
    if not nodes:
        return Failure(kind, plain(message))
    node = nodes[0]
    return Failure(kind, f"{node.op_type} {node.label}: {plain(message)}", node.op_type, node.id)


def failure_of_worker(error: WorkerError) -> Failure:
    if not isinstance(error, WorkerLost):
        return Failure(FailureKind.CRASH, brief(error))
    kind = FailureKind.TIMEOUT if error.timed_out else FailureKind.CRASH
    return Failure(kind, f"onnxruntime {error}")


def plain(message: str) -> str:
    for pattern, replacement in _PLAIN_WORDS:
        message = re.sub(pattern, replacement, message)
    return brief(message)
