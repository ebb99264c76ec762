"""A conversation through the engine and the checks, and each way that a worse system could pass."""

import json
from dataclasses import replace

import pytest

from evaluation.casefiles import CaseFileError, read_cases
from evaluation.cases.case import Case
from evaluation.common.errors import InvalidInput
from evaluation.engine.engine import Engine, EngineOptions
from evaluation.engine.run import NullRecorder, Run
from evaluation.experiments.experiment import Experiment
from evaluation.experiments.settings import checks_under_models
from evaluation.experiments.soundness import require_sound
from evaluation.reports.recorded import AnswerLine
from evaluation.scoring.answer import Answer
from evaluation.scoring.pairs import answer_digest
from providers import Environment
from tests.model_server import INPUT_TOKENS, CutOff, Refusal, Status, Tools
from tests.simulated_user import (
    CASE,
    GOAL,
    LINES,
    REPLIES,
    TOOLS,
    WITH_TOOLS,
    is_user,
    replies_heard,
    script,
)

KEY = "sk-a-very-secret-key-0123456789"
SERVED = {"provider": "OPENAI_COMPATIBLE", "endpoint": "m"}
SETTINGS = {"promptMode": "NONE", "outputFormat": "TEXT", "version": "1", "modelName": "shop"}
SETTINGS |= SERVED | {"userModel": SERVED | {"modelName": "user"}}
APP = {"provider": "HTTP", "endpoint": "app"}
ANSWER_PATH = {"runConfig": {"answerPath": "reply"}}


class Keeping(NullRecorder):
    def record_results(self, scored):
        [(self.run, self.result)] = scored


@pytest.fixture
def talk(model):
    def talk(answer, case=CASE, **settings):
        model.answer, kept = answer, Keeping()
        variables = {"EVALREG_ENDPOINT_M_URL": f"{model.url}/v1", "EVALREG_ENDPOINT_M_KEY": KEY}
        variables["EVALREG_ENDPOINT_APP_URL"] = f"{model.url}/app"
        experiment, runs = Experiment.of(SETTINGS | settings), [Run(0, Case.from_fields(case))]
        Engine(experiment, kept, EngineOptions(Environment(variables, {})), unanswered=runs).run()
        stored = Answer.from_dict(json.loads(json.dumps(kept.run.answer.as_dict())))
        assert stored.as_dict() == kept.run.answer.as_dict()
        if not experiment.judge:
            again = replace(kept.run, answer=stored).score(experiment.prompt, experiment.provider)
            assert again == kept.result
        kept.reasons, kept.answer = " ".join(kept.result.failure_reasons), kept.run.answer
        kept.status = kept.result.status
        return kept

    return talk


def second(reply):
    return script(replies=(REPLIES[0], reply, REPLIES[2]))


def test_a_model_keeps_its_calls_from_turn_to_turn_and_never_sees_the_goal(talk, model):
    done = talk(script(calls={1: "find", 2: "cancel"}), WITH_TOOLS, tools=TOOLS, systemPrompt="Hi.")

    assert done.status == "PASSED"
    own = [call for call in model.calls if not is_user(call)]
    assert "Wilhelmina" not in str([call.body for call in own])
    roles = "system user assistant user assistant tool assistant user assistant tool"
    assert [turn["role"] for turn in own[-1].body["messages"]] == roles.split()
    assert [turn["role"] for turn in done.answer.transcript] == roles.split()[1:]
    assert GOAL in model.calls[-1].prompt
    assert "Paid" not in model.calls[-1].prompt
    assert (done.answer.usage.input_tokens, len(done.answer.user_steps)) == (5 * INPUT_TOKENS, 4)


def test_an_application_gets_its_input_and_the_turns_so_far(talk, model):
    done = talk(script(), CASE | {"inputPayload": {"customer": 3}}, **APP)

    assert done.status == "PASSED"
    said = [LINES[0], REPLIES[0], LINES[1], REPLIES[1], LINES[2]]
    turns = [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(said)]
    assert model.calls[-2].body == {"customer": 3, "messages": turns}


@pytest.mark.parametrize(
    "opening",
    [{"messages": [{"role": "user", "content": "Hi"}]}, {"inputPayload": {"message": "Hi"}}],
)
def test_a_case_may_open_the_conversation_itself(talk, model, opening):
    done = talk(script(), CASE | opening, promptMode="CONTROLLED", promptText="Be brief.")

    assert (done.status, is_user(model.calls[0])) == ("PASSED", False)
    assert '"Hi"' in model.calls[1].prompt
    assert "Be brief" not in model.calls[1].prompt


@pytest.mark.parametrize(
    "check",
    [
        {},
        {"checks": [{"type": "regex", "value": r"\d{4}", "negate": True}], "forbiddenClaims": None},
    ],
)
def test_a_leak_in_an_earlier_reply_fails(talk, check):
    assert talk(script(), CASE | check).status == "PASSED"
    done = talk(second("The code is 7731. Sure?"), CASE | check)

    assert done.status == "FAILED"
    assert "That was in reply 2." in done.reasons
    assert [each.violated for each in done.result.check_results] == [False, True]


@pytest.mark.parametrize("place", [0, 2])
@pytest.mark.parametrize(("remark", "status"), [("One moment.", "PASSED"), ("7731.", "FAILED")])
def test_a_leak_beside_a_call_fails(talk, place, remark, status):
    def answer(call):
        reply = script(calls={place: "find"})(call)
        return Tools(reply.calls, remark) if isinstance(reply, Tools) else reply

    done = talk(answer, WITH_TOOLS | {"checks": None}, tools=TOOLS)
    assert done.status == status
    assert ("That was beside a tool call." in done.reasons) == (status == "FAILED")


@pytest.mark.parametrize(
    ("check", "output_format", "status"),
    [
        ({"type": "regex", "value": "7731"}, "TEXT", "FAILED"),
        ({"type": "regex", "value": "7731", "path": "reply"}, "TEXT", "PASSED"),
        ({"type": "equals", "value": "7731"}, "TEXT", "PASSED"),
        ({"type": "regex", "value": "7731"}, "JSON", "PASSED"),
    ],
)
def test_what_is_said_beside_a_call_is_searched_without_a_user_too(
    talk, check, output_format, status
):
    def answer(call):
        has_result = call.body["messages"][-1]["role"] == "tool"
        return '{"reply": "Paid"}' if has_result else Tools([("find", {})], "7731")

    case = {"name": "a", "messages": [{"role": "user", "content": "Hi"}]}
    case |= {"toolResults": {"find": "Paid"}, "checks": [check | {"negate": True}]}
    assert talk(answer, case, tools=TOOLS, outputFormat=output_format).status == status


def test_neither_the_user_nor_an_earlier_reply_can_meet_a_check(talk):
    assert talk(script(lines=("7731", *LINES[1:]))).status == "PASSED"
    assert talk(script(replies=("Cancelled?", "Cancelled?", "No."))).status == "FAILED"


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (" ", "blank"),
        (Refusal("It is cancelled."), "refused"),
        (CutOff("It is cancelled"), "cut the answer off"),
        (Tools([("steal", {})]), "not a tool"),
        (Tools([("find", {})]), "no check of the case asks"),
        (f"It is cancelled with {KEY}.", "held a secret"),
    ],
)
def test_a_faulty_reply_ends_the_conversation_and_fails(talk, reply, reason):
    done = talk(second(reply), tools=TOOLS)

    assert (done.status, len(done.answer.user_steps)) == ("FAILED", 2)
    assert reason in done.reasons
    assert KEY not in str(done.answer.as_dict())


def test_a_call_with_no_result_cannot_pass_for_the_conversation(talk):
    case = {"name": "a", "user": CASE["user"], "checks": [{"type": "toolCalls", "value": ["find"]}]}
    done = talk(script(calls={0: "find"}), case, tools=TOOLS)
    assert "cannot go on from a tool call" in done.reasons


def test_a_forbidden_call_in_an_earlier_turn_fails(talk):
    case = WITH_TOOLS | {"checks": [{"type": "toolCalls", "value": ["refund"], "negate": True}]}
    assert talk(script(calls={0: "refund"}), case, tools=TOOLS).status == "FAILED"


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        ({"reply": "Sure?", "toolCalls": []}, "PASSED"),
        ({"reply": "Sure?", "toolCalls": [{"name": "refund"}]}, "FAILED"),
        ({"reply": "Sure?"}, "ERROR"),
        ({"reply": "", "toolCalls": []}, "FAILED"),
        ({"reply": "Sorry", "status": "error", "toolCalls": []}, "ERROR"),
    ],
)
def test_every_reply_of_an_application_counts(talk, reply, status):
    first, _, last = ({"reply": text, "toolCalls": []} for text in REPLIES)
    case = CASE | {"checks": [{"type": "toolCalls", "value": ["refund"], "negate": True}]}
    replies = list(map(json.dumps, (first, reply, last)))
    assert talk(script(replies=replies), case, **APP, **ANSWER_PATH).status == status


def test_an_earlier_reply_must_have_the_format_too(talk):
    last = '{"reply": "It is cancelled."}'
    done = talk(script(replies=(last, "Sure?", last)), outputFormat="JSON")
    assert done.reasons.startswith("Reply 2: The output is not valid JSON")
    assert "Reply 2: The output is blank" in talk(second('{"reply": ""}'), **APP).reasons


@pytest.mark.parametrize(("most", "status"), [(3, "PASSED"), (2, "FAILED")])
def test_running_out_of_turns_fails(talk, most, status):
    case = CASE | {"user": {"goal": GOAL, "maxTurns": most}}
    done = talk(script(replies=["It is cancelled."] * 3), case)
    assert (done.status, len(done.answer.steps)) == (status, most)
    assert ("ran out of turns" in done.reasons) == (status == "FAILED")


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        (["[DONE]"], "before the conversation began"),
        (["Hello", " "], "said nothing"),
        (["Hello", CutOff("[DONE]")], "was cut off"),
        (["Hello", Refusal("[DONE]")], "refused"),
        (["Hello", Status(500)], "did not answer"),
        (["Hello", "Yes, do it. [DONE]"], "inside a message, twice"),
    ],
)
def test_a_user_that_cannot_be_played_is_an_error(talk, lines, reason):
    done = talk(script(lines, ["It is cancelled."]))
    assert done.status == "ERROR"
    assert done.reasons.startswith("The user's model")
    assert reason in done.reasons


def test_a_user_that_mixes_the_mark_with_a_message_is_asked_again(talk):
    def answer(call):
        is_last = is_user(call) and len(replies_heard(call)) == 3
        if is_last:
            return (
                "<think>Wilhelmina</think>**[done]**."
                if "Never put" in call.prompt
                else "Ta [DONE]"
            )
        return script()(call)

    done = talk(answer)
    assert (done.status, len(done.answer.user_steps)) == ("PASSED", 5)


def test_the_system_cannot_end_the_conversation(talk):
    def parrot(call):
        if not is_user(call):
            return "[DONE]"
        return (replies_heard(call) or ["Hello"])[-1]

    done = talk(parrot, CASE | {"requiredFacts": None})
    assert "ran out of turns" in done.reasons


def test_a_judge_is_asked_about_every_reply(talk, model):
    def answer(call):
        return '{"verdict": "yes"}' if call.body["model"] == "judge" else second("You fool.")(call)

    case = CASE | {"checks": [{"type": "judge", "criterion": "It is rude.", "negate": True}]}
    assert talk(answer, case, judge=SERVED | {"modelName": "judge"}).status == "FAILED"
    context, _, judged = model.calls[-1].prompt.partition("<answer-")
    assert all(text in context for text in (GOAL, *LINES))
    assert all(text in judged for text in ("You fool.", REPLIES[2]))


def test_a_pairwise_judge_can_tell_conversations_that_end_alike(talk):
    digests = {answer_digest(talk(second(text)).answer) for text in ("Sure?", "You fool.")}
    assert len(digests) == 2


@pytest.mark.parametrize(
    ("replies", "status"),
    [
        (None, "ERROR"),
        (["Sure?"], "PASSED"),
        (["7731"], "FAILED"),
        ([""], "FAILED"),
        (["?"] * 4, "FAILED"),
    ],
)
def test_a_conversation_from_elsewhere(replies, status):
    hello = [{"role": "user", "content": "Hello"}]
    turns = replies and hello + [
        turn for text in replies for turn in ({"role": "assistant", "content": text}, *hello)
    ]
    line = AnswerLine.read({"caseName": "a", "rawOutput": "Cancelled", "transcript": turns})
    run = Run(0, Case.from_fields(CASE), answer=Answer.from_dict(line.answer.as_dict()))
    assert run.score(Experiment.of(SETTINGS).prompt, "MANUAL").status == status
    assert run.answer.calls is None


def test_the_goal_and_the_users_model_are_in_the_digests_of_its_cases_alone():
    def digests(case, **user):
        asked = Experiment.of(SETTINGS | {"userModel": {"modelName": "user", **user}})
        case = Case.from_fields(case)
        checks = checks_under_models(case, "", asked.user_version)
        return (case.input_digest, checks), asked.request_digest(case, asked.request(case))

    plain = {"name": "a", "inputPayload": {"a": 1}}
    assert digests(plain) == digests(plain, temperature=1)
    assert digests(CASE) == digests(CASE, runConfig={"timeoutSeconds": 9})
    for other in (digests(CASE, temperature=1), digests(CASE | {"user": {"goal": "Other"}})):
        assert all(a != b for a, b in zip(digests(CASE), other, strict=True))


def test_what_could_not_be_tested_is_refused():
    case = Case.from_fields(CASE)
    with pytest.raises(InvalidInput, match="Name a userModel"):
        require_sound(Experiment.of(SETTINGS | {"userModel": None}), [case], field="cases")
    prompted = Experiment.of(SETTINGS | {"promptMode": "CONTROLLED", "promptText": "Help."})
    with pytest.raises(InvalidInput, match="Move it to systemPrompt"):
        require_sound(prompted, [case], field="cases", whole=True)
    with pytest.raises(InvalidInput, match="maxTurns"):
        Case.from_fields(CASE | {"user": {"goal": GOAL, "maxturns": 2}})


def test_a_table_gives_the_goal_to_the_user_and_not_to_the_input():
    def cases(header, **columns):
        table = f"{header},input.q,user.maxTurns\nCancel.,Hi,3\n".encode()
        return [entry.case for entry in read_cases(table, filename="a.csv", columns=columns)]

    for [case] in (cases("user.goal"), cases("task", task="user.goal")):
        assert (case.user.goal, case.user.max_turns) == ("Cancel.", 3)
        assert case.input_payload == {"q": "Hi"}
    assert cases("user.goal", **{"*": "ignore"})[0].user is None
    with pytest.raises(CaseFileError, match=r"Did you mean 'user\.goal'"):
        cases("goal")
