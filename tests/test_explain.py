"""Why not here? The engine's answers."""

import pytest

from engine import BadInput, Stepper, load, optimize
from engine.equation import parse_equations
from engine.explain import Explainer, State, find_node
from engine.explain.marks import marked
from engine.files.load import parse
from engine.files.save import to_bytes
from engine.stepping.run import run
from onnxstep.catalogue.examples import example, near_miss
from onnxstep.samples import SAMPLES
from rules import select
from rules.catalogue import RULES
from tests.debugging import CONVS, NEGATIVE_ZERO, TRANSPOSES

FUSE = RULES["fuse_batch_norm_into_conv"]
HEAD = '<ir_version: 8, opset_import: ["" : 18]>'


def opened(path, rules="default"):
    return Stepper(load(path), select(rules), check=False)


def ask(stepper, rule, name):
    explainer = Explainer(stepper)
    return explainer, explainer.rule_at_node(rule, find_node(stepper, name))


def test_near_misses_are_grouped_by_cause_with_the_nearest_first():
    survey = Explainer(opened(CONVS)).survey(FUSE)
    assert [each.node.name for each in survey.matches] == ["bn_good"]
    places = [[miss.node.name for miss in cause.misses] for cause in survey.causes]
    assert places == [["bn_shared"], ["bn_negative"], ["bn_apart"]]


def test_misses_with_one_cause_are_counted_together():
    survey = Explainer(opened(CONVS)).survey(RULES["fuse_pad_into_conv"])
    assert [len(cause.misses) for cause in survey.causes] == [4]


@pytest.mark.parametrize("name", ["bn_shared", "conv_shared", "features", "b3"])
def test_any_node_of_the_match_may_be_named(name):
    _, finding = ask(opened(CONVS), FUSE, name)
    assert finding.state is State.MISSES
    assert 'also the graph output "features"' in finding.summary


@pytest.mark.parametrize("name", RULES)
def test_every_node_of_a_match_leads_to_a_match(name):
    rule, graph = RULES[name], example(name).load()
    explainer = Explainer(Stepper(graph, [rule], check=False))
    match = explainer.survey(rule).matches[0].attempt
    for node in match.matched:
        assert explainer.rule_at_node(rule, node).state is State.MATCHES, node


@pytest.mark.parametrize("name", RULES)
def test_every_near_miss_is_explained_and_has_a_part_to_mark(name):
    rule, miss = RULES[name], near_miss(name)
    survey = Explainer(Stepper(miss.load(), [rule], check=False)).survey(rule)
    findings = [each for cause in survey.causes for each in cause.misses]
    meant = next(each for each in findings if miss.why in each.summary)
    assert marked(meant.attempt).failure.part in rule.pattern.parts()


def test_a_guard_shows_its_values_and_line_and_marks_the_operand_that_it_reads():
    _, finding = ask(opened(CONVS), FUSE, "negative")
    failure = marked(finding.attempt).failure
    assert "is -0.9999" in failure.text
    assert failure.source.code.startswith("need(")
    assert (str(failure.part), failure.node.label) == ("const(var)", "negative")


def test_a_node_with_the_wrong_reader_is_told_which_it_has():
    _, finding = ask(opened(CONVS), RULES["fuse_shift_into_conv"], "conv_good")
    assert "read by Add or Sub, but is read by BatchNormalization (node bn_good)" in finding.summary


def test_a_node_whose_op_is_not_in_the_pattern_is_told_so():
    _, finding = ask(opened(TRANSPOSES), FUSE, "relu")
    assert "BatchNormalization" in finding.summary
    assert finding.summary.endswith("but relu is Relu")


@pytest.mark.parametrize("name", ["conv_apart", "copy", "bn_apart"])
def test_an_open_match_that_would_let_the_rule_fire_is_found(name):
    explainer, finding = ask(opened(CONVS), FUSE, name)
    assert list(map(str, explainer.enablers(finding))) == ["drop_identity at copy"]


def test_a_match_that_is_not_open_or_does_not_help_is_not_advised():
    for stepper, name in (opened(CONVS, "fuse"), "bn_apart"), (opened(CONVS), "bn_shared"):
        explainer, finding = ask(stepper, FUSE, name)
        assert explainer.enablers(finding) == []


def test_several_matches_in_a_row_are_advised_and_do_let_it_fire():
    graph = parse(f"""{HEAD} m (float[2] x) => (float[2] y) <float k = {{-1}}>
        {{ a = Abs(k)  b = Sqrt(a)  y = Mul(x, b) }}""")
    stepper = Stepper(graph, select("default"), check=False)
    explainer, finding = ask(stepper, RULES["drop_neutral_operand"], "y")
    chain = explainer.enablers(finding)
    assert list(map(str, chain)) == ["fold_constants at a", "fold_constants at b"]
    for match in chain:
        stepper.apply(match)
    assert ask(stepper, RULES["drop_neutral_operand"], "y")[1].state is State.MATCHES


def test_at_a_node_the_nearest_miss_comes_first():
    stepper = opened(CONVS)
    for name in ("conv_apart", "conv_shared", "bn_negative"):
        findings = Explainer(stepper).at_node(find_node(stepper, name), stepper.rules)
        assert findings[0].rule is FUSE
        assert RULES["merge_transposes"] not in [each.rule for each in findings]


def test_a_rule_that_is_switched_off_says_so():
    stepper = opened(CONVS, "simplify")
    assert ask(stepper, FUSE, "conv_good")[1].state is State.SWITCHED_OFF
    _, miss = ask(stepper, FUSE, "conv_shared")
    assert (miss.state, miss.is_on) == (State.MISSES, False)


def test_a_match_that_a_run_would_lose_names_its_rival():
    explainer, finding = ask(opened(TRANSPOSES), RULES["merge_transposes"], "swap")
    assert str(explainer.rival(finding)) == "drop_identity_transpose at idle"
    explainer, finding = ask(opened(CONVS), FUSE, "bn_good")
    assert explainer.rival(finding) is None


@pytest.mark.parametrize("name", ["idle", "swap", "y"])
def test_a_consumed_match_leads_to_the_step_that_consumed_it(name):
    stepper, merge = opened(TRANSPOSES), RULES["merge_transposes"]
    run(stepper)  # a later step moves `swap` past the Relu, where it makes y
    explainer, finding = ask(stepper, merge, name)
    assert stepper.current.number > 1
    assert (finding.state, finding.step) == (State.CONSUMED, stepper.steps[1])
    assert [each.step for each in explainer.survey(merge).consumed] == [stepper.steps[1]]


def test_a_match_is_also_consumed_by_a_step_that_gives_it_another_reader():
    graph = parse(f"""{HEAD} m (float[2] x) => (float[2] y, float[2] z)
        {{ a = Neg(x)  y = Exp(a)  b = Neg(x)  z = Abs(b) }}""")
    (rule,) = parse_equations("Exp(Neg(x)) => Reciprocal(Exp(x))")
    stepper = Stepper(graph, [RULES["merge_duplicates"], rule], check=False)
    step = stepper.apply(stepper.matches()[-1])
    explainer, finding = ask(stepper, rule, "y")
    assert (finding.state, finding.step) == (State.CONSUMED, step)
    assert len(explainer.survey(rule).consumed) == 1


def test_a_match_that_outlives_a_step_is_not_called_consumed():
    stepper = opened(SAMPLES["resnet_block"])
    run(stepper)  # fuse_pad_into_conv replaces Convs, whose batch norms are fused afterwards
    survey = Explainer(stepper).survey(FUSE)
    assert (len(survey.applied), survey.consumed) == (3, [])


def test_a_rule_that_has_fired_here_says_at_which_step():
    stepper = opened(CONVS)
    run(stepper)
    for name in ("conv_good", "b1"):
        _, finding = ask(stepper, FUSE, name)
        assert (finding.state, finding.step) == (State.APPLIED, stepper.steps[1])


def test_a_match_that_was_left_out_says_why():
    stepper = Stepper(load(NEGATIVE_ZERO), select("default"))
    culprit = optimize(stepper).left_out[0]
    _, finding = ask(stepper, RULES["drop_neutral_operand"], "sum")
    assert (finding.state, finding.step) == (State.LEFT_OUT, culprit)


@pytest.mark.parametrize("sample", ["channels_last", "if_branches", "loop_body"])
def test_asking_changes_nothing(sample):
    asked, untouched = opened(SAMPLES[sample]), opened(SAMPLES[sample])
    for stepper in (asked, untouched):
        run(stepper, limit=3)
    explainer = Explainer(asked)
    for node in list(asked.graph.walk()):
        for finding in explainer.at_node(node, asked.rules):
            explainer.rival(finding)
    explainer.survey(RULES["merge_transposes"])
    for stepper in (asked, untouched):
        run(stepper)
    assert to_bytes(asked.graph) == to_bytes(untouched.graph)


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("bn_shard", "Did you mean bn_shared"),
        ("x", "an input of the model, not a node. It is read by conv_good"),
        ("", 'no node or value ""'),
    ],
)
def test_a_mistyped_node_gets_the_nearest_names(name, hint):
    with pytest.raises(BadInput, match=hint):
        find_node(opened(CONVS), name)


def test_the_end_of_a_long_name_and_a_repeated_name_get_hints():
    graph = parse(f"""{HEAD} m (float[2] x) => (float[2] y)
        {{ ["/encoder/first/attention/Neg"] a = Neg(x)  [double] b = Abs(a)
           [double] y = Exp(b) }}""")
    stepper = Stepper(graph, [], check=False)
    with pytest.raises(BadInput, match="Did you mean /encoder/first/attention/Neg"):
        find_node(stepper, "neg")
    with pytest.raises(BadInput, match="Name an output, such as b, y"):
        find_node(stepper, "double")
