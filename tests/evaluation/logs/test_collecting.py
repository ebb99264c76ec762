import pytest

from evaluation.cases.tools import result_for
from evaluation.logs.sampling import by_variety
from tests.evaluation.logs.support import chat, collect, questions, turns
from tests.evaluation.logs.test_formats import CALL, MESSAGES, SAID, otlp


def test_duplicates_fall_away_and_the_one_with_bad_feedback_stays():
    log = [
        chat("Mail a@example.com", "Yes"),
        chat("Mail  b@example.com\n", "No", feedback="thumbs_down", id="b"),
        chat("Mail c@example.com", "Yes"),
    ]
    (case,), collection = collect(log)
    assert (case["reference"]["logged"], collection.tally.duplicates) == ("No", 2)
    assert case["tags"] == ["feedback:bad", "feedback:thumbs_down"]
    assert case["notes"].startswith("Collected from log, line 2, id b.")


def test_a_conversation_is_one_case_unless_an_earlier_reply_was_bad():
    said = ["One", "1", "Two", "2", "Three", "3"]
    log = [chat(*said[:2]), chat(*said[:4], feedback=False), chat(*said)]
    assert questions(collect(log)[0]) == ["Two", "Three"]


def test_a_conversation_with_no_reply_is_kept_only_when_none_has_one():
    (case,), _ = collect([{"custom_id": "a", "body": chat("Hi")}])
    assert "reference" not in case
    cases, collection = collect([chat("Hi"), chat("Bye", "Bye")])
    assert questions(cases) == ["Bye"]
    assert collection.tally.skips() == ["Skipped 1 conversation with no reply (log, line 1)."]


def test_a_reply_that_is_a_call_gets_a_check_which_asks_for_it():
    (case,), _ = collect([{"messages": MESSAGES[:5]}])
    assert case["checks"] == [{"type": "toolCalls", "value": ["find"], "match": "anyOrder"}]
    assert case["reference"]["logged"].startswith('{"toolCalls"')


def test_earlier_calls_stay_in_the_messages_and_later_results_follow_their_arguments():
    calls = [{"function": {"name": "find", "arguments": a}} for a in ({}, {"order": 8})]
    log = [
        *MESSAGES,
        {"role": "assistant", "tool_calls": [CALL | {"id": "unanswered"}]},
        *turns("And 8?"),
        {"role": "assistant", "tool_calls": calls},
        *({"role": "tool", "content": text} for text in ("Which?", "In York")),
        {"role": "assistant", "content": "In York."},
    ]
    (case,), _ = collect([{"messages": log}])
    assert [turn["role"] for turn in case["messages"]][3:] == ["assistant", "tool", "user"]
    assert result_for(case["toolResults"], "find", {"order": 8}) == "In York"
    assert result_for(case["toolResults"], "find", {}) == "Which?"


@pytest.mark.parametrize(
    ("name", "values", "bad"),
    [
        ("thumbs", [1, 0], [0]),
        ("stars", [1, 2, 3, 5], [1, 2]),
        ("vote", [-1, 0, 1], [-1]),
        ("hallucination", [0.9, 0.1], [0.9]),
        ("helpful", [True, False], [False]),
        ("verdict", ["Correct", "Not helpful", "other"], ["Not helpful"]),
    ],
)
def test_a_score_is_bad_on_its_own_scale(name, values, bad):
    cases, _ = collect([chat(f"Q{n}", "A", feedback={name: v}) for n, v in enumerate(values)])
    assert [v for v, c in zip(values, cases, strict=True) if "feedback:bad" in c["tags"]] == bad


@pytest.mark.parametrize(
    "log",
    [
        [
            {"trace_id": "t", "name": "ok", "value": 0, "comment": "Ann says no"},
            {"id": "t", "timestamp": "1", "input": "Q", "output": "A"},
        ],
        [
            {"id": "t", "run_type": "chain", "inputs": {"input": "Q"}, "outputs": {"output": "A"}}
            | {"feedback_stats": {"ok": {"n": 1, "avg": 0.0}}}
        ],
        [
            otlp({"gen_ai.prompt": "Q", "gen_ai.completion": "A"}),
            otlp({"gen_ai.evaluation.name": "ok", "gen_ai.evaluation.score.value": 0}),
        ],
        [chat("Q", "A", feedback={"ok": 0, "comment": "Ann", "user_id": "ann"})],
    ],
)
def test_feedback_is_joined_to_its_trace(log):
    (case,), _ = collect(log)
    assert (case["messages"], case["tags"]) == (turns("Q"), ["feedback:bad", "ok:0"])


def test_a_sample_takes_bad_feedback_and_then_what_is_rare():
    log = [chat(f"Where is my order number {n}?", "Here") for n in range(200)]
    log += [chat("Where is my order, number 7?", "No idea", feedback="bad")]
    log += [chat("Can I pay by cheque?", "No"), chat("注文を取り消したい", "はい")]
    assert questions(collect(log, sample=3)[0]) == questions(log_cases := collect(log)[0])[-3:]
    assert questions(collect(log, sample=1)[0]) == ["Where is my order, number 7?"]
    assert len(collect(log, sample=500)[0]) == len(log_cases)


def test_variety_is_farthest_first():
    texts = ["red apple pie", "red apple tart", "red wine", "blue sky", "?"]
    assert list(by_variety(texts)) == [0, 3, 2, 1, 4]


@pytest.mark.parametrize("sample", [None, 3])
def test_collecting_again_knows_a_case_through_its_edits(sample):
    log = [chat(f"{word} ann@example.com", "Yes") for word in ("Mail", "Tell", "Ask", "Warn")]
    cases, _ = collect(log, sample=sample)
    cases[0] |= {"name": "mine", "notes": None}
    cases[1] |= {"messages": turns("Edited"), "notes": None}
    cases[2] |= {"messages": turns("Edited too"), "name": "also mine"}
    assert collect(log, sample=sample, known=cases)[0] == []
    new, _ = collect([chat("Phone bob@example.com", "No")], known=cases)
    assert questions(new) == ["Phone [EMAIL_2]"]


IMAGE = {"type": "image", "source": {"data": "AAAA"}}


@pytest.mark.parametrize(
    "record",
    [
        chat("Draw", ["Here", IMAGE]),
        chat("<image>What is it?", "A cat", images=["cat.jpg"]),
        {"request": {"model": "m", "prompt": "What?", "images": ["AAAA"]}}
        | {"response": {"response": "A cat", "done": True}},
        {"messages": [*MESSAGES[:5], {"role": "tool", "content": [IMAGE]}, SAID]},
        {"messages": [*MESSAGES[:5], *turns([{"type": "tool_result", "content": [IMAGE]}], "A")]},
    ],
)
def test_a_conversation_with_an_image_anywhere_is_skipped_with_the_reason(record):
    cases, collection = collect([record, chat("Hi", "Hello")])
    assert questions(cases) == ["Hi"]
    assert "no placeholder can hide" in collection.tally.skips()[-1]
