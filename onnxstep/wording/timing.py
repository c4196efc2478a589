"""Measured time in words, for the app, the report and the commands."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from engine.costs import Measurement
from engine.stepping import Finding, Timing, Trial

_MOST_OPS = 4


def duration(ms: float) -> str:
    """To three digits."""
    if ms < 0.001:
        return f"{ms:.4f} ms" if ms else "0"
    return f"{ms:.0f} ms" if ms >= 99.95 else f"{ms:#.3g} ms"


def share(part: float) -> str:
    return f"{part:.0%}" if part >= 0.095 or not part else f"{max(part, 0.001):.1%}"


def change(timing: Timing) -> str:
    """As in "1.29x faster (1.25 to 1.33)"."""
    speedup, low, high = timing.speedup, timing.low, timing.high
    if timing.finding is Finding.SLOWER:
        speedup, low, high = 1 / speedup, 1 / high, 1 / low
    factor = f"{speedup:.2f}x " * (timing.finding is not Finding.NO_CHANGE)
    return f"{factor}{timing.finding} ({low:.2f} to {high:.2f})"


def time_line(timing: Timing) -> str:
    times = f"{duration(timing.before_ms)} -> {duration(timing.after_ms)}"
    return f"Time: {times}, {change(timing)}" + (timing.phase and f", {timing.phase}")


def conditions(timings: Sequence[Timing]) -> str:
    return f"Measured on onnxruntime with its optimiser on, on {setting(timings)}."


def setting(timings: Sequence[Timing]) -> str:
    threads = timings[0].threads
    sizes = "; ".join(
        " ".join(filter(None, (each.phase, "at", each.inputs))) for each in timings if each.inputs
    )
    return f"{threads} thread{'s' * (threads > 1)}{sizes and ', '}{sizes}"


def measurement_lines(measured: Measurement) -> Iterator[str]:
    """The times come last."""
    yield conditions(measured.timings)
    if ops := list(measured.after.of_op.items())[:_MOST_OPS]:
        yield f"The time now goes to: {', '.join(f'{op} {share(part)}' for op, part in ops)}"
    yield from map(time_line, measured.timings)


def trial_result(trial: Trial) -> str:
    timings = (
        f"{each.phase} {change(each)}, {duration(each.before_ms)} to {duration(each.after_ms)}"
        for each in trial.timings
    )
    return "; ".join(filter(None, (*map(str.strip, timings), trial.problem)))


def trial_line(trial: Trial) -> str:
    return f"{'Kept' if trial.is_kept else 'Not kept'}: {trial.choice}: {trial_result(trial)}"


def time_as_json(measured: Measurement) -> dict[str, Any]:
    """At the top is the first timing. A decoder has each under its phase too."""
    first, profiles = measured.timings[0], (measured.before, measured.after)
    before, after = (
        {op: part * ms for op, part in profile.of_op.items()}
        for profile, ms in zip(profiles, (first.before_ms, first.after_ms), strict=True)
    )
    phases = {each.phase: _timing_as_json(each) for each in measured.timings if each.phase}
    return _timing_as_json(first) | phases | {"ops": {"before_ms": before, "after_ms": after}}


def trial_as_json(trial: Trial) -> dict[str, Any]:
    return {
        "choice": trial.choice,
        "kept": trial.is_kept,
        "step": trial.end,
        "times": list(map(_timing_as_json, trial.timings)),
        "problem": trial.problem,
    }


def _timing_as_json(timing: Timing) -> dict[str, Any]:
    return vars(timing) | {"finding": timing.finding}
