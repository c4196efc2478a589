"""The user's command for `reduce --while`. It exits 0 while a model has the fault."""

from __future__ import annotations

import contextlib
import os
import shlex
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from engine import BadInput, save
from engine.files import naming_errors
from engine.reduction import Sample
from engine.reproduction import npz_bytes

_SHOWN_BYTES = 2000


class FaultCommand:
    """No shell reads it, so a path is one argument whatever it holds."""

    def __init__(self, text: str, seconds: float) -> None:
        try:
            self.words = shlex.split(text.replace("\\", "\\\\") if os.name == "nt" else text)
        except ValueError as error:
            raise BadInput(f"The command cannot be read: {error}.") from error
        if not any("{model}" in word for word in self.words):
            raise BadInput("The command needs {model}, as in 'python test.py {model} {inputs}'.")
        self.seconds = seconds
        self.last_ending = ""  # how its last call ended, with what it printed

    def __call__(self, sample: Sample) -> bool:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
            model, inputs, log = (Path(name, n) for n in ("model.onnx", "inputs.npz", "log"))
            save(sample.graph, model)
            with naming_errors(inputs):
                inputs.write_bytes(npz_bytes(sample.feeds))
            words = [
                w.replace("{model}", str(model)).replace("{inputs}", str(inputs))
                for w in self.words
            ]
            code = self._run(words, log)
            printed = log.read_bytes()[-_SHOWN_BYTES:].decode(errors="replace").strip()
        ending = f"was stopped after {self.seconds:g} s" if code is None else f"exited {code}"
        self.last_ending = f"The command {ending}." + f" It printed:\n{printed}" * bool(printed)
        return code == 0

    def _run(self, words: list[str], log: Path) -> int | None:
        """None if it ran out of time."""
        with log.open("wb") as file:
            try:
                process = subprocess.Popen(
                    words,
                    stdin=subprocess.DEVNULL,
                    stdout=file,
                    stderr=file,
                    start_new_session=True,
                )
            except OSError as error:
                raise BadInput(f"Cannot run {words[0]}: {error.strerror}.") from error
        try:
            return process.wait(self.seconds)
        except subprocess.TimeoutExpired:
            return None
        finally:
            if process.poll() is None:
                _end(process)


def _end(process: subprocess.Popen[bytes]) -> None:
    """With the processes that it has started."""
    if sys.platform != "win32":
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()
