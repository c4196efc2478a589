"""A slow network, on which a test decides when the server's messages arrive."""

import re
import time
from contextlib import contextmanager

from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

_PATIENCE_SECONDS = 60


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
        """Until the server has drawn a page that the browser has not seen."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not any(map(_ends_a_run, self.held or ())):
            assert time.monotonic() < deadline
            self.tab.page.wait_for_timeout(50)


def _ends_a_run(data):
    message = ForwardMsg.FromString(data)
    is_end = message.WhichOneof("type") == "script_finished"
    return is_end and message.script_finished != ForwardMsg.FINISHED_EARLY_FOR_RERUN
