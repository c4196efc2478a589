"""Where did this node come from?"""

import pytest

from engine import Stepper, load
from engine.explain.provenance import provenance
from engine.stepping.run import run
from onnxstep.samples import SAMPLES
from rules import select


def finished(sample):
    stepper = Stepper(load(SAMPLES[sample]), select("default"), check=False)
    original = dict(stepper.graph.nodes)
    run(stepper)
    return stepper, original


def test_a_node_leads_back_through_two_fusions_to_three_original_ops():
    stepper, _ = finished("resnet_block")
    story = provenance(stepper.timeline(), stepper.graph.producer("stem_bn"))
    rules = [step.origin.name for step in story.makers]
    assert rules == ["fuse_batch_norm_into_conv", "fuse_pad_into_conv"]
    ops = [node.kind for node in story.originals if not node.tensor]
    assert ops == ["Pad", "Conv", "BatchNormalization"]


def test_an_original_node_knows_the_step_that_removes_it():
    stepper, original = finished("resnet_block")
    dropout = next(node for node in original.values() if node.kind == "Dropout")
    story = provenance(stepper.timeline(), dropout)
    assert (story.made_by, story.originals) == (None, [dropout])
    assert story.removed_by.origin.name == "drop_identity"


@pytest.mark.parametrize("sample", SAMPLES)
def test_every_node_at_every_step_leads_back_to_the_original_model(sample):
    stepper, original = finished(sample)
    for step in stepper.timeline():
        stepper.goto(step)
        for node in stepper.graph.walk():
            story = provenance(stepper.timeline(), node)
            assert story.originals
            assert all(each.id in original for each in story.originals)
            assert (story.made_by is None) == (node.id in original)
            assert story.made_by is None or story.made_by.number <= step.number
