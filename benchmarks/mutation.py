"""How many wrong rules does the step check catch?

Every built-in rule is spoiled in every way that mutants.py knows. Where the counterexample search
refutes a mutant, a stepper takes it on that counterexample's model, with inputs of its own.

    python benchmarks/mutation.py [--rules NAMES] [--instances N] [--keep DIR]
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import onnx
from mutants import Mutant, mutants
from timing import print_table

from engine import Rule, Stepper, Verdict, load
from engine.counterexample import search
from onnxstep.catalogue.examples import attempts, example, near_miss
from rules import select


def counterexample(mutant: Mutant, instances: int, path: Path) -> Path | None:
    """The model on which the mutant gives a wrong result. One that only raises does not count."""
    name = mutant.rule.name
    if not path.exists():
        seeds = [example(name).load(), near_miss(name).load()]
        found = search(mutant.rule, seeds, instances).counterexample
        if found and found.attempt.fired:
            onnx.save(found.model, path)
        else:
            path.touch()
    return path if path.stat().st_size else None


def verdict_on(model: Path, rule: Rule) -> Verdict:
    stepper = Stepper(load(model), [rule])
    return stepper.apply(attempts(rule, stepper.graph)[0]).verdict


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rules", default="default,lower,combine")
    parser.add_argument("--instances", type=int, default=30, help="of each search")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the searches' results")
    given = parser.parse_args()
    counts: dict[str, Counter[str]] = {}
    with tempfile.TemporaryDirectory() as temporary:
        folder = given.keep or Path(temporary)
        folder.mkdir(exist_ok=True)
        for index, mutant in (m for rule in select(given.rules) for m in enumerate(mutants(rule))):
            said = ["mutants"]
            if model := counterexample(
                mutant, given.instances, folder / f"{mutant.rule.name}-{index}.onnx"
            ):
                verdict = verdict_on(model, mutant.rule)
                said += ["refuted", "caught" if verdict == "differs" else verdict]
                if verdict is not Verdict.DIFFERS:
                    print(f"{verdict}: {model.name}: {mutant.change}", flush=True)
            counts.setdefault(mutant.kind, Counter()).update(said)
    counts["total"] = sum(counts.values(), Counter())
    head = ["mutants", "refuted", "caught", "unchecked"]
    rows = [
        [kind, *(row[word] for word in head), f"{row['caught'] / max(row['refuted'], 1):.1%}"]
        for kind, row in counts.items()
    ]
    print_table("Mutation", ["change", *head, "catch rate"], rows)


if __name__ == "__main__":
    main()
