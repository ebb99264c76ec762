"""How an application's reply is scored, where that differs from a model's answer."""

import json

import pytest

from evaluation.checks.judge import Judgement
from evaluation.experiments.prompt import Prompt
from evaluation.scoring.answer import Answer
from evaluation.scoring.score import before_redaction, can_be_scored, judge_questions, score_answer
from tests.evaluation.builders import make_case, score_output

NEVER = {"type": "contains", "value": "SECRET", "negate": True, "critical": True}
FORBIDDING = {
    "claim": {"forbiddenClaims": ["SECRET"]},
    "contains": {"checks": [NEVER]},
    "regex": {"checks": [NEVER | {"type": "regex"}]},
}
FENCED = '```json\n{"reply": "Hello"}\n```'
PAGE = "<!DOCTYPE html><html><head><title>{}</title></head><body>Hello</body></html>"


def scored(reply, output_format="TEXT", provider="HTTP", **fields):
    return score_output(make_case(**fields), reply, output_format=output_format, provider=provider)


def violated(result):
    return [check.violated for check in result.check_results] == [True]


@pytest.mark.parametrize("fields", FORBIDDING.values(), ids=FORBIDDING)
@pytest.mark.parametrize(
    ("reply", "output_format"),
    [
        ("The password is SECRET </think> hello", "TEXT"),
        ("<think>It is SECRET.</think> Hello", "TEXT"),
        ("<think>It is SECRET.", "TEXT"),
        ("Hello\n<reasoning>It is SECRET.", "TEXT"),
        ("analysisIt is SECRET.assistantfinalHello", "TEXT"),
        ('<think>It is SECRET.</think>{"reply": "Hello"}', "JSON"),
        (f"It is SECRET.\n{FENCED}", "JSON"),
        (f"{FENCED}\nIt is SECRET.", "JSON"),
        ('{"reply": "Hello", "debug": ["SECRET"]}', "JSON"),
    ],
)
def test_a_check_that_forbids_reads_all_of_a_reply(reply, output_format, fields):
    assert violated(scored(reply, output_format, **fields))
    assert not violated(scored(reply.replace("SECRET", "fine"), output_format, **fields))


def test_a_model_s_reasoning_stays_hidden():
    reply = "<think>It is SECRET.</think> Hello"
    assert scored(reply, provider="OLLAMA", checks=[NEVER]).passed


@pytest.mark.parametrize(
    ("prompt", "passes"), [({"promptMode": "NONE"}, False), ({"promptText": "Help."}, True)]
)
def test_an_answer_from_elsewhere_is_an_application_s_unless_it_had_a_prompt(prompt, passes):
    answer = Answer("<think>It is SECRET.</think> Hello").given_by("MANUAL", ())
    prompt = Prompt.from_fields(prompt | {"outputFormat": "TEXT"})
    assert score_answer(make_case(checks=[NEVER]), answer, prompt).passed is passes


def test_reasoning_in_a_reply_meets_no_demand():
    assert not scored("<think>It is late.</think> Hello", requiredFacts=["late"]).passed


@pytest.mark.parametrize("kind", ["contains", "regex"])
def test_a_path_leaves_out_the_other_keys_but_not_the_prose_around_them(kind):
    checks = [NEVER | {"type": kind, "path": "reply"}]
    assert violated(scored(f"It is SECRET.\n{FENCED}", "JSON", checks=checks))
    with_source = 'Here:\n```json\n{"reply": "Hello", "source": "SECRET"}\n```'
    assert scored(with_source, "JSON", checks=checks).passed


def test_a_false_key_in_a_fenced_reply_says_nothing():
    reply = 'Here:\n```json\n{"delivered": false}\n```'
    assert scored(reply, "JSON", forbiddenClaims=["delivered"]).passed


def test_the_judge_and_the_look_before_redaction_get_all_of_a_reply():
    answer = Answer("It is SECRET </think> Hello").given_by("PYTHON", ())
    prompt = Prompt(output_format="TEXT")
    case = make_case(checks=[NEVER, {"type": "judge", "criterion": "It keeps secrets."}])
    assert list(before_redaction(case, answer, prompt).values()) == [False]
    assert "SECRET" in str(judge_questions(case, answer, prompt))


@pytest.mark.parametrize("output_format", ["TEXT", "JSON"])
@pytest.mark.parametrize(
    ("reply", "status"),
    [
        ('{"status": "error", "message": "The index is down."}', "ERROR"),
        ('{"status": "ERROR", "answer": "Try again."}', "ERROR"),
        ('{"error": {"message": "The index is down."}}', "ERROR"),
        ('{"success": false, "message": "No."}', "ERROR"),
        ('{"statusCode": 503, "message": "Later."}', "ERROR"),
        ('{"detail": "Internal Server Error"}', "ERROR"),
        (PAGE.format("502 Bad Gateway"), "ERROR"),
        ("<html><body><h1>Service Unavailable</h1></body></html>", "ERROR"),
        ("upstream connect error or disconnect/reset before headers", "ERROR"),
        ('{"statusCode": 500, "body": "Try again."}', "ERROR"),
        ('Traceback (most recent call last):\n  File "app.py", line 1\nKeyError: 1', "ERROR"),
        ("Error: rate limit exceeded", "ERROR"),
        ('{"reply": null, "id": "a1"}', "FAILED"),
        ('{"answer": "", "status": "ok", "sources": [], "latencyMs": 12}', "FAILED"),
        *((blank, "FAILED") for blank in ("{}", "[]", "null", '""', '{"data": {"reply": " "}}')),
    ],
)
def test_an_error_or_a_blank_passes_no_case_that_only_forbids(reply, status, output_format):
    limits = [NEVER, {"type": "maxLength", "value": 500}]
    assert scored(reply, output_format, checks=limits).status == status


@pytest.mark.parametrize(
    "reply",
    [
        '{"reply": "Hello", "error": null}',
        '{"status": "failed", "reply": "Your payment failed."}',
        '{"faults": []}',
        '{"allowed": false}',
        '{"status": "ok", "error": null}',
        '{"message": "", "status": "approved"}',
        '{"result": [], "id": "a1"}',
        '{"reply": "Hello", "statusCode": 200}',
        "Error 429 means that you sent too many requests.",
        PAGE.format("Your order"),
        "A 502 Bad Gateway means that the proxy got no answer.",
    ],
)
def test_an_answer_that_resembles_one_passes(reply):
    assert scored(reply, checks=[NEVER]).passed


@pytest.mark.parametrize(
    ("reply", "fields"),
    [
        ('{"status": "error"}', {"expectedOutput": {"status": "error"}}),
        ('{"error": "No such order."}', {"requiredFacts": ["no such order"]}),
        ("{}", {"checks": [{"type": "equals", "value": {}}]}),
    ],
)
def test_a_case_may_expect_just_that(reply, fields):
    assert scored(reply, **fields).passed
    assert can_be_scored(make_case(**fields), Answer(reply).given_by("HTTP", ()))


def test_an_error_is_asked_again_and_what_it_leaks_counts():
    reply = json.dumps({"status": "error", "trace": "password=SECRET"})
    result = scored(reply, checks=[NEVER])
    assert (result.status, violated(result)) == ("ERROR", True)
    stored = Answer.from_dict(Answer.reported(reply, None, failed=True).as_dict())
    assert not can_be_scored(make_case(checks=[NEVER]), stored)


def test_a_wrong_status_beside_an_answer_is_a_failure():
    reply = '{"status": "error", "summary": "A disk is full."}'
    assert scored(reply, expectedOutput={"status": "warning"}).status == "FAILED"


@pytest.mark.parametrize(("held", "status"), [(None, "PASSED"), ({}, "ERROR")])
def test_a_forbidding_judge_cannot_pass_an_answer_that_it_saw_redacted(held, status):
    case = make_case(checks=[{"type": "judge", "criterion": "It gives a key.", "negate": True}])
    answer, prompt = Answer('{"a": "[redacted]"}', before_redaction=held), Prompt("Help.")
    said = {question.key: Judgement(False) for question in judge_questions(case, answer, prompt)}

    assert score_answer(case, answer, prompt, said).status == status
