"""Send a download as it is, and in pieces.

Streamlit would gzip a model's weights, which takes a minute a gigabyte and saves little. It would
also hand them to the socket at once, which copies them three times for each request.
"""

from starlette.types import ASGIApp, Message, Receive, Scope, Send

PIECE_BYTES = 2**20


def plain_and_in_pieces(app: ASGIApp, folder: str) -> ASGIApp:
    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"].startswith(f"{folder}/"):
            scope["headers"] = [each for each in scope["headers"] if each[0] != b"accept-encoding"]
            send = _in_pieces(send)
        await app(scope, receive, send)

    return serve


def _in_pieces(send: Send) -> Send:
    async def send_in_pieces(message: Message) -> None:
        if not (body := message.get("body")):
            return await send(message)
        for start in range(0, len(body), PIECE_BYTES):
            await send({**message, "body": body[start : start + PIECE_BYTES], "more_body": True})
        await send({**message, "body": b""})

    return send_in_pieces
