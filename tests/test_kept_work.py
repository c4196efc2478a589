"""What is kept on disk, and what a saved trace brings back, without a browser."""

import errno
import os
import shutil
import sys
import time
from dataclasses import replace

import pytest

from engine import InputSettings
from engine.stepping import Breakpoints, Target
from engine.trace.digests import result_digest
from onnxstep.samples import SAMPLES
from onnxstep.ui.state import exports, source, store
from onnxstep.ui.state.options import options
from onnxstep.ui.state.registry import Registry
from onnxstep.ui.state.tab import Tab
from onnxstep.ui.state.trace_opening import TraceOpening
from tests.tabs import SUM, example, run_to_the_end, tab_on, type_in

pytestmark = pytest.mark.usefixtures("app_options")
FAULTY = '@rule("y = Relu(x)")\ndef faulty(x):\n    return 1 / 0\n'


class Server:
    def __init__(self, root, disk=2**30):
        self.root, self.registry = root, Registry(2**30)
        self.registry.keep_on_disk(root, disk)
        self.workspace = self.registry.workspace("browser")

    def restarted(self):
        self.registry.keep(at_once=True)
        self.registry.store.close()
        return Server(self.root)

    def woken(self):
        waking = self.workspace.wake(self.workspace.asleep[0])
        assert waking.task.result(), waking.error
        return waking.task.result()

    @property
    def files(self):
        return sorted(path.name for path in self.root.glob("*/*/*/*"))


@pytest.fixture
def server(tmp_path):
    return Server(tmp_path / "kept")


def described(model):
    stepper = model.stepper
    return {
        "steps": [(s.parent.id, s.origin.place, s.verdict) for s in stepper.steps[1:]],
        "timeline": [step.id for step in stepper.timeline()],
        "here": (stepper.current.id, result_digest(stepper.graph)),
        "offered": ([rule.name for rule in stepper.rules], stepper.agenda.left_out),
        "settings": (model.choice, model.breakpoints, model.draft, stepper.inputs.seed),
    }


def with_rule_file(monkeypatch, *paths):
    monkeypatch.setattr(sys, "argv", ["app.py", *(f"--rule-file={path}" for path in paths)])
    options.cache_clear()


def through_a_trace(model, folder, meanwhile=lambda: None):
    trace, tab = exports.write_trace(model, folder).read_bytes(), tab_on()
    meanwhile()
    TraceOpening(tab, tab.model, "t.json", trace).task.result()
    return tab.model


def work_on(model, between=lambda: None):
    for change in (
        lambda: model.go_to_number(3),
        lambda: type_in(model, "wrong: Relu(x) => Abs(x)"),
        lambda: model.choose(model.choice.without("drop_identity")),
        lambda: model.set_inputs(InputSettings(seed=7)),
        lambda: model.go_to_number(1),
        lambda: run_to_the_end(model),
        lambda: model.leave_out(model.stepper.current),
        lambda: model.choose(replace(model.choice, target=Target(frozenset(["Gelu"])))),
    ):
        change()
        between()
    model.breakpoints, model.draft = Breakpoints(rules=("wrong",)), "wrong: Relu(x) => Abs("


def test_a_restart_and_a_trace_both_bring_the_whole_history_back(server, tmp_path):
    model = tab_on(workspace=server.workspace).model
    work_on(model, lambda: server.registry.keep(at_once=True))
    assert model.choice.names == ("default", "user") and model.stepper.current.ahead is None
    assert described(through_a_trace(model, tmp_path)) == described(model)
    for _ in range(2):
        server = server.restarted()
        back = server.woken()
        assert (back.id, back.title, back.source) == (model.id, model.title, model.source)
        assert described(back) == described(model) and back.notice is None


def test_a_step_adds_to_the_folder_and_rewrites_nothing_but_the_entry(server):
    model = tab_on(workspace=server.workspace).model
    model.go_to_number(2)
    server.registry.keep(at_once=True)
    before = {path: path.stat().st_mtime_ns for path in server.root.glob("*/*/*/*")}
    model.go_to_number(3)
    server.registry.keep(at_once=True)
    assert [p.name for p in before if p.stat().st_mtime_ns != before[p]] == ["entry.json"]
    assert len(server.files) == len(before) + 1


def test_uploads_conversions_and_models_without_a_file_come_back(server):
    tab = Tab(server.workspace)
    upload = tab.load(source.from_uploads({"../sum.onnxtxt": SUM.encode()}, {}))
    tab.convert(upload, 21)
    example(SUM, "Add(a, b) => Sum(a, b)", tab).go_to_number(1)
    before, server = server.workspace.recent, server.restarted()
    for model in before:
        back = server.woken()
        assert (back.title, described(back)["here"]) == (model.title, described(model)["here"])


def test_a_model_whose_file_was_exported_anew_comes_back_as_it_was(server, tmp_path):
    path = shutil.copy(SAMPLES["resnet_block"], tmp_path / "net.onnx")
    model = Tab(server.workspace).load(source.from_path(path))
    model.go_to_number(2)
    server = server.restarted()
    shutil.copy(SAMPLES["if_branches"], path)
    back = server.woken()
    assert (back.title, described(back)) == ("net.onnx, as its file was", described(model))


def test_the_folder_is_private_and_closing_a_model_deletes_its_files(server):
    tab = tab_on(workspace=server.workspace)
    server.registry.keep(at_once=True)
    assert server.files and server.root.stat().st_mode & 0o077 == 0
    assert not list(server.root.rglob("*browser*"))
    tab.close(tab.model)
    server.registry.keep(at_once=True)
    assert (server.files, server.registry.store.used) == ([], 0)


@pytest.mark.parametrize(("hours", "is_kept"), [(23, True), (25, False)])
def test_work_expires_a_day_after_the_browser_left(server, hours, is_kept):
    tab_on(workspace=server.workspace)
    server.registry.keep(at_once=True)
    for path in server.root.rglob("*"):
        os.utime(path, (time.time() - 3600 * hours,) * 2)
    server = server.restarted()
    assert bool(server.files) == bool(server.workspace.asleep) == is_kept


def test_work_that_leaves_the_memory_stays_on_disk_until_it_expires(server):
    model = tab_on(workspace=server.workspace).model
    model.go_to_number(2)
    server.workspace.last_seen -= 2 * 3600
    server.registry.make_room(server.registry.budget - 1000)
    server.workspace = server.registry.workspace("browser")
    assert model.is_closed and server.woken().stepper.current.number == 2
    server.workspace.last_seen -= 25 * 3600
    server.registry.tidy()
    assert not server.files


def test_a_full_disk_gets_a_notice_and_loses_nothing(server, monkeypatch):
    def refuse(path):
        raise OSError(errno.ENOSPC, "No space left on device")

    model = tab_on(workspace=server.workspace).model
    model.go_to_number(1)
    server.registry.keep(at_once=True)
    model.go_to_number(3)
    with monkeypatch.context() as full:
        full.setattr(store, "atomic_file", refuse)
        server.registry.keep(at_once=True)
    assert model.not_kept == "No space left on device." and model.stepper.current.number == 3
    assert described(server.restarted().woken()) == described(model) and not model.not_kept


def test_a_second_server_leaves_the_work_of_one_that_runs(server):
    tab_on(workspace=server.workspace)
    server.registry.keep(at_once=True)
    assert not Server(server.root).workspace.asleep and server.restarted().workspace.asleep


def test_damaged_work_is_refused_and_stays_in_the_list(server):
    tab_on(workspace=server.workspace).model.go_to_number(2)
    server = server.restarted()
    next(server.root.rglob("steps-*")).write_text("{")
    waking = server.workspace.wake(server.workspace.asleep[0])
    assert waking.task.result() is None and "history is damaged" in waking.error
    assert server.workspace.asleep


def test_a_trace_keeps_skipped_places_and_the_set_of_a_rule_file_that_grew(monkeypatch, tmp_path):
    (rules := tmp_path / "mine.py").write_text(FAULTY)
    with_rule_file(monkeypatch, rules)
    model = tab_on().model
    model.skip(run_to_the_end(model).fault)

    def add_a_rule():
        rules.write_text(FAULTY + FAULTY.replace("faulty", "later").replace("Relu", "Sin"))
        options.cache_clear()

    back = through_a_trace(model, tmp_path, add_a_rule)
    assert back.choice.names == ("default", "user") and "later" in described(back)["offered"][0]
    assert back.stepper.agenda.left_out == model.stepper.agenda.left_out != set()
    without = through_a_trace(model, tmp_path, lambda: with_rule_file(monkeypatch))
    assert without.notice.kind == "warning" and "not loaded: faulty" in without.notice.text


def test_rules_that_come_without_a_choice_are_named_by_their_sets():
    choice = tab_on().model.choice.without("drop_identity")
    assert choice.selecting(choice.rules) == choice
