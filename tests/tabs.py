"""A tab of the app, without a browser."""

from engine import Stepper
from engine.equation import parse_equations
from engine.files.load import parse
from onnxstep.ui.state import source
from onnxstep.ui.state.source import Source
from onnxstep.ui.state.tab import Tab
from onnxstep.ui.state.workspace import Workspace

HEADER = '<ir_version: 8, opset_import: ["" : 17]>'
SUM = f"{HEADER} g (float[8] a, float[8] b) => (float[8] y) {{ y = Add(a, b) }}"


def tab_on(sample="resnet_block", workspace=None):
    tab = Tab(workspace or Workspace())
    tab.load(source.from_sample(sample))
    return tab


def example(text, equations, tab=None):
    stepper = Stepper(parse(text), parse_equations(equations))
    return (tab or Tab(Workspace())).open_example(stepper, Source("example"))


def type_in(model, equations):
    model.choose(model.choice.with_equations(equations, parse_equations(equations)))


def run_to_the_end(model):
    model.start_run()
    model.run.task.result()
    model.catch_up()
    assert not model.running
    return model.notice


def rule_names(model):
    return [step.origin.name for step in model.stepper.timeline()[1:]]
