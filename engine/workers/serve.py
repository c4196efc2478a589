"""A worker process: calls the functions of one file on request. Run as a script, not imported.

Usage: python serve.py FUNCTIONS.py PARENT_PID
"""

import os
import pickle
import runpy
import signal
import sys
import threading
import time


def limit_memory() -> None:
    """A model that asks for a terabyte should fail here, before the machine starts to swap."""
    if sys.platform == "linux":
        import resource

        half = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2
        _, hard = resource.getrlimit(resource.RLIMIT_DATA)
        resource.setrlimit(resource.RLIMIT_DATA, (half if hard < 0 else min(half, hard), hard))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def exit_with_parent(parent: int) -> None:
    if sys.platform == "win32":  # where getppid goes on giving the id of a parent that is gone
        import _winapi

        handle = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, parent)
        _winapi.WaitForSingleObject(handle, _winapi.INFINITE)
    else:
        while os.getppid() == parent:
            time.sleep(1)
    os._exit(1)


def main() -> None:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what libraries print is no reply
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, args=[int(sys.argv[2])], daemon=True).start()
    limit_memory()
    functions = runpy.run_path(sys.argv[1])
    while True:
        try:
            name, arguments = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        try:
            reply = (True, functions[name](*arguments))
        except Exception as error:
            reply = (False, f"{type(error).__name__}: {error}")
        pickle.dump(reply, replies, protocol=5)
        replies.flush()
        del arguments, reply


if __name__ == "__main__":
    main()
