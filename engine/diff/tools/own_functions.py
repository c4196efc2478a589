"""Run the user's own passes, here or in a worker. It imports nothing of ours."""

import importlib.util
import inspect
import runpy
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import onnx

_WRONG_FORM = (AttributeError, TypeError)  # what a function raises on a model of the other kind


class PassError(Exception):
    """The message names the pass, and the line at which it raised."""


def run_from_file(file: str, name: str, *arguments: Any) -> list[tuple[str, str]]:
    """`run` for what the Python file calls `name`."""
    sys.path.insert(0, str(Path(file).parent))  # so that it can import its neighbours
    sys.dont_write_bytecode = True  # which would be taken for fresh after a quick edit
    try:
        names = runpy.run_path(file)
    except (Exception, SystemExit) as error:
        raise PassError(f"{Path(file).name} {_raised(error)}") from error
    if name not in names:
        raise PassError(f'{Path(file).name} has no "{name}"')
    return run(names[name], *arguments)


def run(
    passes: Any, source: str, is_large: bool, as_ir: bool, folder: str
) -> list[tuple[str, str]]:
    """The name of each pass that ran, with a file of the model after it."""
    runner, made = _Runner(onnx.load(source), as_ir), list[tuple[str, str]]()
    for name in runner.apply(passes):
        made.append((name, str(Path(folder, f"pass{len(made)}.onnx"))))
        proto = _as_proto(runner.model)
        if is_large and proto is runner.model:  # saving takes the weights out of it
            (proto := onnx.ModelProto()).CopyFrom(runner.model)
        onnx.save(proto, made[-1][1], save_as_external_data=is_large, location=f"{len(made)}.data")
    if not made:
        raise PassError("the list of passes is empty")
    return made


def name_of(one: Any) -> str:
    inner = getattr(one, "func", one)  # of a functools.partial
    return (
        "passes"
        if isinstance(one, list | tuple)
        else getattr(inner, "__name__", type(inner).__name__)
    )


class _Runner:
    def __init__(self, model: Any, as_ir: bool) -> None:
        self.model, self.as_ir = model, as_ir
        self.changes = 0  # the passes that have said that they changed something

    def apply(self, passes: Any) -> Iterator[str]:
        if isinstance(passes, type):
            passes = _attempt(passes, passes)
        if isinstance(passes, list | tuple):
            for each in passes:
                yield from self.apply(each)
        elif _is_ir(passes, "Sequential") and type(passes).__module__.startswith("onnx_ir."):
            for _ in range(getattr(passes, "steps", 1)):
                before = self.changes
                yield from self.apply(list(passes.passes))
                if getattr(passes, "early_stop", False) and self.changes == before:
                    break
        elif callable(passes):
            _attempt(passes, lambda: self._call(passes))
            yield name_of(passes)
        else:
            raise PassError(f"a pass is a function or an onnx_ir pass, not {type(passes).__name__}")

    def _call(self, one: Any) -> None:
        """A function that does not say which kind of model it takes gets the other if it must."""
        if (takes_ir := _takes_ir(one)) is not None or not importlib.util.find_spec("onnx_ir"):
            return self._call_on(one, bool(takes_ir))
        try:
            self._call_on(one, self.as_ir)
        except _WRONG_FORM as first:
            try:
                self._call_on(one, not self.as_ir)
            except _WRONG_FORM as second:
                raise max(first, second, key=_progress) from None

    def _call_on(self, one: Any, as_ir: bool) -> None:
        given = self.model
        if not (as_ir and _is_ir(one, "PassBase") and _is_ir_model(given)):
            (given := onnx.ModelProto()).CopyFrom(_as_proto(self.model))
            if as_ir:
                import onnx_ir

                given = onnx_ir.from_proto(given)
        result = one(given)
        self.changes += bool(getattr(result, "modified", True))
        result = result[0] if isinstance(result, tuple) and result else result
        result = result.model if _is_ir(result, "PassResult") else result
        if result is None or isinstance(result, int):  # it works in place, and may count changes
            result = given
        if not (isinstance(result, onnx.ModelProto) or _is_ir_model(result)):
            raise PassError(f"{name_of(one)} returned {type(result).__name__}, and no model")
        self.model = result


def _takes_ir(one: Any) -> bool | None:
    if _is_ir(one, "PassBase"):
        return True
    parameters = inspect.signature(one).parameters.values()
    said = str(next((each.annotation for each in parameters), ""))
    return False if "ModelProto" in said else True if "ir." in said else None


def _is_ir(thing: object, kind: str) -> bool:
    """Whoever has one has imported onnx_ir."""
    passes = sys.modules.get("onnx_ir.passes")
    return passes is not None and isinstance(thing, getattr(passes, kind))


def _is_ir_model(thing: object) -> bool:
    return "onnx_ir" in sys.modules and isinstance(thing, sys.modules["onnx_ir"].Model)


def _as_proto(model: Any) -> onnx.ModelProto:
    proto: onnx.ModelProto = (
        sys.modules["onnx_ir"].to_proto(model) if _is_ir_model(model) else model
    )
    return proto


def _attempt(one: Any, work: Callable[[], Any]) -> Any:
    try:
        return work()
    except PassError:
        raise
    except (Exception, SystemExit) as error:
        raise PassError(f"{name_of(one)} {_raised(error)}") from error


def _progress(error: BaseException) -> list[tuple[int, int]]:
    """How far the user's code got."""
    trace, places = error.__traceback__, []
    while trace:
        if trace.tb_frame.f_code.co_filename != __file__:
            places.append((trace.tb_lineno, trace.tb_lasti))
        trace = trace.tb_next
    return places


def _raised(error: BaseException) -> str:
    """With the last line that is not in an installed package, if there is one."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename != __file__]
    own = [f for f in frames if "-packages" not in f.filename and f.line] or frames
    where = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return f"raised {type(error).__name__}: {error}{where * (not isinstance(error, SyntaxError))}"
