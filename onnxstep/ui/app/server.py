"""What the web server does besides serving Streamlit's page."""

from __future__ import annotations

import asyncio
import ctypes
import gc
import os
import sys
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial
from pathlib import PurePosixPath

import streamlit as st
import typer
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from engine.draw import POOL as GRAPHVIZ
from engine.runtime import POOL as ONNXRUNTIME
from engine.workers import NO_TELEMETRY
from onnxstep.ui.app import transfers
from onnxstep.ui.app.browsers import recognise_browsers
from onnxstep.ui.state.registry import REGISTRY
from onnxstep.ui.state.store import data_folder, disk_budget
from onnxstep.ui.views import channel, parts

_TURN_SECONDS = 0.001  # how long background work may keep a click waiting for the interpreter
_TIDY_SECONDS = 3
_KEEP_SECONDS = 0.25
_OBJECTS_BETWEEN_COLLECTIONS = 20_000
# Streamlit's socket lacks TCP_NODELAY, so a kept connection would hold each body back for 40 ms.
_NO_DELAY = {"Connection": "close"}
_THREADS = ThreadPoolExecutor(1000)  # made as needed, so that no tab waits for another's check


def routes() -> list[Route]:
    table = {
        "command/{token}/{kind}/{number:int}": (_command, "POST"),
        "upload/{token}/{index:int}/{count:int}": (transfers.receive, "PUT"),
        "download/{token}/{step:int}": (transfers.make, "POST"),
        "draft/{token}": (transfers.hear, "PUT"),
        "file/{token}": (transfers.send, "GET"),
    }
    return [
        Route(str(_base_path() / path), answer, methods=[method])
        for path, (answer, method) in table.items()
    ]


def middleware() -> list[Middleware]:
    return [Middleware(recognise_browsers)]


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    os.environ.update(NO_TELEMETRY)  # a rule file may import onnxruntime
    _warm_up()
    if not st.get_option("server.headless"):  # Streamlit opens no browser for an app with routes
        typer.launch(_own_url())
    REGISTRY.keep_on_disk(data_folder(), disk_budget())
    tasks = [asyncio.create_task(each) for each in (_keep_tidy(), _keep_work())]
    yield
    for task in tasks:
        task.cancel()
    await asyncio.to_thread(REGISTRY.keep, at_once=True)
    await transfers.remove_files(older_than=0)


async def _command(request: Request) -> Response:
    work = partial(channel.answer, **request.path_params, address=dict(request.query_params))
    news = await asyncio.wrap_future(_THREADS.submit(work))
    return JSONResponse(news, headers=_NO_DELAY) if news else Response(status_code=410)


async def _keep_work() -> None:
    while True:
        await asyncio.sleep(_KEEP_SECONDS)
        await asyncio.to_thread(REGISTRY.keep)


async def _keep_tidy() -> None:
    while True:
        has_freed, REGISTRY.has_freed = REGISTRY.has_freed, False
        await asyncio.sleep(_TIDY_SECONDS)  # in which the page lets go of a closed model too
        if has_freed:
            _give_memory_back()
        await transfers.remove_files()
        await asyncio.to_thread(REGISTRY.tidy)


def _give_memory_back() -> None:
    """A history is full of cycles, which Python frees only now and then."""
    gc.collect()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def _warm_up() -> None:
    for pool in (GRAPHVIZ, ONNXRUNTIME):
        pool.warm_up()
    for package in ("onnxstep.ui.pages", "onnxstep.ui.panels", "onnxstep.ui.sidebar"):
        parts.discover(package)
    gc.freeze()  # collections need not walk the libraries again and again
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    sys.setswitchinterval(_TURN_SECONDS)


def _base_path() -> PurePosixPath:
    return PurePosixPath("/", st.get_option("server.baseUrlPath"))


def _own_url() -> str:
    scheme = "https" if st.get_option("server.sslCertFile") else "http"
    address = st.get_option("server.address")
    host = "localhost" if address in (None, "0.0.0.0", "::", "::1") else address
    return f"{scheme}://{host}:{st.get_option('server.port')}{_base_path()}"
