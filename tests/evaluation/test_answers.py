"""An answer's steps, through the forms in which they are stored."""

import json

import pytest

from evaluation.casefiles import CaseFileError
from evaluation.reports.answers import read_answers
from evaluation.reports.approved import quiet_lines
from evaluation.reports.calls import CallStore
from evaluation.reports.recorded import RecordedRun, line
from evaluation.scoring.answer import Answer
from providers import CallUsage, Message, Step, ToolCall, ToolResult

FIND = ToolCall("find", {"id": 7})
CALLED = {
    "role": "assistant",
    "content": "",
    "toolCalls": [{"name": "find", "arguments": {"id": 7}}],
}
RETURNED = {"role": "tool", "name": "find", "content": {"late": True}}
LOOKUP = (Message("assistant", (FIND,)), Message("tool", (ToolResult("find", {"late": True}),)))
SAID = (Message.of("assistant", "Late."),)


def agent(model="m-1", latency_ms=5):
    first = Step(LOOKUP, CallUsage(latency_ms, 10, 2), model, calls_known=True)
    return Answer("Late.", steps=(first, Step(SAID, CallUsage(7, 20, 3, 8), model, True)))


def one_call(model="m-1", latency_ms=5):
    return Answer("Late.", steps=(Step(SAID, CallUsage(latency_ms, 10, 2), model, True),))


def written(answer, **changes):
    return RecordedRun("a", answer, 0, request_digest="d").as_fields() | changes


def read(fields):
    ((_, run),) = read_answers(json.dumps(fields).encode(), filename="a.jsonl")
    return run.answer


def test_the_totals_and_the_transcript_come_from_the_steps():
    assert agent().usage == CallUsage(12, 30, 5, 8)
    assert agent().transcript == [CALLED, RETURNED]


def test_one_unknown_figure_makes_its_total_unknown_and_zero_does_not():
    usages = [CallUsage(0, 10, None), CallUsage(0, 20, 3)]
    assert CallUsage.total(usages) == CallUsage(0, 30, None)
    assert Answer("x").usage == CallUsage(None, None, None, None)


@pytest.mark.parametrize(
    "answer",
    [
        agent(),
        agent(model=None),
        one_call(),
        one_call(model=None),
        Answer("Late.", steps=(Step(SAID, CallUsage(5, 10, 2), "m-1", True, vendor="openai"),)),
        Answer(error="Down."),
        *(Answer.reported("Late.", calls, CallUsage(0)) for calls in (None, [], [FIND])),
        Answer.reported("", [FIND]),
    ],
)
def test_an_answer_comes_back_as_it_was_stored(answer):
    assert read(written(answer)) == answer


def test_the_steps_repeat_neither_the_transcript_nor_a_lone_step_s_figures():
    assert written(one_call())["steps"] == [{"model": "m-1", "callsKnown": True}]
    assert json.dumps(written(agent())).count("find") == 2


def test_an_answer_that_was_stored_without_steps_keeps_its_totals():
    old = written(agent())
    del old["steps"]

    answer = read(old)

    assert answer.steps == (Step(LOOKUP, calls_known=True), Step(SAID, calls_known=True))
    assert answer.usage == agent().usage
    assert line(written(answer)) == line(old)


def test_a_transcript_that_a_script_wrote_its_own_way_keeps_its_digest():
    call = {"arguments": '{"id": 7}', "name": "find", "id": "c1"}
    theirs = [
        {"content": None, "toolCalls": [call]},
        RETURNED | {"ms": 3},
        CALLED | {"toolCalls": []},
    ]

    answer = read({"caseName": "a", "rawOutput": "Late.", "transcript": theirs})

    assert json.dumps(answer.transcript) == json.dumps(theirs)
    assert answer.calls == [ToolCall("find", {"id": 7}, "c1")]


@pytest.mark.parametrize(
    ("fields", "calls"),
    [
        ({}, None),
        ({"toolCalls": None}, None),
        ({"toolCalls": []}, []),
        ({"rawOutput": {"tool_calls": []}}, []),
        ({"toolCalls": [], "rawOutput": {"tool_calls": CALLED["toolCalls"]}}, [FIND]),
    ],
)
def test_no_calls_reported_is_not_no_calls_made(fields, calls):
    assert read({"caseName": "a", "rawOutput": "Late."} | fields).calls == calls


@pytest.mark.parametrize("key", ["steps", "step", "n_steps"])
def test_a_script_may_have_steps_of_its_own(key):
    assert read({"caseName": "a", "rawOutput": "Late.", key: 3}).raw_output == "Late."


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("steps", [{}]),
        ("steps", [{}, 7]),
        ("steps", [{}, {"inputTokens": -1}]),
        ("steps", [{}, {"latencyMs": 2**63}]),
        ("steps", [{}, {"model": "m" * 201}]),
        ("steps", [{}, {"model": "\0"}]),
        ("steps", [{}, {"tokens": 1}]),
        ("transcript", [{"role": "user", "name": "find", "content": ""}]),
        ("transcript", [CALLED | {"toolCalls": [{"name": "find"}]}]),
    ],
)
def test_damaged_steps_are_refused_by_name(key, value):
    with pytest.raises(CaseFileError) as caught:
        read(written(agent(), **{key: value}))
    assert [problem.column for problem in caught.value.problems] == [key]


def test_every_fault_of_a_line_is_given_at_once():
    with pytest.raises(CaseFileError) as caught:
        read({"latencyMs": "3", "cutoff": True, "checkResults": [{}]})
    faulty = {problem.column for problem in caught.value.problems}
    assert faulty == {"caseName", "rawOutput", "latencyMs", "cutoff", "checkResults"}


@pytest.mark.parametrize("make", [agent, one_call])
def test_a_baseline_s_line_changes_for_another_model_but_not_for_another_time(tmp_path, make):
    def keeps(old, new):
        (tmp_path / "old").write_bytes(line(old))
        return list(quiet_lines([line(new)], tmp_path / "old", CallStore())) == [line(old)]

    old = written(make())
    assert keeps(old, written(make(latency_ms=900)))
    assert not keeps(old, written(make(model="m-2")))
    del old["steps"]
    assert keeps(old, written(make(latency_ms=900)))
    assert not keeps(old, written(make(), rawOutput="Early."))
