"""`onnxstep diagnose`"""

import json
from typing import Annotated

import typer

from engine import InputSettings, load
from engine import diagnosis as diagnosing
from engine.check import parse_shape
from engine.runtime import POOL
from onnxstep.cli.options import Inputs, InputShapes, Model
from onnxstep.wording.terminal import say, warn


def diagnose(
    model: Model,
    inputs: Inputs = None,
    input_shapes: InputShapes = None,
    in_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Name the first node that does not load, does not run, or makes NaN or infinity.

    Exit 1 if there is one.
    """
    from onnxstep.wording.diagnosing import as_json, lines

    POOL.warm_up()
    shapes = dict(map(parse_shape, input_shapes or []))
    settings = InputSettings(shapes=shapes).with_files(inputs or [])
    found = diagnosing.diagnose(load(model, lenient=True), settings)
    if in_json:
        print(json.dumps(as_json(found), indent=1))
    else:
        say("\n".join(lines(found)))
    for note in found.notes:
        warn(f"note: {note}")
    if found.fault:
        raise typer.Exit(1)
