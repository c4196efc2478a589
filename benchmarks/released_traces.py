"""Replay the traces that the first release made on the corpus. They hold no patches.

python -m benchmarks.released_traces CORPUS
"""

import gzip
import sys
from pathlib import Path

from engine import load
from engine.trace import parse_trace, replay
from rules.catalogue import RULES


def main(corpus: Path) -> int:
    failed = False
    for path in sorted(Path(__file__).with_name("traces").glob("*.json.gz")):
        trace = parse_trace(gzip.decompress(path.read_bytes()))
        if not (model := corpus / trace.model.name).exists():
            print(f"{path.name}: skipped, as {model.name} is not in the corpus")
            continue
        replayed = replay(load(model), trace, RULES, check=False)
        steps = f"{len(replayed.stepper.steps) - 1} of {len(trace.history)} steps"
        print(f"{path.name}: {steps}", *replayed.problems or ["and the same bytes"])
        failed |= not replayed.arrived
    return failed


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
