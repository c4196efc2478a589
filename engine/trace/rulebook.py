"""Find the rules that a trace names. Equations are parsed; Python comes from rule files alone."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from engine.errors import BadInput
from engine.rewrite.rule import Rule
from engine.trace.format import RecordedStep, Trace
from engine.trace.record import equation_of


class Rulebook:
    def __init__(
        self, trace: Trace, built_in: Mapping[str, Rule], from_files: Sequence[Rule]
    ) -> None:
        self.trace, self.built_in = trace, built_in
        self.from_files = {rule.name: rule for rule in from_files}
        self.equations = _parse(trace.equations)
        self._parsed = {(rule.name, equation_of(rule)): rule for rule in self.equations}

    def switched_on(self) -> list[Rule]:
        """Those of the trace's selection that are at hand."""
        known = {**self.built_in, **self.from_files, **{r.name: r for r in self.equations}}
        return [known[name] for name in dict.fromkeys(self.trace.rules) if name in known]

    def rule_of(self, step: RecordedStep) -> Rule:
        """The rule that took `step`. One of the same name from elsewhere will not do."""
        if step.equation:
            return self._equation(step)
        if rule := (self.from_files if step.rule_file else self.built_in).get(step.rule):
            return rule
        uses = f'The trace uses the rule "{step.rule}"'
        if step.rule_file:
            advice = "A trace holds no code: give that file with --rule-file."
            raise BadInput(f"{uses} from {step.rule_file}. {advice}")
        raise BadInput(f"{uses}, which this onnxstep does not have. A newer one may.")

    def _equation(self, step: RecordedStep) -> Rule:
        """A step keeps its own text, because the equation may have been edited since."""
        key = (step.rule, step.equation)
        if key not in self._parsed:
            rules = _parse(step.equation)
            if len(rules) != 1:
                raise BadInput(f"The trace is damaged: step {step.id} should hold one equation.")
            rules[0].name = step.rule
            self._parsed[key] = rules[0]
        return self._parsed[key]


def _parse(text: str) -> list[Rule]:
    if not text:
        return []
    from engine.equation import parse_equations  # most traces have none

    try:
        return parse_equations(text)
    except BadInput as error:
        raise BadInput(f"An equation in the trace cannot be read: {error}") from error
