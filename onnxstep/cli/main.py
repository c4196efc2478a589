"""The command line. Exit 0 when done, 1 for a finding, 2 for bad input."""

import atexit
import gc
import io
import os
import signal
import sys

from engine.errors import BadInput
from engine.workers import CHECKERS, NO_TELEMETRY

_OBJECTS_BETWEEN_COLLECTIONS = 200_000  # a history makes many objects and frees few


def main() -> None:
    stopping = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]
    stopping = [each for each in stopping if signal.getsignal(each) != signal.SIG_IGN]  # by nohup
    for each in stopping:  # an import that is interrupted ends in a traceback
        signal.signal(each, signal.SIG_DFL)
    os.environ.update(NO_TELEMETRY)  # a rule file may import onnxruntime
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # else numpy's idle threads spin a while
    command = "".join(sys.argv[1:2])
    if command == "optimize" and "--no-check" not in sys.argv:
        CHECKERS.warm_up()  # it does its imports while we do ours
    gc.disable()
    from onnxstep.cli.commands import program
    from onnxstep.wording.terminal import warn

    cli = program(command)
    gc.freeze()  # what was imported stays, so no collection need look at it
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    gc.enable()
    atexit.register(gc.freeze)  # nor need the last one take the history apart
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        for each in stopping:  # so that a half-written file goes
            signal.signal(each, signal.default_int_handler)
        cli(prog_name="onnxstep")
    except BadInput as error:
        warn(f"error: {error}")
        sys.exit(2)
    except KeyboardInterrupt:  # before the command itself has begun
        sys.exit(130)
