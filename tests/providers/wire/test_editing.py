"""Editing what an author wrote in a request, in each dialect."""

import copy

import pytest

from providers import Dialect
from providers.wire import read_request
from providers.wire.editing import authored, with_authored
from tests.evaluation.calls.recordings import RESULT, WRITERS, calls

OLLAMA = {"model": "m", "system": "Be kind.", "prompt": "Why?", "options": {"seed": 1, "top_k": 3}}


@pytest.mark.parametrize("dialect", WRITERS)
def test_only_the_authored_parts_change(dialect):
    request = calls(dialect, temperature=1, tool_choice="auto", user="u1")[-1].request
    original, parts = copy.deepcopy(request), authored(dialect, request)

    edited = parts._replace(system=["Be kind."], tools={}, settings={"model": "n", "top_p": 0})
    body = with_authored(dialect, request, edited)

    asked = read_request(dialect, body)
    assert parts.settings == {"model": "m", "temperature": 1, "tool_choice": "auto"}
    assert with_authored(dialect, request, parts) == request == original
    assert (asked.system, asked.tools, asked.model) == ("Be kind.", (), "n")
    assert asked.settings == {"user": "u1", "top_p": 0}
    assert asked.messages[1:] == read_request(dialect, request).messages[1:]
    assert asked.messages[-1].text == RESULT


@pytest.mark.parametrize(
    ("dialect", "body"),
    [*((each, calls(each)[0].request) for each in WRITERS), (Dialect.OLLAMA, OLLAMA)],
)
def test_a_system_text_can_be_taken_out_and_put_back(dialect, body):
    parts = authored(dialect, body)

    without = with_authored(dialect, body, parts._replace(system=[" "]))

    assert [message.role for message in read_request(dialect, without).messages] == ["user"]
    assert with_authored(dialect, without, parts) == body


def test_blocks_keep_their_other_keys_and_ollama_s_options_are_settings():
    cached = {"type": "text", "text": "Two.", "cache_control": {"type": "ephemeral"}}
    body = {"system": [{"type": "text", "text": "One."}, cached]}
    blocks = authored(Dialect.ANTHROPIC, body)._replace(system=["", "2."])
    options = authored(Dialect.OLLAMA, OLLAMA)._replace(settings={"options.seed": 2})

    assert with_authored(Dialect.ANTHROPIC, body, blocks) == {"system": [cached | {"text": "2."}]}
    assert with_authored(Dialect.OLLAMA, OLLAMA, options)["options"] == {"seed": 2}
