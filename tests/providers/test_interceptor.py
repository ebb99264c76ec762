"""A hook that edits or answers a model's calls, in every dialect."""

from dataclasses import replace

import pytest

from providers.catalog import DIALECTS
from tests.model_server import INPUT_TOKENS
from tests.providers.helpers import KEY, QUESTION


class Hook:
    def __init__(self, recorded=None):
        self.recorded = recorded

    def rewrite(self, dialect, request):
        return request | {"model": "other"}

    def recall(self, dialect, request):
        return self.recorded


@pytest.mark.parametrize("name", DIALECTS)
def test_a_call_is_rewritten_recorded_and_recalled(server, client_for, name):
    server.answer, client = f"It is {KEY}.", client_for(name)

    (call,) = client.complete(replace(QUESTION, interceptor=Hook())).model_calls
    again = client.complete(replace(QUESTION, interceptor=Hook(call)))

    assert [each.body for each in server.calls] == [call.request]
    assert (call.dialect, call.request["model"]) == (DIALECTS[name], "other")
    assert (again.text, again.input_tokens) == ("It is [redacted].", INPUT_TOKENS)
    assert [call.replayed, again.model_calls[0].replayed] == [False, True]
    assert client.complete(QUESTION).model_calls == ()
