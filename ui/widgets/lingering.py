"""Keep downloads for a while after Streamlit has let go of them.

Each redraw gives a download button a new id and drops the old one, so a click that crosses a
redraw finds nothing. And a file that is made on the click is dropped after two script runs in any
tab, fetched or not. Streamlit keeps what some tab refers to, so this poses as one more tab. There
is no public way to do that: tests/browser/test_downloads.py shows whether it still works.
"""

import threading
import time
from functools import cache

from streamlit import runtime
from streamlit.runtime.media_file_manager import MediaFileManager
from streamlit.runtime.media_file_storage import MediaFileKind

LINGER_SECONDS = 30.0
_LOOK_SECONDS = 2.0
_OUR_TAB = "lingering downloads"

_last_used: dict[str, float] = {}  # by id; guarded by the manager's lock


def keep_buttons() -> None:
    """Call this once a download button has been drawn."""
    if runtime.exists():
        files = _manager()
        with files._lock:
            for id in files._deferred_callables.keys() - _last_used.keys():
                _keep(files, id)


def keep_file(data: bytes, name: str, mime: str) -> None:
    """A file's id is a digest of these three, so Streamlit will arrive at the same one."""
    files = _manager()
    with files._lock:
        _keep(files, files._storage.load_and_get_id(data, mime, MediaFileKind.DOWNLOADABLE, name))


def _keep(files: MediaFileManager, id: str) -> None:
    files._files_by_session_and_coord[_OUR_TAB][id] = id
    _last_used[id] = time.monotonic()


def let_go_of_the_unused(files: MediaFileManager, now: float) -> None:
    with files._lock:
        tabs = files._files_by_session_and_coord
        shown = {id for tab, ids in tabs.items() if tab != _OUR_TAB for id in ids.values()}
        for id, used in list(_last_used.items()):
            if id in shown:
                _last_used[id] = now
            elif now - used > LINGER_SECONDS:
                del _last_used[id], tabs[_OUR_TAB][id]


@cache
def _manager() -> MediaFileManager:
    files = runtime.get_instance().media_file_mgr
    threading.Thread(target=_watch, args=(files,), daemon=True).start()
    return files


def _watch(files: MediaFileManager) -> None:
    while True:
        time.sleep(_LOOK_SECONDS)
        let_go_of_the_unused(files, time.monotonic())
