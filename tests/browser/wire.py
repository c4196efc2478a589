"""A slow network, on which a test decides when the server's messages arrive."""

import re
import time
from contextlib import contextmanager

_PATIENCE_SECONDS = 60


class Wire:
    """Can hold back what the server sends to a tab."""

    def __init__(self, tab):
        self.tab, self.held = tab, None
        self.is_cut, self.refused = False, []
        tab.page.route_web_socket(re.compile("stream"), self._connect)
        tab.page.reload()
        tab.settle()

    def _connect(self, socket):
        self.socket = socket
        if self.is_cut:
            self.refused.append(socket)
        else:
            self.server = socket.connect_to_server()
            self.server.on_message(self._receive)

    def cut(self, seconds):
        self.is_cut = True
        self.server.close()
        self.socket.close()
        self.tab.page.wait_for_timeout(1000 * seconds)
        self.is_cut = False
        with self.tab.page.expect_request(re.compile("command/.*/navigate")):
            for socket in self.refused:
                socket.close()

    def _receive(self, message):
        if self.held is None:
            self.socket.send(message)
        else:
            self.held.append(message)

    def hold(self):
        self.held = []

    def release(self):
        while self.held:
            self.socket.send(self.held.pop(0))
        self.held = None

    @contextmanager
    def held_back(self):
        self.hold()
        yield
        self.release()

    def wait_for_a_finished_run(self):
        """Until the server has drawn a page that the browser has not seen, and has gone quiet."""
        deadline, count = time.monotonic() + _PATIENCE_SECONDS, 0
        while not self.held or count != len(self.held):
            assert time.monotonic() < deadline
            count = len(self.held or ())
            self.tab.page.wait_for_timeout(600)
