"""Agents on real libraries, which know nothing of evalreg."""

import pytest

from tests.model_server import INPUT_TOKENS, OUTPUT_TOKENS, SERVED_MODEL

pytestmark = pytest.mark.files_only


def test_an_agent_s_steps_are_seen_and_a_forbidden_call_exits_1(agent):
    where = agent.approved().answers()["where"]

    call = {"name": "find_order", "arguments": {"order": 7}}
    assert where["transcript"] == [
        {"role": "assistant", "content": "", "toolCalls": [call]},
        {"role": "tool", "name": "find_order", "content": "Order 7 was delivered on Monday."},
    ]
    assert [step["model"] for step in where["steps"]] == [SERVED_MODEL] * 2
    assert (where["inputTokens"], where["outputTokens"]) == (2 * INPUT_TOKENS, 2 * OUTPUT_TOKENS)

    agent.break_the_rule()
    done = agent.run(exits=1)

    assert "refund(order=9)" in done.stdout
    assert [case["name"] for case in agent.read()["cases"] if case["status"] != "PASSED"] == [
        "money"
    ]
