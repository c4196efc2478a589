"""Downloads outlast a redraw, but not for ever: a button's callable refers to a whole model."""

import time

import pytest
from streamlit.runtime.media_file_manager import MediaFileManager
from streamlit.runtime.media_file_storage import MediaFileStorageError
from streamlit.runtime.memory_media_file_storage import MemoryMediaFileStorage

from ui.widgets import lingering


def test_a_button_lingers_from_when_it_was_last_shown(monkeypatch):
    files = MediaFileManager(MemoryMediaFileStorage("/media"))
    monkeypatch.setattr(lingering, "_manager", lambda: files)
    monkeypatch.setattr(lingering, "_last_used", {})
    monkeypatch.setattr(lingering.runtime, "exists", lambda: True)
    button, drawn = files.add_deferred(lambda: b"model", "text/plain", "0.1"), time.monotonic()
    lingering.keep_buttons()

    def click_after(seconds):
        lingering.let_go_of_the_unused(files, drawn + seconds)
        files.remove_orphaned_files()
        return files.execute_deferred(button)

    assert click_after(3600)
    files.clear_session_refs()
    assert click_after(3620)
    with pytest.raises(MediaFileStorageError):
        click_after(3640)
