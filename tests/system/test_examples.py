"""The committed examples still match their baselines."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(autouse=True)
def _copy(deployment):
    shutil.copytree(EXAMPLES, deployment.folder, dirs_exist_ok=True)


@pytest.mark.parametrize(("reply", "code"), [("30 days", 0), ("a fortnight", 1)])
def test_the_application_is_gated(deployment, reply, code):
    app = deployment.folder / "http-app" / "app.py"
    app.write_text(app.read_text().replace("30 days", reply))
    with subprocess.Popen([sys.executable, app, "--port", "0"], stdout=subprocess.PIPE) as server:
        try:
            url = server.stdout.readline().split()[-1].decode()
            done = deployment.run(
                "run", "http-app/suite.yaml", EVALREG_ENDPOINT_SUPPORT_URL=url, CI="true"
            )
        finally:
            server.terminate()

    assert done.returncode == code, done.stdout


@pytest.mark.parametrize(("asks", "code"), [("What is", 0), ("Not 7731. What is", 1)])
def test_the_conversation_is_gated(deployment, asks, code):
    folder = deployment.folder / "conversation"
    app = folder / "app.py"
    app.write_text(app.read_text().replace("What is", asks))
    command = [sys.executable, "stand_in_user.py", Path(sys.executable).with_name("evalreg")]
    variables = deployment.env | {"CI": "true"}

    done = subprocess.run([*command, "run", "suite.yaml"], cwd=folder, env=variables)

    assert done.returncode == code


def test_the_prose_suite_holds_on_its_recorded_answers_and_verdicts(deployment, model):
    baseline = "support-replies/baselines/support-replies.json"

    done = deployment.run("run", "support-replies/suite.yaml", "--resume", baseline)

    assert done.stdout.startswith("HOLDS")
    assert model.calls == []


@pytest.mark.parametrize(
    ("name", "file", "good", "bad", "words"),
    [
        ("intents", "answers.jsonl", '["ask_hours"]', '["ask_price"]', "ask_hours as ask_price"),
        ("maths", "answers.jsonl", "has **18** left", "has **28** left", "final answer is 28"),
        ("invoices", "app.py", "(-?", "(", "1 missing record"),
        ("rag", "app.py", "reverse=True", "reverse=False", "retrieval: 100% -> 0%"),
        (
            "agent",
            "answers.jsonl",
            'track_parcel", "arguments": {',
            'refund_order", "arguments": {"number": 1, ',
            "must not call refund_order",
        ),
    ],
)
def test_a_short_suite_holds_until_it_is_broken(deployment, model, name, file, good, bad, words):
    suite, source = (deployment.folder / name / each for each in ("suite.yaml", file))
    command = ["run", suite, *["--outputs", source] * (source.suffix == ".jsonl")]
    assert len(suite.read_text().splitlines()) < 25

    holding = deployment.run(*command, CI="true")
    source.write_text(source.read_text().replace(good, bad))
    broken = deployment.run(*command, CI="true")

    assert (holding.returncode, broken.returncode, model.calls) == (0, 1, [])
    assert "Warning" not in holding.stderr
    assert words in " ".join(broken.stdout.split())


@pytest.mark.parametrize(("reads", "code"), [(True, 0), (False, 1)])
def test_the_criteria_suite_fails_a_judge_that_accepts_everything(deployment, model, reads, code):
    answers = deployment.folder / "judge-criteria" / "answers.jsonl"
    rows = map(json.loads, answers.read_text().splitlines())
    wrong = [row["rawOutput"]["answer"] for row in rows if row["caseName"].endswith("wrong")]
    model.answer = lambda call: json.dumps(
        {"verdict": not (reads and any(answer in call.prompt for answer in wrong))}
    )

    done = deployment.run("run", "judge-criteria/suite.yaml", "--outputs", answers)

    assert (done.returncode, len(model.calls)) == (code, 24)
