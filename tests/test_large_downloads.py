import asyncio
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from starlette.responses import Response

from ui.large_downloads import PIECE_BYTES, plain_and_in_pieces


def sent_bodies(content, path):
    messages = []

    async def send(message):
        messages.append(message)

    serve = plain_and_in_pieces(Response(content), "/media")
    request = serve({"type": "http", "path": path, "headers": []}, None, send)
    with ThreadPoolExecutor(1) as thread:  # Playwright may have a loop running in this one
        thread.submit(asyncio.run, request).result()
    *first, last = bodies = messages[1:]
    assert all(each["more_body"] for each in first) and not last.get("more_body")
    return [each["body"] for each in bodies]


@pytest.mark.parametrize("size", [0, 1, PIECE_BYTES, 3 * PIECE_BYTES + 5])
def test_a_download_arrives_whole_in_small_pieces(size):
    content = random.Random(0).randbytes(size)
    bodies = sent_bodies(content, "/media/model.onnx")
    assert b"".join(bodies) == content and max(map(len, bodies)) <= PIECE_BYTES


def test_other_answers_are_left_alone():
    assert sent_bodies(b"page", "/mediation") == [b"page"]
