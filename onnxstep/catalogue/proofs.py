"""What the solver has said of the catalogue's rules: python -m onnxstep.catalogue.proofs

It asks about the rules that are new or have changed, or about the rules and sets that are named.
An answer is kept with the rule's digest, and holds for no other form of the rule.
"""

from __future__ import annotations

import argparse
import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import rules
from engine import Rule
from engine.files import atomic_file
from engine.proof import ProofStatus
from onnxstep.catalogue.searching import check_rule
from rules.catalogue import RULES

TABLE = Path(rules.__file__).with_name("proofs.json")


class Known(NamedTuple):
    digest: str
    status: ProofStatus
    scope: str


@cache
def _table() -> dict[str, Known]:
    rows = json.loads(TABLE.read_text("utf-8"))
    return {name: Known(row[0], ProofStatus(row[1]), row[2]) for name, row in rows.items()}


def known_of(rule: Rule) -> Known | None:
    known = _table().get(rule.name)
    return known if known and rule is RULES.get(rule.name) and known.digest == rule.digest else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rules", nargs="?", help='names, comma-separated, or "every"')
    names = parser.parse_args().rules
    stale = [rule for rule in RULES.values() if names == "every" or not known_of(rule)]
    table = {name: known for name, known in _table().items() if name in RULES}
    for rule in stale if names in (None, "every") else rules.select(names):
        proof = check_rule(rule)
        print(f"{rule.name}: {proof.statement}", flush=True)
        table[rule.name] = Known(rule.digest, proof.status, proof.scope)
        lines = (f"{json.dumps(name)}: {json.dumps(table[name])}" for name in sorted(table))
        with atomic_file(TABLE) as file:
            file.write(("{\n" + ",\n".join(lines) + "\n}\n").encode())


if __name__ == "__main__":
    main()
