"""The other tests rely on `Tab.settle`, however slow the server is."""

import threading

import psutil


def test_it_waits_for_a_server_that_has_not_begun_to_answer(tab):
    process = psutil.Process(tab.server.process.pid)
    process.suspend()
    threading.Timer(3, process.resume).start()
    tab.open_panel("Rule")
    assert tab.page.get_by_text("is in the set").count() == 1
