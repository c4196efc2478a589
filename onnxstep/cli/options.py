"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

Model = Annotated[Path, typer.Argument(metavar="MODEL", help="An ONNX model, binary or text.")]
Output = Annotated[Path, typer.Argument(metavar="OUT", help="Where to write the result.")]
RuleFiles = Annotated[
    list[Path] | None,
    typer.Option(
        "--rule-file",
        metavar="F",
        help="Python rules, or equations in a .txt file. They form the set 'user'. Repeatable.",
    ),
]
Inputs = Annotated[
    list[Path] | None,
    typer.Option(
        "--inputs",
        metavar="F.npz",
        help="Check on these inputs: .npz, .npy or a test_data_set folder. Repeatable.",
    ),
]
InputShapes = Annotated[
    list[str] | None,
    typer.Option("--input-shape", metavar="NAME:1,3,48", help="Run at this shape. Repeatable."),
]
Opset = Annotated[
    int | None, typer.Option(metavar="N", help="Convert the model to this opset first.")
]
Measure = Annotated[
    bool, typer.Option("--measure", help="Time the model before and after, on onnxruntime.")
]
Threads = Annotated[int, typer.Option(metavar="N", min=1, help="Time it on so many threads.")]
