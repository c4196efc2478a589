"""A click that crosses a redraw still carries the values of the page before it."""

import re
from contextlib import contextmanager

import pytest

from tests.debugging import NEGATIVE_ZERO

expect = pytest.importorskip("playwright.sync_api").expect

SERVERS_TURN_MS = 2000


class Wire:
    """Can hold back what the server sends to a tab."""

    def __init__(self, tab):
        self.tab, self.held = tab, None
        tab.page.route_web_socket(re.compile("stream"), self._connect)
        tab.page.reload()
        tab.settle()

    def _connect(self, socket):
        self.socket = socket
        socket.connect_to_server().on_message(self._receive)

    def _receive(self, message):
        if self.held is None:
            self.socket.send(message)
        else:
            self.held.append(message)

    def hold(self):
        self.held = []

    @contextmanager
    def crossed_by_a_click(self):
        yield
        page = self.tab.page
        while not self.held:
            page.wait_for_timeout(50)
        page.wait_for_timeout(SERVERS_TURN_MS)
        page.get_by_role("tab", name="Rule", exact=True).click()
        held, self.held = self.held, None
        for message in held:
            self.socket.send(message)
        self.tab.settle()


def test_an_upload_stays_open(tab):
    wire = Wire(tab)
    tab.open_section("Rules")
    tab.page.route("**/upload_file/**", lambda route: (wire.hold(), route.continue_()))
    with wire.crossed_by_a_click():
        tab.page.locator(".st-key-upload input[type=file]").set_input_files(NEGATIVE_ZERO)
    expect(tab.controls).to_contain_text("9 nodes")
    assert "Back to" not in tab.sidebar.inner_text()
