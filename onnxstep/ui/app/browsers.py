"""Gives each browser the secret by which it finds its open models, and notes when it is there."""

from __future__ import annotations

import re
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from onnxstep.ui.state.registry import COOKIE, REGISTRY

_TOKEN = re.compile(r"[\w-]{43}")
_A_YEAR = 365 * 24 * 3600


def recognise_browsers(app: ASGIApp) -> ASGIApp:
    """The secret is in a cookie that no script can read, so no link can hold it."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await app(scope, receive, send)
        connection = HTTPConnection(scope)
        token = connection.cookies.get(COOKIE, "")
        if not _TOKEN.fullmatch(token):
            is_page = "text/html" in connection.headers.get("accept", "")
            return await app(scope, receive, _with_cookie(send) if is_page else send)
        if scope["type"] == "websocket":
            with REGISTRY.connected(token):
                return await app(scope, receive, send)
        await app(scope, receive, send)

    return serve


def _with_cookie(send: Send) -> Send:
    cookie = (
        f"{COOKIE}={secrets.token_urlsafe(32)}; Max-Age={_A_YEAR}; Path=/; HttpOnly; SameSite=Lax"
    )

    async def send_with_cookie(message: Message) -> None:
        if message["type"] == "http.response.start":
            MutableHeaders(scope=message).append("Set-Cookie", cookie)
        await send(message)

    return send_with_cookie
