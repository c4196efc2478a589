import subprocess
import sys
from pathlib import Path

import onnx
import pytest

from engine import Stepper, Verdict, load, optimize
from engine.files.load import from_proto, parse
from engine.files.save import to_bytes
from engine.model.export import to_proto
from engine.rewrite import RuleFault
from onnxstep.catalogue.rule_files import load_rule_files
from onnxstep.samples import SAMPLES

rewriter = pytest.importorskip("onnxscript.rewriter")
ir = pytest.importorskip("onnx_ir")

CASES = Path(__file__).parent / "cases"
COMMON = "from onnxscript.rewriter.rules.common import "
OWN = """
from onnxscript.rewriter import pattern

def halving(op, x, k):
    return op.Relu(op.Div(x, k))

def is_two(context, k, **_):
    return k.const_value.numpy() == 2

def gelu(op, x, **_):
    return op.Gelu(x, _domain="com.microsoft")

to_gelu = pattern.RewriteRule(halving, gelu, is_two)
"""


@pytest.fixture
def rules_of(tmp_path):
    def load_text(text):
        (path := tmp_path / "theirs.py").write_text(text)
        return load_rule_files([path])

    return load_text


def model(body, outputs="float[2,3] y"):
    constants = "<float zero = {0}, float two = {2}, float three = {3}>"
    header = '<ir_version: 8, opset_import: ["" : 18]>'
    return parse(f"{header} g (float[2,3] x) => ({outputs}) {constants} {{ {body} }}")


def failure(rule, graph, value="y"):
    return rule.attempt(graph, graph.producer(value)).failure


@pytest.mark.parametrize(
    ("name", "trap"),
    [("add_0_rule", "tiny_epsilon_is_not_zero"), ("slice_split_rule", "slice_pair_odd_length")],
)
def test_real_faults_end_as_differs(rules_of, name, trap):
    (rule,) = rules_of(COMMON + name)
    stepper = Stepper(load(CASES / "traps" / f"{trap}.onnxtxt"), [rule])
    step = stepper.apply(stepper.next_match())
    assert (step.origin.name, step.verdict) == (name, Verdict.DIFFERS)


@pytest.mark.parametrize("sample", ["resnet_block", "channels_last", "if_branches"])
def test_the_default_set_does_what_it_does_in_onnxscript(rules_of, sample):
    rules = rules_of("from onnxscript.rewriter import _DEFAULT_REWRITE_RULES")
    assert len({each.name for each in rules}) == len(rules) > 30
    stepper = Stepper(load(SAMPLES[sample]), rules)
    theirs = onnx.shape_inference.infer_shapes(to_proto(stepper.graph))
    theirs = rewriter.rewrite(rewriter.rewrite(theirs))  # each is one pass
    result = optimize(stepper)
    assert result.outputs.verdict in (Verdict.IDENTICAL, Verdict.ROUNDING) and not result.left_out
    ours = to_proto(stepper.graph)
    onnx.checker.check_model(ours, full_check=True)
    assert sorted(n.op_type for n in ours.graph.node) == sorted(
        n.op_type for n in theirs.graph.node
    )


def test_operands_commute_only_if_the_rule_says_so(rules_of):
    graph = model("y = Add(zero, x)")
    (plain,) = rules_of(COMMON + "add_0_rule")
    assert "in the other order" in failure(plain, graph).text
    text = "import onnxscript.rewriter as r\nboth = r.RewriteRuleSet([add_0_rule], commute=True)"
    (commuted,) = rules_of(f"{COMMON}add_0_rule\n{text}")
    assert commuted.name == "add_0_rule" and failure(commuted, graph) is None


@pytest.mark.parametrize(
    ("body", "outputs", "explanation"),
    [
        ("h = Mul(x, two) y = Relu(h)", "", "should come from Div, but comes from Mul"),
        ("h = Div(x, three) y = Relu(h)", "", "but k.const_value.numpy() is 3"),
        ("h = Div(x, two) y = Relu(h) z = Neg(h)", ", float[2,3] z", "it is also read by z"),
    ],
)
def test_failures_are_explained_with_their_values(rules_of, body, outputs, explanation):
    (rule,) = rules_of(OWN)
    assert explanation in failure(rule, model(body, "float[2,3] y" + outputs)).text


def test_a_reason_comes_with_its_line_and_values(rules_of):
    (rule,) = rules_of(COMMON + "slice_split_rule")
    check = failure(rule, load(CASES / "traps" / "slice_pair_odd_length.onnxtxt"), "right")
    assert "First begin value is not 0" in check.text and "tolist() is [2]" in check.text
    assert "First begin value" in check.source.code


def test_a_new_domain_is_imported_only_when_the_step_is_taken(rules_of):
    stepper = Stepper(model("h = Div(x, two) y = Relu(h)"), rules_of(OWN))
    original = to_bytes(stepper.graph)
    step = stepper.apply(stepper.next_match())
    assert step.verdict is Verdict.DIFFERS and "was" in step.outcome.reason
    assert "com.microsoft" in [each.domain for each in to_proto(stepper.graph).opset_import]
    stepper.back()
    assert to_bytes(stepper.graph) == original


def test_a_result_may_be_a_choice_that_feeds_another_result(rules_of):
    (rule,) = rules_of("""
from onnxscript.rewriter import pattern

def before(op, x, k):
    shifted = pattern.OrValue([op.Sub(k, x), op.Add(x, k)])
    return op.Neg(shifted), shifted

def after(op, x, k):
    return op.Sub(op.Neg(x), k), op.Add(k, x)

both = pattern.RewriteRule(before, after)
""")
    graph = model("s = Add(x, two) y = Neg(s) z = Abs(s)", "float[2,3] y, float[2,3] z")
    stepper = Stepper(graph, [rule])
    assert stepper.apply(stepper.next_match()).verdict is Verdict.IDENTICAL
    assert graph.producer("s").inputs == ("two", "x")
    assert stepper.check_outputs().verdict is Verdict.IDENTICAL


def test_a_raising_check_is_reported_with_its_line(rules_of):
    stepper = Stepper(model("h = Div(x, x) y = Relu(h)"), rules_of(OWN))
    with pytest.raises(RuleFault, match=r"AttributeError.*theirs\.py, line 8"):
        stepper.next_match()


def test_onnxscript_is_not_imported_for_other_rule_files(tmp_path):
    (path := tmp_path / "r.py").write_text("mine = rule('y = Neg(x)')(lambda x: x)")
    code = "import sys, onnxstep.cli.optimize, onnxstep.catalogue.rule_files as f"
    code += f"; f.load_rule_files([{str(path)!r}])"
    code += "; sys.exit('onnxscript' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=CASES.parents[1])


CORNERS = """
import numpy as np
import onnx_ir as ir
from onnxscript.rewriter.pattern import AttrVar, OrValue, RewriteRule, Var

def absolute(op, x, **_):
    return op.Abs(x)

def negation(op, x):
    return op.Neg(x)

def branches(op, x):
    nodes = [ir.node(kind, [x], outputs=[ir.Value(name=kind)]) for kind in ("Abs", "Exp")]
    then, otherwise = (ir.Graph([], each.outputs, nodes=[each], name="body") for each in nodes)
    always = op.Constant(value=ir.tensor(np.array(True)))
    return op.If(always, then_branch=then, else_branch=otherwise)

def from_text(op, x):
    return op.Cast(op.initializer(ir.tensor(["1"], name="text")), to=1)
"""
BRANCH = "then_branch = t () => (p) { p = Relu(a) }, else_branch = e () => (q) { q = Exp(x) }"


@pytest.mark.parametrize(
    ("arguments", "body", "fires"),
    [
        (
            "lambda op, x: op.Add(op.Neg(x), Var('neg')), absolute",
            "a = Neg(x) y = Add(a, two)",
            True,
        ),
        (
            "lambda op, x: op.Softmax(op.Neg(x), axis=AttrVar('neg')), absolute",
            "a = Neg(x) y = Softmax<axis=0>(a)",
            True,
        ),
        (
            "lambda op, x: op.Clip(x, OrValue([op.Neg(x), Var('low', can_match_none=True)])), "
            "absolute",
            "y = Clip(x)",
            True,
        ),
        (
            "lambda op, x, a: op.ReduceSum(x, a, axes=AttrVar('k', can_match_none=True)), absolute",
            "a = Cast<to=7>(x) y = ReduceSum(x, a)",
            True,
        ),
        (
            "lambda op, x: op.Mul(x, op.Constant(value=AttrVar('k'))), absolute",
            "k = Constant<value = float {2}>() y = Mul(x, k)",
            True,
        ),
        (
            "negation, absolute, lambda _, x: len(x.producer().inputs[0].uses()) == 1",
            "a = Exp(x) b = Sin(a) c = Cos(a) y = Neg(b)",
            False,
        ),
        (
            "negation, absolute, "
            "lambda _, x: isinstance(x.producer().inputs[0].type, ir.SequenceType)",
            "s = SequenceConstruct(x) c = ConcatFromSequence<axis=0>(s) y = Neg(c)",
            True,
        ),
        (
            "lambda op, x: op.Neg(x, _check=lambda _, n: 'layer' in n.metadata_props), absolute",
            "y = Neg(x)",
            True,
        ),
        (
            "lambda op, x: op.Relu(op.Neg(x)), absolute, remove_nodes=False",
            f"a = Neg(x) c = Cast<to=9>(two) y = If(c) <{BRANCH}>",
            False,
        ),
        ("negation, branches", "y = Neg(x)", True),
        ("negation, from_text", "y = Neg(x)", True),
    ],
)
def test_a_rule_fires_just_where_it_does_in_onnxscript(rules_of, arguments, body, fires):
    (rule,) = rules_of(f"{CORNERS}\nmine = RewriteRule({arguments})")
    proto = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["" : 18]>
        g (float[2,3] x) => (y) <float two = {{2}}> {{ {body} }}""")
    proto.graph.node[-1].metadata_props.add(key="layer", value="last")
    theirs = ir.from_proto(onnx.shape_inference.infer_shapes(proto))
    assert bool(rule.forms[0].apply_to_model(theirs)) is fires
    stepper = Stepper(from_proto(proto), [rule], check=False)
    assert not list(stepper.faults())
    assert bool(stepper.matches()) is fires
