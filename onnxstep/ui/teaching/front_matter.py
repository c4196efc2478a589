"""The YAML between the two `---` lines at the top of a lesson."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path

import yaml

from engine import BadInput
from onnxstep.ui.teaching.markdown import Line

_SETTINGS = ("model", "rules")
_SETTING = re.compile(r"\s*(model|rules)\s*:\s*(.*)")


def split_settings(path: Path, lines: list[Line]) -> tuple[dict[str, Line], list[Line]]:
    """The settings, with a list as its items between commas, and the lines after them."""
    dashes = [index for index, line in enumerate(lines) if line.text == "---"]
    if len(dashes) < 2 or dashes[0] != 0:
        raise BadInput(f'{path.name} must start with "model:" and "rules:" between two --- lines.')
    own = lines[1 : dashes[1] + 1]
    settings = {}
    for key, value in _entries(own, path.parent):
        line = own[key.start_mark.line]
        if key.value not in _SETTINGS:
            raise line.error(f'the settings are "model: ..." and "rules: ...", not "{key.value}".')
        items = value.value if isinstance(value, yaml.SequenceNode) else [value]
        if not all(isinstance(each, yaml.ScalarNode) for each in items):
            raise line.error(f'"{key.value}:" takes names, and no settings of its own.')
        settings[key.value] = line._replace(text=", ".join(each.value for each in items))
    for name in _SETTINGS:
        if name not in settings or not settings[name].text:
            raise BadInput(f'{path.name} has no "{name}: ..." among its settings.')
    return settings, lines[dashes[1] + 1 :]


def _entries(lines: list[Line], folder: Path) -> list[tuple[yaml.Node, yaml.Node]]:
    """Nodes keep their line, and every value stays text: `model: 1.10` is no number."""
    try:
        text = "\n".join(_as_yaml(line.text, folder) for line in lines[:-1])
        root = yaml.compose(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        line = lines[min(mark.line, len(lines) - 1) if mark else 0]
        raise line.error(f"the settings are not valid YAML: {problem}.") from error
    if root and not isinstance(root, yaml.MappingNode):
        raise lines[0].error('the settings are "model: ..." and "rules: ...".')
    return root.value if root else []


def _as_yaml(text: str, folder: Path) -> str:
    """Lessons of the first release need no quotes around a file's name, and may indent freely."""
    if not (setting := _SETTING.fullmatch(text)):
        return re.sub(r"^\s*- ", "  - ", text)
    name, value = setting.groups()
    if name == "rules":
        value = re.sub(r"""["']""", "", value).replace("\t", " ")
    elif os.path.isfile(folder / (file := value.strip("\"'"))):
        value = json.dumps(file, ensure_ascii=False)
    return f"{name}: {value}"
