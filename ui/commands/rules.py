"""`onnxstep rules`"""

from rules.catalogue import FAMILIES, SETS
from rules.files import load_rule_files
from ui.commands.options import RuleFiles
from ui.terminal import say


def rules(rule_files: RuleFiles = None) -> None:
    """List the rules, by set."""
    families = {**FAMILIES, "user": load_rule_files(rule_files or [])}
    width = max(len(rule.name) for family in families.values() for rule in family)
    for name, family in families.items():
        if family:
            say(f"{name} (part of default)" if family[0] in SETS["default"] else name)
            for rule in family:
                say(f"  {rule.name:{width}}  {rule.reason}")
            say()
