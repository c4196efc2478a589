"""Does the solver find needles, and does it prove nothing that is wrong?

A mutant that the search refutes is put to the solver alone, on the model that breaks it.

    python benchmarks/proofs.py [--rules NAMES] [--instances N] [--every N]
"""

import argparse
import time
from collections import Counter

from mutants import mutants
from timing import print_table

import onnxstep
from engine import Rule
from engine.counterexample import Findings, Instance, search
from engine.proof import prove
from onnxstep.catalogue.examples import example, near_miss
from rules import select

NEEDLES = {
    "square": "Where(Equal(Mul(x, x), full(1522756)), Neg(x), x) => x",
    "affine": "Where(Equal(Mul(Add(x, full(17)), full(23)), full(92391)), Neg(x), x) => x",
    "notch": "Min(Abs(Sub(Mul(x, full(3)), full(2000))), full(1)) => Add(Mul(x, 0), 1)",
    "root": "Where(Equal(Sqrt(Add(x, full(9))), full(77)), Neg(x), x) => x",
}


def needle_row(name: str) -> list[object]:
    start = time.perf_counter()
    proof = onnxstep.check(f"y = {NEEDLES[name]} if y.shape == x.shape")
    finder = "solver" if "the solver found" in proof.scope else "search"
    return [name, proof.status.words, finder, f"{time.perf_counter() - start:.1f}"]


def solver_alone(mutant: Rule, instances: int) -> str | None:
    seeds = [example(mutant.name).load(), near_miss(mutant.name).load()]
    found = search(mutant, seeds, instances).counterexample
    if not (found and found.output):
        return None
    return prove(Findings(mutant, 1, 1, [Instance(found.model, found.arrays)])).status.words


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rules", default="default,lower,combine")
    parser.add_argument("--instances", type=int, default=15, help="of each search")
    parser.add_argument("--every", type=int, default=1, help="take only every Nth mutant")
    given = parser.parse_args()
    print_table("Needles", ["needle", "answer", "by", "seconds"], list(map(needle_row, NEEDLES)))
    counts: Counter[str] = Counter()
    for mutant in [m for rule in select(given.rules) for m in mutants(rule)][:: given.every]:
        if answer := solver_alone(mutant.rule, given.instances):
            counts[answer] += 1
            print(f"{answer}: {mutant.rule.name}: {mutant.change}", flush=True)
    print_table("Wrong mutants", ["the solver alone", "mutants"], [*map(list, counts.items())])


if __name__ == "__main__":
    main()
