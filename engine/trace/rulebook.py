"""Find the rules that a trace names. Equations are parsed; Python comes from rule files alone."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from engine.equation import parse_equations
from engine.errors import BadInput
from engine.rewrite import Rule
from engine.trace.format import RecordedStep, Trace
from engine.trace.record import equation_of


class Rulebook:
    def __init__(
        self, trace: Trace, built_in: Mapping[str, Rule], from_files: Sequence[Rule]
    ) -> None:
        self.trace, self.built_in = trace, built_in
        self.from_files = {rule.name: rule for rule in from_files}
        self.editor_rules = _parse(trace.editor)
        at_hand = (*from_files, *self.editor_rules)
        self._equations = {(r.name, text): r for r in at_hand if (text := equation_of(r))}

    def switched_on(self) -> list[Rule]:
        """Those of the trace's selection that are at hand. A rule file's text is the newer one."""
        equations = {name: self._equation(name, t) for name, t in self.trace.equations.items()}
        known = {**self.built_in, **equations, **self.from_files}
        return [known[name] for name in dict.fromkeys(self.trace.rules) if name in known]

    def missing(self) -> list[str]:
        at_hand = {rule.name for rule in self.switched_on()}
        return [name for name in self.trace.rules if name not in at_hand]

    def rule_named_by(self, step: RecordedStep) -> Rule | None:
        """One of the same name from elsewhere will not do."""
        if step.equation:  # its own text, as the equation may have been edited since
            return self._equation(step.rule, step.equation)
        return (self.from_files if step.rule_file else self.built_in).get(step.rule)

    def rule_of(self, step: RecordedStep) -> Rule:
        """The rule with which to match `step` again. Raises BadInput if it is not at hand."""
        if rule := self.rule_named_by(step):
            return rule
        uses = f'The trace uses the rule "{step.rule}"'
        if step.rule_file:
            advice = (
                "A trace holds no code: give the file that defines or imports it with --rule-file."
            )
            raise BadInput(f"{uses} from {step.rule_file}. {advice}")
        raise BadInput(f"{uses}, which this onnxstep does not have. A newer one may.")

    def _equation(self, name: str, text: str) -> Rule:
        if (name, text) not in self._equations:
            rules = _parse(text)
            if len(rules) != 1:
                raise BadInput(f'The trace is damaged: "{name}" should be one equation.')
            rules[0].name = name
            self._equations[name, text] = rules[0]
        return self._equations[name, text]


def _parse(text: str) -> list[Rule]:
    try:
        return parse_equations(text)
    except BadInput as error:
        raise BadInput(f"An equation in the trace cannot be read: {error}") from error
