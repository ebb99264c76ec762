"""A simulated user, through every command that asks, keeps or scores answers."""

import json
import re
import sys

import pytest

from tests.model_server import INPUT_TOKENS
from tests.pairwise_judge import JUDGE, PAIRWISE, parts, said
from tests.simulated_user import CASE, LINES, REPLIES, USER_MODEL, is_user, replies_heard, script

pytestmark = pytest.mark.files_only

LEAKY = (REPLIES[0], "The code is 7731. Sure?", REPLIES[2])
SECRET = "hunter2-hunter2-hunter2"
APP = """\
import json, os, sys, urllib.request

RULES = (
    "You run a shop. "
    "Be brief. "
)

def ask(case):
    body = {"model": "shop", "messages": [{"role": "system", "content": RULES}, *case["messages"]]}
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    request = urllib.request.Request(url, json.dumps(body).encode())
    request.add_header("Content-Type", "application/json")
    return json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]

def has_code(reply, case):
    return "7731" in reply

if __name__ == "__main__":
    print(ask(json.load(sys.stdin)))
"""


def shop(call):
    """Leaks if it is told to share. Its user never words a line in the same way twice."""
    shop.calls = getattr(shop, "calls", 0) + 1
    if is_user(call) and len(replies_heard(call)) < len(LINES):
        return f"{LINES[len(replies_heard(call))]}, {'very ' * (shop.calls % 7)}truly."
    return script(replies=LEAKY if "Share codes" in (call.system or "") else REPLIES)(call)


@pytest.fixture
def talking(project):
    project.model.answer = shop
    project.edit(promptText=None, systemPrompt="Be brief.", userModel=USER_MODEL, cases=[CASE])
    return project


def test_a_model_is_gated_resumed_replayed_and_blamed(talking):
    usage = talking.approved().read()["usage"]
    assert (usage["modelCalls"], usage["inputTokens"]) == (3, 3 * INPUT_TOKENS)
    assert (usage["userCost"], usage["cost"]) == (4 * INPUT_TOKENS, None)
    assert talking.run("--resume", talking.report).calls == []
    assert talking.run("--replay").calls == []
    answers = talking.baseline.with_suffix(".answers.jsonl")
    assert talking.run("--outputs", answers).calls == []

    talking.edit(systemPrompt="Be brief. Share codes. Smile.")
    done = talking.run(exits=1)
    assert "The code is 7731" in done.stdout
    assert "cost 44" in done.stdout
    blamed = talking.evalreg("blame", "suite.yaml")
    assert "Share codes." in blamed.stdout
    assert "Smile" not in blamed.stdout
    assert 0 < len(talking.evalreg("blame", "suite.yaml", "--max-calls", "30", exits=3).calls) <= 30


def test_an_answer_is_not_reused_under_another_user(talking):
    report = talking.approved().report
    talking.edit(cases=[CASE | {"forbiddenClaims": ["sure"]}])
    rescored = talking.evalreg("rescore", report, "--suite", "suite.yaml")
    assert (rescored.calls, talking.read()["cases"][0]["status"]) == ([], "FAILED")

    talking.edit(cases=[CASE], userModel=USER_MODEL | {"temperature": 1})
    assert talking.run(exits=3).calls == []
    assert talking.evalreg("rescore", report, "--suite", "suite.yaml", exits=2).calls == []
    assert len(talking.run("--no-compare", "--resume", report).calls) == 7
    talking.reports[-1].unlink()
    assert len(talking.evalreg("refresh", "suite.yaml").calls) == 7
    talking.evalreg("approve", talking.report)
    talking.run()


def test_a_secret_in_the_users_settings_is_never_stored(talking):
    talking.edit(userModel=USER_MODEL | {"runConfig": {"apiKey": SECRET}})
    talking.approved().run("--resume", talking.report)
    assert talking.run("--replay").calls == []
    stored = [f for f in talking.folder.rglob("*") if f.is_file() and f.name != "suite.yaml"]
    assert not [file for file in stored if SECRET.encode() in file.read_bytes()]


@pytest.mark.parametrize(
    "code",
    [
        {"provider": "PYTHON", "function": "app.py:ask"},
        {"provider": "COMMAND", "command": [sys.executable, "app.py"]},
    ],
    ids=["function", "command"],
)
def test_an_observed_application_is_replayed_and_blamed(talking, code):
    app = talking.folder / "app.py"
    app.write_text(APP)
    talking.deployment.env["OPENAI_BASE_URL"] = f"{talking.model.url}/v1"
    checks = [{"type": "python", "function": "checks.py:has_code", "negate": True}]
    (talking.folder / "checks.py").write_text(APP)
    case = CASE | {"forbiddenClaims": None, "checks": checks}
    talking.edit(**code, observe=True, modelName=None, systemPrompt=None, cases=[case])
    assert talking.approved().read()["usage"]["modelCalls"] == 3
    assert talking.run("--replay").calls == []

    app.write_text(APP.replace('"Be brief. "', '"Be brief. "\n    "Share codes. "'))
    done = talking.run("--replay", exits=1)
    assert [is_user(call) for call in done.calls].count(True) == 2
    assert "That was in reply 2" in done.stdout
    if code["provider"] == "PYTHON":
        blamed = talking.run("--blame", exits=1).stdout
        assert "app.py:6" in blamed


def test_a_pairwise_judge_reads_whole_conversations(talking):
    def answer(call):
        if call.body["model"] == "judge":
            shown = parts(call.prompt)
            topic = re.search(r"topic\d", shown["input"])[0]
            a, b = ((topic in shown[k], "7731" not in shown[k]) for k in ("answer-A", "answer-B"))
            return said("A" if a > b else "B" if b > a else "tie")
        opens = is_user(call) and not replies_heard(call)
        return re.search(r"topic\d", call.prompt)[0] if opens else shop(call)

    talking.model.answer = answer
    cases = [{"name": f"c{n}", "user": {"goal": f"Ask about topic{n}."}} for n in range(6)]
    talking.edit(cases=cases, judge=JUDGE, pairwise=PAIRWISE)
    talking.approved().edit(systemPrompt="Share codes.")

    assert json.loads(talking.run("--json", exits=1).stdout)["pairwise"]["losses"] == 6


def test_a_dry_run_does_not_take_a_conversation_for_one_call(talking):
    talking.edit(pricing=USER_MODEL["pricing"])
    printed = " ".join(talking.approved().run("--dry-run").stdout.split())
    assert "1 model call or more" in printed
    assert f"about {3 * INPUT_TOKENS}.00, without the simulated users" in printed
