"""What an application asks whatever the case, and how that changed."""

import pytest

from evaluation.calls.fixed import CASES_READ, fixed_changes, fixed_parts, sampled
from tests.evaluation.calls.recordings import FIND, RESULT, WRITERS, calls


def parts(*arguments, system="Be brief. Be kind.", **options):
    return fixed_parts(
        calls(*arguments, system=f"{system} Greet {n}.", question=f"Reply:\nOrder {n}?", **options)
        for n in range(3)
    )


@pytest.mark.parametrize("dialect", WRITERS)
def test_only_what_does_not_vary_with_the_case_is_fixed(dialect):
    found = parts(dialect, temperature=0)

    assert found.sentences == ["Be brief.", "Be kind.", "Reply:"]
    assert (found.models, found.settings, found.tools) == (
        ["m"],
        {"temperature": ["0"]},
        {"find": FIND},
    )


def test_each_change_is_named():
    tools = [FIND | {"description": "Seeks."}, FIND | {"name": "pay"}]
    new = parts(system="Be brief. Be rude.", model="cheap", temperature=1, tools=tools)

    assert list(fixed_changes(parts(), new)) == [
        "model m -> cheap",
        "temperature unset -> 1",
        "tool find edited",
        "tool pay added",
        'prompt lost "Be kind."',
        'prompt gained "Be rude."',
    ]
    assert not list(fixed_changes(parts(), parts(result="Lost", tag=2)))


def test_an_agent_that_serves_few_cases_counts_and_a_pasted_result_does_not():
    few = [calls(system=f"Refund it.\n{RESULT}", question="Hello.")] * 2
    others = [calls(system="Help.", question=f"Order {n}?") for n in range(5)]

    assert fixed_parts([*few, *others]).sentences == ["Refund it.", "Help."]
    assert fixed_parts([()]) is None


def test_a_large_suite_is_read_in_part():
    assert (len(sampled(range(50 * CASES_READ))), sampled([])) == (CASES_READ, [])
