import json

import pytest

from providers import ProviderError, Request
from tests.model_server import Raw

KEY = "sk-test/0123456789+abcdef"
QUESTION = Request("Where is my parcel? Answer in JSON.", input_payload={"question": "Where?"})


def failure(client, request=QUESTION):
    with pytest.raises(ProviderError) as caught:
        client.complete(request)
    return caught.value


def in_turn(*answers):
    """A script that gives each answer once."""
    remaining = iter(answers)
    return lambda call: next(remaining)


def raw_json(document, status=200):
    body = json.dumps(document).encode()
    head = f"HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {len(body)}\r\n\r\n"
    return Raw(head.encode() + body)
