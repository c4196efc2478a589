"""A browser tab. It owns no model: it points at one in its browser's list."""

from __future__ import annotations

import secrets
from collections.abc import Hashable, Mapping
from dataclasses import replace

import streamlit as st

from engine import BadInput, InputSettings, Stepper
from engine.stepping import Target
from onnxstep.ui.state import source as sources
from onnxstep.ui.state.choice import RuleChoice
from onnxstep.ui.state.kept_model import KeptModel
from onnxstep.ui.state.notice import Notice, trouble
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.options import options
from onnxstep.ui.state.registry import COOKIE, REGISTRY
from onnxstep.ui.state.source import Source
from onnxstep.ui.state.waking import Waking
from onnxstep.ui.state.workspace import Workspace

FIRST_SAMPLE = "resnet_block"
_IN_PLACE_OF_THE_PANES = ("Overview", "Whole graph")


class Tab:
    def __init__(self, workspace: Workspace) -> None:
        self.id = secrets.token_hex(4)
        self.workspace = workspace
        self.page = ""  # the title of the one that was drawn last
        self.trip: str | None = None  # to the stepper page, until it has arrived
        self.notice: Notice | None = None  # on what could not be opened, and so has no model
        self.waking: Waking | None = None  # the kept model that the page waits for
        self.after_waking: Mapping[str, str] = {}  # the address that it then follows
        self.is_drawing_page = False  # as against some of its fragments alone
        self.unfolded: dict[str, bool] = {}  # by section of the sidebar
        self.panel: str | None = None  # the open one
        self.open_panels: dict[str, str] = {}  # of each row of tabs, on whichever page
        self.wanted_section: str | None = None
        self.wanted_panel: str | None = None
        self.browser_is_ahead = False  # its commands have done things that the page does not show
        self._model: OpenModel | None = None
        self._revision = 0
        self._drawn: tuple[Hashable, Hashable] = (None, None)  # the state and place that it shows

    @property
    def model(self) -> OpenModel:
        """If it was closed, here or in another tab, the one that was shown before it."""
        if self._model is None or self._model.is_closed:
            notice = self.notice  # it may say why there is no model yet
            model = self._turn_to(next(iter(self.workspace.recent), None) or self._first_model())
            self.notice = notice or self.notice
            return model
        return self._model

    def show(self, model: OpenModel) -> None:
        self.notice = None
        self.workspace.note_shown(self._turn_to(model))

    def tell(self, notice: Notice) -> None:
        """It stays until the user's next move."""
        self.notice = notice
        self._revision += 1

    def go_to_stepper_page(self) -> None:
        self.trip = secrets.token_hex(4)

    def open(self, model: OpenModel) -> OpenModel:
        """Add `model` to the list, and show it."""
        self.workspace.add(model)
        self.show(model)
        return model

    def wake(self, kept: KeptModel, address: Mapping[str, str] | None = None) -> None:
        """Show a model that is on disk, once it is back. Raises BadInput."""
        if self.workspace.models:
            REGISTRY.make_room(kept.size)
        self.waking, self.after_waking = self.workspace.wake(kept), address or {}
        self._revision += 1

    def close(self, model: OpenModel) -> None:
        self.workspace.close(model)
        REGISTRY.has_freed = True
        self._revision += 1

    def load(
        self, source: Source, inputs: InputSettings | None = None, choice: RuleChoice | None = None
    ) -> OpenModel:
        """Open `source` with the rules that the user chose last. Raises BadInput."""
        choice = (choice or self._own_choice()).with_files(options().rule_files.rules)
        for model in self.workspace.recent:
            is_alike = model.source == source and model.choice == choice
            if (
                is_alike
                and model.is_untouched
                and (inputs is None or inputs is model.stepper.inputs)
            ):
                self.show(model)
                return model
        if self.workspace.models:
            REGISTRY.make_room(sum(map(len, source.uploads.values())))
        return self.open(OpenModel(source.stepper(inputs), source, choice))

    def try_to_load(
        self, source: Source, inputs: InputSettings | None = None, choice: RuleChoice | None = None
    ) -> OpenModel | None:
        """If it cannot be opened, the page says why, and all stays as it was."""
        try:
            return self.load(source, inputs, choice)
        except BadInput as error:
            self.tell(trouble(error))
            return None

    def open_example(self, stepper: Stepper, source: Source) -> OpenModel:
        """A ready stepper, with its own rules and history."""
        choice = RuleChoice(from_files=options().rule_files.rules).selecting(stepper.rules)
        model = self.open(OpenModel(stepper, source, choice))
        model.is_example = True
        self.go_to_stepper_page()
        return model

    def convert(self, model: OpenModel, opset: int | None) -> OpenModel | None:
        """Open the same model at another opset, with all of its settings."""
        source, pinned = replace(model.source, opset=opset), model.stepper.graph.pinned
        if converted := self.try_to_load(source, model.stepper.inputs, model.choice):
            converted.breakpoints, converted.is_example = model.breakpoints, model.is_example
            converted.pin(pinned)
        return converted

    def show_panel(self, title: str) -> None:
        self.wanted_panel = title
        self._revision += 1

    def show_section(self, title: str) -> None:
        self.wanted_section = title
        self._revision += 1

    def needs_redraw(self, model: OpenModel) -> bool:
        """Not while the browser is ahead: it has the page drawn once the user rests."""
        has_moved = self._drawn[1] != _place(model)
        return self.is_outdated(model) or (has_moved and not self.browser_is_ahead)

    def is_outdated(self, model: OpenModel) -> bool:
        """Whether more has changed since the page was drawn than the step or the selection."""
        return self._drawn[0] != self._state(model)

    def note_drawn(self, model: OpenModel) -> None:
        self.browser_is_ahead = False
        self._drawn = self._state(model), _place(model)

    def _turn_to(self, model: OpenModel) -> OpenModel:
        if model is not self._model and self.panel in _IN_PLACE_OF_THE_PANES:
            self.wanted_panel = "Why it fired"
        self._model = model
        self._revision += 1
        return model

    def _state(self, model: OpenModel) -> Hashable:
        return model.id, model.revision, model.is_closed, self._revision

    def _own_choice(self) -> RuleChoice:
        """Without the target, which was set for one model."""
        chosen = (model.choice for model in self.workspace.recent if not model.is_example)
        return replace(next(chosen, RuleChoice(options().rules)), given=(), target=Target())

    def _first_model(self) -> OpenModel:
        """What the command line names or, if that cannot be opened, a sample and the reason."""
        given, sample = options(), sources.from_sample(FIRST_SAMPLE)
        try:
            if given.model:
                return self.load(sources.from_path(given.model), given.inputs)
            return self.load(sample)
        except BadInput as error:
            model = self.load(sample, choice=RuleChoice())
            self.tell(trouble(error))
            return model


def _place(model: OpenModel) -> Hashable:
    return None if model.running else model.stepper.current.id, model.selected_node


def this_tab() -> Tab:
    """The one whose page is being drawn."""
    if "tab" not in st.session_state:
        token = st.context.cookies.get(COOKIE)
        st.session_state.tab = Tab(REGISTRY.workspace(token) if token else Workspace())
    tab: Tab = st.session_state.tab
    return tab
