"""Matching one trial's calls with those that its baseline recorded."""

import pytest
from msgspec.structs import replace

from evaluation.calls.replay import TrialReplay
from evaluation.calls.withholding import withheld_calls
from providers import Dialect
from tests.evaluation.calls.recordings import FIND, RESULT, SYSTEM, WRITERS, calls

every_dialect = pytest.mark.parametrize("dialect", WRITERS)


def played(recorded, asked):
    """Gives the hook, and for each call its replayed reply or else the request that went live."""
    hook, outcomes = TrialReplay(withheld_calls(recorded)), []
    for call in asked:
        request = hook.rewrite(call.dialect, call.request) or call.request
        recalled = hook.recall(call.dialect, request)
        outcomes.append(recalled.reply if recalled else request)
    return hook, outcomes


@every_dialect
def test_the_same_requests_are_answered_though_their_results_are_withheld(dialect):
    hook, outcomes = played(calls(dialect), calls(dialect))
    assert (outcomes, hook.mismatch) == ([call.reply for call in calls(dialect)], None)


@every_dialect
@pytest.mark.parametrize(
    ("change", "cause", "quoted"),
    [
        ({"result": "Sent to Grace Hopper."}, "the result of the tool find differs", ""),
        ({"system": f"{SYSTEM}It is 9:41."}, "the system's text differs", 'write. It is 9:41."'),
        ({"question": "And 8?"}, "the user's text differs", '-> "And 8?"'),
        ({"tools": [FIND | {"name": "seek"}]}, "the tools differ", "seek"),
        ({"model": "cheap"}, "the model differs", '"m" -> "cheap"'),
        ({"temperature": 1}, "the setting temperature differs", '"null" -> "1"'),
    ],
)
def test_any_change_goes_live_and_is_named(dialect, change, cause, quoted):
    hook, outcomes = played(calls(dialect), calls(dialect, **change))

    assert "model" in outcomes[-1]
    assert "created" not in outcomes[-1]
    assert hook.mismatch.cause == cause
    assert quoted in hook.mismatch.example
    assert "Hopper" not in hook.mismatch.example


def test_a_request_that_is_made_again_gets_the_next_reply_and_then_none():
    first, second = calls(tag=1)[0], calls(tag=2)[0]
    hook, outcomes = played([first, second], [first] * 3)

    assert outcomes == [first.reply, second.reply, first.request]
    assert hook.mismatch.cause == "the baseline recorded no such call"


def test_a_reply_that_was_redacted_is_asked_for_again():
    said = {"choices": [{"message": {"role": "assistant", "content": "The key is [redacted]."}}]}
    call = replace(calls()[0], reply=said)
    hook, outcomes = played([call], [call])

    assert (outcomes, hook.mismatch.cause) == ([call.request], "the recorded reply held a secret")


def test_a_result_that_the_provider_fetched_is_not_committed_and_not_replayed():
    ran = {"type": "mcp_call", "name": "find", "arguments": "{}", "output": RESULT}
    call = replace(calls(Dialect.RESPONSES)[0], reply={"output": [ran]})

    assert "Lovelace" not in str(withheld_calls([call]))
    assert played([call], [call])[1] == [call.request]


@pytest.mark.parametrize("by_reference", [False, True])
def test_a_live_call_spells_out_the_replayed_reply_that_it_follows(by_reference):
    recorded = calls(Dialect.RESPONSES)
    first, second = calls(Dialect.RESPONSES, result="Lost")
    question, (returned,) = (
        {"role": "user", "content": "Where is order 7?"},
        second.request["input"],
    )
    if by_reference:
        named = [{"type": "item_reference", "id": name} for name in ("rs1", "fc1")]
        second = replace(second, request=first.request | {"input": [question, *named, returned]})

    _, (_, sent) = played(recorded, [first, second])

    call = {"type": "function_call", "call_id": "c1", "name": "find", "arguments": "{}"}
    assert sent == first.request | {"input": [question, call, returned]}
    approved = [first, replace(second, request=sent)]
    assert played(approved, [first, second])[1] == [first.reply, second.reply]
