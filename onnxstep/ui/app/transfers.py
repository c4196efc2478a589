"""The routes for uploads, downloads and drafts. None holds a file in memory."""

from __future__ import annotations

import asyncio
import mmap
import secrets
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response

from engine import BadInput
from onnxstep.ui.widgets.download import OFFERS
from onnxstep.ui.widgets.drafts import LISTENERS, MOST_BYTES
from onnxstep.ui.widgets.upload import INBOXES, most_megabytes

KEPT_SECONDS = 120  # a file that is being sent outlasts its name
_PIECE_BYTES = 2**20
_GONE = "The server has lost this page. Reload it, and try again."


class _Made(NamedTuple):
    path: Path
    folder: tempfile.TemporaryDirectory[str]
    at: float


_made: dict[str, _Made] = {}


async def receive(request: Request) -> Response:
    """The file has no name on disk, so it goes when its model is closed or the server stops."""
    place, name = request.path_params, request.query_params.get("name", "")
    if (inbox := INBOXES.get(place["token"])) is None:
        return PlainTextResponse(_GONE, 410)
    try:
        with tempfile.TemporaryFile() as file:
            async for piece in request.stream():
                if file.tell() + len(piece) > most_megabytes() * 2**20:
                    return PlainTextResponse(f"{name} is over {most_megabytes()} MB.", 413)
                file.write(piece)
            file.flush()
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if file.tell() else b""
    except ClientDisconnect:
        return Response(status_code=400)
    except OSError as error:
        return PlainTextResponse(f"The server cannot store {name}: {error.strerror}.", 507)
    inbox.put(name, content, place["index"], place["count"])
    return Response(status_code=204)


async def hear(request: Request) -> Response:
    if (listener := LISTENERS.get(request.path_params["token"])) is None:
        return PlainTextResponse(_GONE, 410)
    typed = b""
    try:
        async for piece in request.stream():
            if len(typed := typed + piece) > MOST_BYTES:
                return Response(status_code=413)
    except ClientDisconnect:
        return Response(status_code=400)
    listener.hear(typed.decode(errors="replace"))
    return Response(status_code=204)


async def make(request: Request) -> Response:
    if (offer := OFFERS.get(request.path_params["token"])) is None:
        return JSONResponse({"error": _GONE})
    folder = tempfile.TemporaryDirectory(prefix="onnxstep-", ignore_cleanup_errors=True)
    try:
        path = await run_in_threadpool(offer.write, request.path_params["step"], Path(folder.name))
    except (BadInput, OSError) as error:
        folder.cleanup()
        return JSONResponse({"error": str(error)})
    _made[token := secrets.token_urlsafe()] = _Made(path, folder, time.monotonic())
    return JSONResponse({"url": f"file/{token}"})


async def send(request: Request) -> Response:
    if (made := _made.get(request.path_params["token"])) is None:
        return PlainTextResponse("This download has expired. Click its button again.", 410)
    response = FileResponse(
        made.path,
        filename=made.path.name,
        media_type="application/octet-stream",
        headers={"Content-Encoding": "identity"},  # gzip takes a minute for a gigabyte of weights
    )
    response.chunk_size = _PIECE_BYTES
    return response


async def remove_files(older_than: float = KEPT_SECONDS) -> None:
    for token, made in list(_made.items()):
        if time.monotonic() - made.at >= older_than:
            await asyncio.to_thread(_made.pop(token).folder.cleanup)
