"""What estimated costs rest on. It is said wherever they are shown."""

from engine.costs import Ledger
from engine.stepping import Step
from onnxstep.markup.elements import count

_MOST_GAPS = 6


def assumptions(ledger: Ledger, *steps: Step) -> str:
    given = ledger.sizes.of_inputs.items()
    sizes = ", ".join(f"{name.removeprefix('?')} = {size}" for name, size in given)
    notes = [f"Estimated for {sizes}."] if sizes else []
    if ledger.has_bodies:
        notes.append("Both branches of an If, and a loop's body, are counted once.")
    for step in dict.fromkeys(steps):
        if gaps := ledger.gaps(step):
            notes.append(f"Not estimated at step {step.number}: {count(gaps.total(), 'node')}.")
            for reason in sorted({reason for reason, _ in gaps}):
                ops = [f"{n} {op}" for (why, op), n in gaps.most_common() if why == reason]
                more = " and others" * (len(ops) > _MOST_GAPS)
                notes.append(f"{reason}: {', '.join(ops[:_MOST_GAPS])}{more}.")
    return " ".join(notes)
