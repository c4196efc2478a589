"""What the web server does besides serving Streamlit's page."""

from __future__ import annotations

import asyncio
import gc
import sys
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import PurePosixPath

import streamlit as st
import typer
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from engine.draw import POOL as GRAPHVIZ
from engine.runtime import POOL as ONNXRUNTIME
from ui import parts
from ui.large_downloads import plain_and_in_pieces
from ui.state import memory
from ui.views import channel

_TURN_SECONDS = 0.001  # how long background work may keep a click waiting for the interpreter
_OBJECTS_BETWEEN_COLLECTIONS = 20_000
# Streamlit's socket lacks TCP_NODELAY, so a kept connection would hold each body back for 40 ms.
_NO_DELAY = {"Connection": "close"}
_THREADS = ThreadPoolExecutor(1000)  # made as needed, so that no tab waits for another's check


def routes() -> list[Route]:
    path = _base_path() / "command/{token}/{kind}/{number:int}"
    return [Route(str(path), _command, methods=["POST"])]


def middleware() -> list[Middleware]:
    return [Middleware(plain_and_in_pieces, folder=str(_base_path() / "media"))]


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    _warm_up()
    if not st.get_option("server.headless"):  # Streamlit opens no browser for an app with routes
        typer.launch(_own_url())
    tidying = asyncio.create_task(memory.keep_tidy())
    yield
    tidying.cancel()


async def _command(request: Request) -> Response:
    news = await asyncio.wrap_future(_THREADS.submit(channel.answer, **request.path_params))
    return JSONResponse(news, headers=_NO_DELAY) if news else Response(status_code=410)


def _warm_up() -> None:
    for pool in (GRAPHVIZ, ONNXRUNTIME):
        pool.warm_up()
    for package in ("ui.pages", "ui.panels", "ui.sidebar"):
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
