"""`onnxstep explain`"""

import json

import onnx
import pytest

from tests.debugging import CONVS, TRANSPOSES, onnxstep
from tests.judge import load_case

FUSE = "fuse_batch_norm_into_conv"


def test_a_rule_gets_its_near_misses_with_counts_checks_and_source():
    done = onnxstep("explain", CONVS, "--rule", FUSE)
    assert done.code == 0
    assert done.out.startswith(f"{FUSE}: 1 match, 3 near misses")
    assert "1 place: the square root must be real" in done.out
    assert "passed  c comes from Conv (node conv_negative)" in done.out
    assert "convs.py:" in done.out
    assert "It would fire if you first applied drop_identity at copy." in done.out


def test_a_node_gets_an_answer_about_that_node_alone():
    done = onnxstep("explain", CONVS, "--rule", FUSE, "--node", "conv_shared")
    assert done.out.startswith(f"{FUSE} does not fire at conv_shared (Conv): features cannot be")
    assert "bn_good" not in done.out


def test_a_node_alone_lists_the_rules_and_those_that_are_off():
    lines = onnxstep("explain", CONVS, "--node", "bn_shared").out.splitlines()
    assert lines[1].startswith(f"  {FUSE}: features cannot be removed")
    assert "  lower_batch_norm: it would match, but the rule is switched off" in lines


def test_json_has_the_documented_keys():
    survey = json.loads(onnxstep("explain", CONVS, "--rule", FUSE, "--json").out)
    assert survey["matches"] == [{"node": "bn_good", "state": "matches"}]
    assert [cause["count"] for cause in survey["near_misses"]] == [1, 1, 1]
    guard, apart = (cause["places"][0] for cause in survey["near_misses"][1:])
    assert guard["checks"][-1]["status"] == "failed"
    assert guard["checks"][-1]["source"]["code"].startswith("need(")
    assert apart["apply_first"] == [{"rule": "drop_identity", "node": "copy"}]


def test_a_rule_that_is_not_selected_is_called_switched_off():
    done = onnxstep("explain", CONVS, "--rule", FUSE, "--node", "bn_good", "--rules", "fold")
    assert "it would match, but the rule is switched off" in done.out


def test_a_rule_file_is_explained_with_its_own_line(tmp_path):
    rules = tmp_path / "mine.txt"
    rules.write_text("\nflat: Relu(x) => x if x.rank == 1\n")
    done = onnxstep("explain", CONVS, "--rule", "flat", "--rule-file", rules)
    assert "x.rank is 4" in done.out
    assert f"{rules}:2" in done.out


def test_with_a_trace_it_names_the_consuming_step_and_where_a_node_came_from(tmp_path):
    trace, ask = tmp_path / "trace.json", ("--rule", "merge_transposes", "--node", "b")
    assert "a run takes drop_identity_transpose" in onnxstep("explain", TRANSPOSES, *ask).out
    onnxstep("optimize", TRANSPOSES, tmp_path / "out.onnx", "--trace", trace)
    done = onnxstep("explain", TRANSPOSES, *ask, "--trace", trace)
    assert "until step 1, drop_identity_transpose at idle, consumed the match" in done.out
    made = json.loads(
        onnxstep("explain", TRANSPOSES, "--node", "y", "--trace", trace, "--json").out
    )
    assert made["provenance"]["made_by"]["rule"] == "sink_transpose_unary"
    assert made["provenance"]["originals"] == ["swap", "relu"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--rule", "fuse_batchnorm_into_conv"], f"Did you mean {FUSE}"),
        (["--rule", "fuse"], "is a set"),
        (["--rule", FUSE, "--node", "bn_god"], "Did you mean bn_good"),
        ([], "Name a rule"),
    ],
)
def test_bad_input_exits_with_2_and_a_hint(arguments, message):
    done = onnxstep("explain", CONVS, *arguments)
    assert (done.code, done.out) == (2, "")
    assert message in done.err


def test_terminal_escapes_in_names_stay_text(tmp_path):
    model, _ = load_case(CONVS)
    model.graph.node[-1].name = "\x1b[2J[bold]"
    onnx.save(model, tmp_path / "model.onnx")
    out = onnxstep("explain", tmp_path / "model.onnx", "--rule", FUSE).out
    assert "\x1b" not in out
    assert r"\x1b[2J[bold]" in out


def test_user_is_named_as_a_set():
    assert '"user" is a set' in onnxstep("explain", CONVS, "--rule", "user").err


def test_what_a_rule_prints_stays_out_of_the_json(tmp_path):
    mine = tmp_path / "mine.py"
    mine.write_text('@rule("y = Conv(*xs)")\ndef chatty(y):\n    print("at", y)\n    need(False)\n')
    done = onnxstep("explain", CONVS, "--rule", "chatty", "--rule-file", mine, "--json")
    assert json.loads(done.out)["rule"] == "chatty"
    assert done.err.startswith("at ")
