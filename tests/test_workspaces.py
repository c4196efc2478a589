"""A browser's list of open models: only the user closes one, and links lead back to them."""

import gc
import weakref
from dataclasses import replace
from urllib.parse import parse_qsl

import onnx
import pytest

from engine import BadInput, InputSettings
from engine.check import free_dims
from engine.stepping import Breakpoints, Target
from onnxstep.markup.comparison import outside
from onnxstep.ui.state import exports, link, source
from onnxstep.ui.state.comparing import Comparing, last_comparison
from onnxstep.ui.state.registry import Registry
from onnxstep.ui.state.tab import Tab
from onnxstep.ui.state.trace_opening import TraceOpening
from onnxstep.ui.state.workspace import Workspace
from onnxstep.wording.comparing import kinds, places
from tests.tabs import HEADER, SUM, example, rule_names, run_to_the_end, tab_on, type_in

pytestmark = pytest.mark.usefixtures("app_options")


def address(tab):
    return dict(parse_qsl(link.address_of(tab, tab.model)))


def tab_at(words, workspace=None):
    link.follow(tab := Tab(workspace or Workspace()), words)
    return tab


def following(words, workspace=None):
    return tab_at(words, workspace).model


def test_whatever_is_opened_joins_the_list_and_the_rest_stays_as_it_was(tmp_path):
    tab = tab_on()
    first = tab.model
    type_in(first, "mine: Relu(x) => Max(x, 0.0)")
    first.set_inputs(InputSettings(seed=5))
    first.breakpoints = Breakpoints(rules=("mine",))
    first.go_to_number(2)
    trace = exports.write_trace(first, tmp_path).read_bytes()
    type_in(first, "later: Relu(x) => Max(x, 0.0)")

    TraceOpening(tab, first, "t.json", trace).task.result()
    assert (tab.model.choice.equations[:4], tab.model.breakpoints) == ("mine", first.breakpoints)
    tab.convert(first, 21)
    assert (tab.model.stepper.inputs.seed, tab.model.breakpoints) == (5, first.breakpoints)
    example(SUM, "Add(a, b) => Sum(a, b)", tab)
    for _ in range(2):
        tab.load(source.from_uploads({"sum.onnxtxt": bytearray(SUM.encode())}, {})).go_to_number(0)
        tab.model.breakpoints = first.breakpoints
    assert tab.try_to_load(source.from_uploads({"bad.onnx": b""}, {})) is None
    assert [each.title for each in tab.workspace.models] == [
        *("resnet_block", "resnet_block, from t.json", "resnet_block, opset 21", "example"),
        *("sum.onnxtxt", "sum.onnxtxt (2)"),
    ]
    assert (first.stepper.current.number, first.choice.equations[:5]) == (2, "later")
    assert tab.model.choice.names == ("default", "user")


def test_closing_lets_go_of_the_model_and_a_late_click_does_nothing():
    tab = tab_on()
    first, other = tab.model, Tab(tab.workspace)
    other.show(second := tab.load(source.from_sample("if_branches")))
    second.go_to_number(2)
    graph = weakref.ref(second.stepper.graph)
    tab.close(second)
    second.go_to_number(1)
    gc.collect()
    assert graph() is None and tab.model is other.model is first


def test_only_a_browser_that_is_away_for_over_an_hour_makes_room():
    registry = Registry(budget=4 * 2**20)
    away = {"present": 9e9, "minutes": 3500, "hours": 7200}
    models = {name: tab_on(workspace=registry.workspace(name)).model for name in away}
    with registry.connected("present"):
        for name, seconds in away.items():
            registry.workspace(name).last_seen -= seconds
        registry.tidy()
        assert not any(each.is_closed for each in models.values())
        with pytest.raises(BadInput, match=r"no room for another model.* of the server's 4 MB"):
            registry.make_room(3 * 2**20)
    assert [each.is_closed for each in models.values()] == [False, False, True]
    registry.workspace("minutes").last_seen -= 24 * 3600
    registry.tidy()
    assert [each.is_closed for each in models.values()] == [False, True, True]


def test_an_address_leads_back_to_the_open_model_and_nobody_else_to_an_upload():
    tab = tab_on()
    sample = tab.model
    sample.go_to_number(3)
    assert address(tab) == {"sample": "resnet_block", "step": "3"}
    assert following({"sample": "resnet_block", "step": "1"}, tab.workspace) is sample
    assert (sample.stepper.current.number, len(sample.stepper.steps)) == (1, 4)
    upload = tab.load(source.from_uploads({"sum.onnxtxt": SUM.encode()}, {}))
    assert following(address(tab), tab.workspace) is upload
    assert "not open in this browser" in tab_at(address(tab)).notice.text


def test_a_link_shows_the_same_step_after_its_rule_was_switched_off():
    tab = tab_on()
    tab.model.go_to_number(3)
    tab.model.choose(tab.model.choice.without("fuse_pad_into_conv"))
    there = following(address(tab))
    assert rule_names(there) == rule_names(tab.model) and there.notice is None


@pytest.mark.parametrize("change", ["edit", "leave out"])
def test_a_link_that_cannot_show_its_step_says_so_or_takes_the_same_steps(change):
    tab = tab_on()
    model = tab.model
    type_in(model, "mine: Relu(x) => Max(x, 0.0)")
    model.go_to_number(3)
    if change == "edit":
        type_in(model, "mine: Relu(x) => Max(0.0, x)")
    else:
        model.leave_out(model.stepper.steps[2])
        run_to_the_end(model)
    there = following(address(tab))
    same = [[(s.origin.place) for s in m.stepper.current.path()[1:]] for m in (model, there)]
    assert (same[0] != same[1]) == bool(there.notice and "cannot show" in there.notice.text)


@pytest.mark.parametrize(
    "words", [{"example": "merge_transposes"}, {"lesson_model": "lessons/fusion.onnxtxt"}]
)
def test_examples_and_lessons_have_links(words):
    assert following(words | {"step": "1"}).stepper.current.number == 1
    assert tab_at(dict.fromkeys(words, "../x")).notice.kind == "error"


def dynamic_sample():
    tab = tab_on("transformer_layer")
    return tab, {free_dims(tab.model.stepper.graph)[0]: 2}


def test_a_run_leaves_a_dim_that_was_undone_free_and_a_link_keeps_one_that_is_fixed():
    tab, sizes = dynamic_sample()
    model = tab.model
    model.pin(sizes)
    model.go_to_number(0)
    assert "nothing left" in run_to_the_end(model).text and not model.stepper.graph.pinned
    model.goto(model.stepper.steps[1])
    run_to_the_end(model)
    there = following(address(tab))
    assert (there.stepper.graph.pinned, rule_names(there)) == (sizes, rule_names(model))


def test_a_conversion_keeps_the_target_and_another_model_starts_without_it():
    tab, sizes = dynamic_sample()
    tab.model.pin(sizes)
    tab.model.choose(replace(tab.model.choice, target=Target(frozenset(["Gelu"]))))
    converted = tab.convert(tab.model, 21)
    assert (converted.stepper.graph.pinned, converted.stepper.target.forbidden) == (sizes, {"Gelu"})
    assert tab.load(source.from_sample("if_branches")).stepper.target == Target()


def test_a_comparison_that_ends_while_the_user_is_elsewhere_only_joins_the_list():
    tab = tab_on()
    mine, tab.page = tab.model, "Compare"
    work = Comparing.of_sample(tab, "sound_fusions")
    tab.page = "Stepper"
    work.task.result()
    assert tab.model is tab.workspace.recent[0] is mine
    assert last_comparison(tab).title == "transformer_layer.onnx, through onnxruntime:extended"


def test_a_summary_has_the_worst_kind_first_names_bs_values_and_folds_metadata(tmp_path):
    body = "g (float[64] x) => (float[64] y, float[64] z)"
    a = f"{HEADER} {body} {{ n = Neg(x) m = Neg(n) y = Sin(m) t = Relu(x) z = Cos(t) }}"
    nodes = "y = Sin(x) theirs = Max(x, zero) z = Cos(theirs)"
    b = onnx.parser.parse_model(f"{HEADER} {body} <float zero = {{0}}> {{ {nodes} }}")
    onnx.helper.set_model_props(b, {f"key {n}": "value" for n in range(20)})
    files = {"a.onnxtxt": a.encode()}, {"b.onnx": b.SerializeToString()}
    tab = tab_on()
    Comparing(tab, *(source.from_uploads(each, {}) for each in files)).task.result()
    comparison = tab.model.comparison
    assert "at t, in B theirs" in map(places, comparison.findings)
    assert ">14 more</summary>" in outside(comparison)
    Comparing.of_sample(tab, "sound_fusions").task.result()
    errors = [kind.findings[0].error or 0 for kind in kinds(tab.model.comparison)]
    assert errors == sorted(errors, reverse=True) and errors[0] > 0


def test_the_report_says_what_its_costs_were_estimated_for(tmp_path):
    model = tab_on().model
    model.go_to_number(2)
    assert "Estimated for batch = " in exports.write_report(model, 2, tmp_path).read_text()
