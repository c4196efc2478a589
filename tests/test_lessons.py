"""Every lesson is played to its end, and what it claims is held against the engine."""

import re
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from engine import BadInput
from engine.costs.ledger import Ledger
from engine.stepping.run import Reason
from onnxstep.samples import SAMPLES
from onnxstep.ui.teaching.lesson import Choice, Verb
from onnxstep.ui.teaching.lesson_file import lesson_files, read_lesson
from onnxstep.ui.teaching.markdown import question_in
from onnxstep.ui.teaching.player import Player, proof_of
from rules import select

DOCS = (Path(__file__).parents[1] / "docs" / "teaching.md").read_text("utf-8")
NUMBERS = ["None", "One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine", "Ten"]
WORDS = dict(enumerate(NUMBERS))


@cache
def player(name):
    return Player(read_lesson(lesson_files()[name]))


def played(name, number):
    """A part's right answer, and what the engine does in it."""
    before = player(name).play(number - 1, revealed=False).end
    scene = player(name).play(number - 1, revealed=True)
    graph, ledger = scene.stepper.graph, Ledger(scene.stepper)
    steps = scene.end.path()[before.number + 1 :]
    part = player(name).lesson.parts[number - 1]
    return SimpleNamespace(
        answer=next(choice.text for choice in part.choices if choice.is_right),
        scene=scene,
        graph=graph,
        nodes=tuple(WORDS.get(step.node_count) for step in (before, scene.end)),
        ops=[node.op_type for node in graph.walk() if not node.tensor],
        removed=[node.label for step in steps for node in step.patch.removed if not node.tensor],
        refusal=scene.refusal and scene.refusal.failure.text,
        verdict=scene.end.verdict,
        original=ledger.cost(scene.stepper.steps[0]),
        cost=ledger.cost(scene.end),
    )


def test_the_lessons_come_in_order():
    assert list(lesson_files()) == [
        "patterns",
        "folding",
        "fusion",
        "transposes",
        "branches",
        "order",
        "other_tool",
        "attention",
        "quantising",
        "proofs",
    ]


@pytest.mark.parametrize("name", lesson_files())
def test_a_lesson_asks_before_it_shows_and_keeps_the_outputs(name):
    for index, part in enumerate(player(name).lesson.parts):
        assert part.explanation and all(each.is_right or each.feedback for each in part.choices)
        assert player(name).play(index, revealed=False).verb is None
        scene = player(name).play(index, revealed=True)
        assert scene.verb is not None
        own_steps = [step for step in scene.end.path()[1:] if step.origin.rule]
        assert {step.verdict for step in own_steps} <= {"identical", "rounding"}
    assert scene.stepper.check_outputs().verdict in ("identical", "rounding")


def test_other_tool():
    steps = played("other_tool", 3).scene.end.path()[1:]
    assert [each.verdict for each in steps] == ["identical", "differs", "identical"]
    assert played("other_tool", 2).removed[0] == "padded"
    assert played("other_tool", 4).refusal in steps[1].origin.notes[0].text


def test_quantising():
    assert "outlier weight" in played("quantising", 1).scene.end.origin.notes[0].text
    assert played("quantising", 2).verdict == "differs"
    last = played("quantising", 3)
    search = last.scene.answer.search
    assert last.answer == " and ".join(f"`{name}`" for name in last.scene.answer.mended.exclude)
    assert last.scene.answer.is_met and 0.08 < search.comparison.error < 0.15
    worst = search.comparison.ranked[0]
    assert worst.removed == ["side"] and search.effects[worst] == min(search.effects.values())


def test_proofs():
    integers, floats, needle = (proof_of(played("proofs", n).scene.claim) for n in (1, 2, 4))
    assert (integers.status, floats.status) == ("proved", "proved_over_reals")
    third = played("proofs", 3)
    assert third.answer == f"`{third.verdict}`"
    big, one = np.float32(1e8), np.float32(1)
    assert ((big + -big) + one, big + (-big + one)) == (1, 0)
    assert needle.status == "refuted" and "solver" in needle.scope and needle.agreed >= 200


def test_patterns():
    first = played("patterns", 1)
    assert first.answer == f"`{first.graph.producer('neg2').inputs[0]}`"
    assert (first.removed, first.verdict) == (["copy"], "identical")
    second = played("patterns", 2)
    assert second.nodes == ("Five", second.answer) and "Neg" not in second.ops
    third = played("patterns", 3)
    assert third.answer == f"Only `{', '.join(third.removed)}`"
    fourth = played("patterns", 4)
    assert "guard fails" in fourth.answer
    assert "float32" in fourth.refusal and "int32" in fourth.refusal


def test_the_negations_do_not_match_at_the_start():
    stepper = player("patterns").play(0, revealed=False).stepper
    assert "drop_double_negation" not in [match.rule.name for match in stepper.matches()]


def test_folding():
    first = played("folding", 1)
    assert first.answer.startswith(f"`{', '.join(first.removed)}`")
    assert first.graph.constant(first.graph.producer("scaled").inputs[1]).array == 4
    second = played("folding", 2)
    assert second.answer == "No" and "dynamic" in second.refusal
    sets = second.scene.stepper.checker.baseline.input_sets
    assert [len(each.values["tokens"]) for each in sets] == [2, 1]
    third = played("folding", 3)
    assert third.answer == f"Only `{', '.join(third.removed)}`"
    fourth = played("folding", 4)
    assert fourth.nodes == ("Five", fourth.answer) and fourth.ops == ["Div", "Reshape"]
    target = fourth.graph.constant(fourth.graph.producer("heads").inputs[1])
    assert target.array.tolist() == [0, 5, 2, 8]


def test_fusion():
    first = played("fusion", 1)
    assert (first.answer, first.verdict) == ("Different in the last digits", "rounding")
    second = played("fusion", 2)
    assert second.answer == f"`{second.verdict}`"
    assert second.cost.flops > 0.9 * second.original.flops
    assert second.cost.bytes_moved < 0.7 * second.original.bytes_moved
    third = played("fusion", 3)
    assert "still needed" in third.answer and "also read by y" in third.refusal


def test_transposes():
    first = played("transposes", 1)
    assert first.answer == "No" and "comes from Relu" in first.refusal
    second = played("transposes", 2)
    (bias,) = (node.tensor.array for node in second.scene.end.patch.added if node.tensor)
    assert second.answer == f"`{list(bias.shape)}`"
    third = played("transposes", 3)
    assert third.answer == "Nothing at all" and third.cost == third.original
    fourth = played("transposes", 4)
    assert fourth.answer == NUMBERS[fourth.ops.count("Transpose")]
    assert fourth.cost.flops == fourth.original.flops
    assert fourth.cost.bytes_moved < fourth.original.bytes_moved


def test_branches():
    first = played("branches", 1)
    assert first.nodes == ("Eight", first.answer) and len(first.removed) == 2
    second = played("branches", 2)
    assert second.nodes[1] == second.answer
    third = played("branches", 3)
    assert third.nodes[1] == "Seven"
    assert third.answer == "They stay the same" and third.cost.flops == third.original.flops
    assert third.cost.bytes_moved > third.original.bytes_moved


def test_order():
    first = played("order", 1)
    assert first.answer == NUMBERS[first.ops.count("BatchNormalization")]
    assert first.nodes[1] == "Four"
    second = played("order", 2)
    assert second.nodes == ("Four", second.answer) and second.ops == ["Conv", "Split"]
    assert (second.scene.verb, second.scene.abandoned) == (Verb.COMPARE, first.scene.end)
    assert select("combine_parallel_convs")[0].late
    third = played("order", 3)
    assert "forever" in third.answer and third.scene.stop.reason is Reason.CYCLE


LESSON = """\
---
model: resnet_block
rules: drop_identity, fuse_batch_norm_into_conv
---
# Mine

## One

Before.

- [ ] No
  Look
  again.
- [x] Yes

```steps
apply drop_identity
```

After.
"""


def play_file(folder, text, encoding="utf-8"):
    path = folder / "mine.md"
    path.write_bytes(text.encode(encoding))
    lesson = read_lesson(path)
    return lesson, Player(lesson).play(len(lesson.parts) - 1, revealed=True)


def test_a_lesson_file_is_read_into_its_pieces(tmp_path):
    lesson, scene = play_file(tmp_path, LESSON)
    (part,) = lesson.parts
    assert (lesson.name, lesson.title, part.title) == ("mine", "Mine", "One")
    assert (part.text, part.explanation) == ("Before.", "After.")
    assert [(c.text, c.is_right, c.feedback) for c in part.choices] == [
        ("No", False, "Look again."),
        ("Yes", True, ""),
    ]
    assert scene.end.origin.rule.name == "drop_identity"


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + LESSON.replace("\n", "\r\n"),
        LESSON.replace("\n", "  \n"),
        LESSON.replace("- [x]", "* [X]").replace("  Look", "\tLook").replace("```", "~~~"),
        LESSON.replace(": resnet_block", ': "resnet_block"').replace("rules: ", "rules: [")
        .replace("into_conv", "into_conv]"),
        LESSON.replace("rules: ", "rules:\n  - ").replace(", fuse", "\n  - fuse"),
        LESSON.replace("- [", "  - [").replace("  Look\n  again", "    Look\n    again"),
        LESSON.replace("- [ ]", "1. [ ]").replace("- [x]", "2) [x]"),
        LESSON.replace("- [ ]", "- []").replace("  Look\n  again", "Look\nagain"),
        LESSON.replace("# ", "#\u00a0").replace("- [", "-\u00a0["),
        LESSON.replace("model: ", "model:").replace("rules: ", "  rules:\t"),
        LESSON.replace("drop_identity, fuse_batch_norm_into_conv", '"drop_identity", "fuse_batch_norm_into_conv"'),  # noqa: E501
        LESSON.replace("resnet_block", "resnet_block  # a sample\n# and the rules"),
        LESSON.replace("# Mine", "<!-- 5 min -->\n# Mine").replace("Yes", "Yes <!-- sure -->")
        .replace("Before.", "Before. <!-- ask\nfirst -->\n\n<!--\n- [x] Old\n\n## Cut\n-->"),
        LESSON.replace("```steps", "```Step").replace("## One", "One\n---"),
    ],
)  # fmt: skip
def test_a_lesson_as_editors_save_it_is_the_same_lesson(tmp_path, saved):
    (clean, _), (lesson, scene) = play_file(tmp_path, LESSON), play_file(tmp_path, saved)
    assert scene.end.number == 1 and not lesson.warnings
    assert select(lesson.rules) == select(clean.rules)
    assert (lesson.parts[0].choices, lesson.parts[0].text) == (clean.parts[0].choices, "Before.")


@pytest.mark.parametrize("name", ["net #2.onnx", "a: b.onnx", "[draft] *net.onnx", "@é 'x'.onnx"])
def test_a_models_name_needs_no_quotes(tmp_path, name):
    (tmp_path / name).write_bytes(SAMPLES["resnet_block"].read_bytes())
    lesson, _ = play_file(tmp_path, LESSON.replace("resnet_block", name))
    assert lesson.parts[0].model.name == name


@pytest.mark.parametrize(
    ("written", "text", "feedback"),
    [
        ("[1, 4, 1, 1]", "[1, 4, 1, 1]", ""),
        ("(b) Two\n  They cancel.", "(b) Two", "They cancel."),
        ("Yes\n  onnxruntime agrees.", "Yes", "onnxruntime agrees."),
        ("Only the one that\n  copies\n  It is idle.", "Only the one that copies", "It is idle."),
        ("The shape `[1, 4,\n  1, 1]`", "The shape `[1, 4, 1, 1]`", ""),
        ("It " * 18 + "and\n  Dropout", "It " * 18 + "and Dropout", ""),
        ("It " * 30 + "is\n  Quite so.", "It " * 30 + "is", "Quite so."),
        ("`<!-- this -->` <b>", "`<!-- this -->` <b>", ""),
    ],
)
def test_a_choice_may_be_a_shape_or_go_on_in_the_next_line(tmp_path, written, text, feedback):
    lesson, _ = play_file(tmp_path, LESSON.replace("Yes", written))
    assert lesson.parts[0].choices[1:] == (Choice(text, True, feedback),)


@pytest.mark.parametrize(
    ("old", "new", "warning"),
    [
        ("```steps", "```", "line 16: this block never runs"),
        ("```steps", "```stpes", "line 16: this block never runs"),
        ("After.", "After.\n\n    ```steps\n    run\n    ```", "line 22: indented steps"),
        ("After.", "After.\n\n    run", "line 22: indented steps"),
        ("After.", "- ( ) No\n- (x) Yes", "line 20: this is shown as text"),
        ("After.", "• [ ] No\n\n• [x] Yes", "line 20: this is shown as text"),
        ("After.", "• No\n• Yes", "line 20: this is shown as text"),
        ("After.", "a) No\nb) Yes", "line 20: this is shown as text"),
        ("After.", "After.\n---", 'line 21: "---" right under text'),
        ("After.", "<!-- After.", "line 20: this comment is never closed"),
    ],
)
def test_a_likely_slip_gets_a_warning_and_the_lesson_opens(tmp_path, old, new, warning):
    lesson, _ = play_file(tmp_path, LESSON.replace(old, new))
    assert lesson.warnings[0].startswith(f"mine.md, {warning}")


def test_steps_that_are_only_shown_and_links_are_no_slips(tmp_path):
    text = "```text\nrun\n```\n\n- [x](https://onnx.ai) is a link\n- [x][0] is an index"
    lesson, _ = play_file(tmp_path, LESSON.replace("After.", text))
    assert (lesson.warnings, lesson.parts[0].explanation) == ((), text)
    assert not any(read_lesson(path).warnings for path in lesson_files().values())


def test_the_question_stays_with_the_code_below_it():
    question = "What is `y`?\n\n```\na = Neg(x)\n\ny = Neg(a)\n```"
    assert question_in(f"Some words.\n\n{question}") == question


def test_headings_and_choices_in_a_code_block_are_text(tmp_path):
    code = "```\n## not a part\n- [x] not a choice\n```"
    lesson, _ = play_file(tmp_path, LESSON.replace("Before.", code))
    assert [part.text for part in lesson.parts] == [code]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (LESSON, "", "must start with"),
        ("model: resnet_block\n", "", 'has no "model'),
        ("model:", "modle:", 'line 2: .*not "modle"'),
        ("resnet_block", "resnet_blok", "line 2: .*neither a sample.*resnet_block"),
        ("resnet_block", "x" * 5000, "line 2: .*neither a sample"),
        ("resnet_block", "mine.md", "not an ONNX model|not valid ONNX"),
        ("drop_identity, ", "drop_identiy, ", 'line 3: .*no rule or set "drop_identiy"'),
        ("drop_identity, ", "[drop_identity, ", "line 3: the settings are not valid YAML"),
        ("# Mine\n", "", "needs a title"),
        ("## One", "One", "line 7: text belongs in a part"),
        ("[x]", "[ ]", "line 7: exactly one choice"),
        ("[ ]", "[x]", "line 7: exactly one choice"),
        ("After.", "After.\n- [ ] More", "line 21: a part has one question"),
        ("After.", "![](picture.png)", "line 20: .*images"),
        ("```\n\nAfter", "After", "line 16: this block is never closed"),
        ("```\n\nAfter.", "\n## Two\n\n```steps\nrun\n```", "line 16: this block is never closed"),
        ("After.", "After.\n##Two", "line 21: a heading needs a space"),
        ("- [ ] No\n  Look\n  again.\n-", "    - [ ] No\n    -", "line 11: start a choice at the"),
        ("- [ ] No", "- No", "line 11: start every choice with"),
        ("- [x]", "  - [x]", "line 14: indent all choices alike"),
        ("  Look\n  again.", "\nLook again.\n", "line 13: indent feedback"),
        (
            "```steps\napply drop_identity\n```",
            "  ```steps\n  run\n  ```",
            "line 16: .*left margin",
        ),
        ("apply drop", "aply drop", 'line 17: "aply" is not a step'),
        ("apply drop_identity", "explain drop_identity", 'line 17: .*"explain RULE at NODE"'),
        ("apply drop_identity", "apply fold_shape", "line 17: fold_shape is not in the lesson"),
        ("apply drop_identity", "apply drop_identity at shortcutt", "line 17: .*shortcut"),
        ("apply drop_identity", "apply drop_identity at relu1", "line 17: the rule does not fire"),
        ("apply drop_identity", "explain drop_identity at shortcut", "line 17: .*no refusal"),
        ("apply drop_identity", "run\napply drop_identity", "line 18: .*matches nowhere"),
        ("apply drop_identity", "run\nexplain drop_identity at dropout", "line 18: .*has removed"),
        ("apply drop_identity", "compare", 'line 17: "compare" needs two branches'),
    ],
)
def test_a_faulty_lesson_gets_a_message(tmp_path, old, new, message):
    assert old in LESSON
    with pytest.raises(BadInput, match=message) as fault:
        play_file(tmp_path, LESSON.replace(old, new))
    assert "mine.md" in str(fault.value)


def test_a_lesson_that_is_not_utf8_gets_a_message(tmp_path):
    with pytest.raises(BadInput, match="not UTF-8"):
        play_file(tmp_path, LESSON, "utf-16")


def test_a_teachers_lessons_come_first_by_their_numbers(tmp_path):
    for name in ("10-last.md", "2-fusion.MD", "README.md", ".hidden.md", "model.onnx"):
        (tmp_path / name).write_text(LESSON)
    files = lesson_files(tmp_path)
    assert list(files)[:3] == ["fusion", "last", "patterns"]
    assert files["fusion"].parent == tmp_path and len(files) == len(lesson_files()) + 1


def test_a_run_that_matches_nothing_says_so(tmp_path):
    _, scene = play_file(tmp_path, LESSON.replace("apply drop", "run\nrun drop"))
    assert scene.remarks == ("Running drop_identity takes no step: nothing matches.",)


def test_two_lessons_that_differ_only_in_their_numbers_are_both_listed(tmp_path):
    for name in ("7-intro.md", "8-intro.md"):
        (tmp_path / name).write_text(LESSON)
    assert list(lesson_files(tmp_path))[:2] == ["intro", "8-intro"]


def test_the_lesson_in_the_docs_plays_as_it_says(tmp_path):
    example = re.search(r"````markdown\n(.*?)````", DOCS, re.DOTALL)[1]
    lesson, scene = play_file(tmp_path, example)
    assert [choice.text for choice in lesson.parts[0].choices if choice.is_right] == ["Two"]
    assert scene.stepper.steps[0].node_count - scene.end.node_count == 2


def test_the_class_plan_links_to_every_lesson():
    assert set(re.findall(r"\| `/\?lesson=(\w+)`", DOCS)) == set(lesson_files())


def test_attention():
    first = played("attention", 1)
    assert len(first.removed) == 5 and {"Attention", "Max"} <= set(first.ops)
    second = played("attention", 2)
    assert (len(second.ops), second.ops.count("Reshape"), second.ops.count("Transpose")) == (
        12,
        4,
        4,
    )
    third = played("attention", 3)
    assert NUMBERS[len(third.ops)] == third.answer
    fourth = played("attention", 4)
    assert "Concat" in fourth.answer and "keys should come from Concat" in fourth.refusal
