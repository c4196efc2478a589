"""`onnxstep rules`"""

import shutil
import sys
import textwrap

from onnxstep.catalogue.gallery import about, is_by_name_only
from onnxstep.catalogue.rule_files import load_rule_files
from onnxstep.cli.options import RuleFiles
from onnxstep.wording.terminal import say
from rules.catalogue import FAMILIES

_NARROWEST_REASON = 40


def rules(rule_files: RuleFiles = None) -> None:
    """List the rules, by set."""
    families = {**FAMILIES, "user": load_rule_files(rule_files or [])}
    column = 4 + max(len(rule.name) for family in FAMILIES.values() for rule in family)
    # In a pipe each rule keeps to one line, for grep.
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    for name, family in families.items():
        if family:
            say(f"{name}: {about(name)}")
            for rule in family:
                reason = rule.reason + " (By name only.)" * is_by_name_only(rule)
                lines = textwrap.wrap(reason, max(width - column, _NARROWEST_REASON))
                say(f"  {rule.name}  ".ljust(column) + f"\n{'':{column}}".join(lines))
            say()
    say("Choose with --rules, as in --rules default,lower_bias. See also the app's Gallery.")
