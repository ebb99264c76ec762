"""A run is written to files, and becomes rows when something opens the database."""

import json
import shutil
import signal
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import pytest

from tests.processes import eventually, kill
from tests.registry.api.support import Api, part
from tests.registry.cli.project import BAD, CASES, GOOD, obey
from tests.registry.cli.turnstile import Turnstile

YES = '{"verdict": "yes", "reason": "It is."}'


@pytest.fixture
def embedded(project, deployment):
    """A project whose home has its own database, or will have."""
    deployment.start_afresh(sqlite=True)
    project.home = Path(deployment.env["EVALREG_HOME"])
    return project


def journals(project):
    return sorted(project.home.glob("inbox/*.jsonl"))


def rows(project, query):
    with closing(sqlite3.connect(project.home / "registry.sqlite3")) as database:
        return database.execute(query).fetchall()


def batches(project):
    return rows(project, "SELECT status, passed_runs, total_runs FROM registry_evaluationbatch")


def served(deployment, *options):
    url = deployment.serve(*options).url
    return Api(url=url, base="/api/workflows/1/evaluation-batches")


def test_a_later_server_has_the_run_as_its_report_tells_it(embedded, deployment, model):
    model.models = {"m": "sha256:1"}
    model.answer = lambda call: YES if call.body["model"] == "j" else obey(call)
    embedded.edit(
        promptText="Be careless.",
        repeats=2,
        concurrency=3,
        judge={"modelName": "j"},
        checks=[{"type": "judge", "criterion": "It is polite."}],
        cases=[CASES[0] | {"name": "off", "enabled": False}, *CASES],
        pricing={"inputPerMillion": 1, "outputPerMillion": 2},
    )
    asked = {call.prompt for call in embedded.run().calls if call.body["model"] == "m"}
    written = embedded.reports[0].stat().st_mtime
    assert not (embedded.home / "registry.sqlite3").exists()

    api = served(deployment)

    report, same = embedded.read(), api.get("/1/report?name=orders")
    differing = [key for key in report if report[key] != same.get(key)]
    assert differing == ["suite", "origin", "checksum"]
    runs = api.get("/1/runs")
    assert {run["renderedPrompt"] for run in runs} == asked
    assert {run["checkResults"][-1]["judgeReason"] for run in runs} == {"It is."}
    times = "max(unixepoch(created_at), unixepoch(completed_at))"
    for table in ("registry_evaluationrun", "registry_evaluationbatch"):
        assert max(rows(embedded, f"SELECT {times} FROM {table}"))[0] <= written + 1
    assert journals(embedded) == []


@pytest.mark.parametrize("command", ["ingest", "token list", "manage check"])
def test_whatever_opens_the_database_ingests_first_and_in_order(embedded, command):
    embedded.run()
    embedded.edit(promptText="Be careless.")
    embedded.run()

    embedded.evalreg(*command.split())

    assert batches(embedded) == [("COMPLETED", 3, 3), ("COMPLETED_WITH_FAILURES", 2, 3)]


def test_ingesting_a_journal_again_or_in_several_processes_adds_nothing(embedded, deployment):
    embedded.edit(cases=[CASES[0] | {"name": f"c{n}"} for n in range(450)], concurrency=4)
    embedded.run()
    (journal,) = journals(embedded)
    content = journal.read_bytes()

    racing = [deployment.start("ingest") for _ in range(3)]
    assert [process.wait() for process in racing] == [0] * 3, [p.output() for p in racing]
    journal.write_bytes(content)
    embedded.evalreg("ingest")

    assert batches(embedded) == [("COMPLETED", 450, 450)]
    for table in ("registry_answer", "registry_result"):
        assert rows(embedded, f"SELECT count(*) FROM {table}") == [(450,)]
    assert journals(embedded) == []


@pytest.mark.parametrize("worker", [(), ("--no-worker",)])
def test_a_run_can_be_watched_and_cancelled_through_a_server(project, deployment, model, worker):
    api, calls = served(deployment, *worker), Turnstile(model)
    command = deployment.start("run", "suite.yaml")
    calls.let_through(1)
    calls.wait_for(2)
    eventually(lambda: api.get("/1")["passedRuns"])
    assert part(api.get("/1"), "status", "passedRuns") == ("RUNNING", 1)

    assert api.post("/1/cancel")["status"] == "CANCEL_REQUESTED"
    calls.let_through()

    assert command.wait() == 3
    assert part(api.get("/1"), "status", "passedRuns") == ("CANCELLED", 2)
    assert project.read()["status"] == "CANCELLED"
    assert len(model.calls) == 2


def test_a_killed_run_keeps_its_answers_in_the_registry(embedded, deployment, model):
    calls = Turnstile(model)
    command = deployment.start("run", "suite.yaml")
    calls.let_through(2)
    calls.wait_for(3)
    kill(command)
    with journals(embedded)[0].open("a") as journal:
        journal.write('{"event":"answer","ti')

    batch = served(deployment).get("/1")

    assert part(batch, "status", "passedRuns") == ("ERROR", 2)
    assert "died" in batch["failureReasons"][0]
    calls.let_through()


@pytest.mark.parametrize("cancelled", [False, True])
def test_a_command_that_was_taken_for_dead_ends_as_its_report_does(
    embedded, deployment, model, cancelled
):
    passes = threading.Semaphore(0)
    model.answer = lambda call: passes.acquire() and YES if call.body["model"] == "j" else GOOD
    embedded.edit(judge={"modelName": "j"}, checks=[{"type": "judge", "criterion": "Is polite."}])
    command, api = deployment.start("run", "suite.yaml"), served(deployment, "--no-worker")
    eventually(lambda: len(model.calls) == 4 and len(api.get("/1/runs")) == 3)
    # A worker with another home sees no journal, and only a lease that has ended.
    command.send_signal(signal.SIGSTOP)
    hidden = journals(embedded)[0].rename(embedded.home / journals(embedded)[0].name)
    with closing(sqlite3.connect(embedded.home / "registry.sqlite3")) as database, database:
        database.execute(
            "UPDATE registry_evaluationbatch SET lease_token = NULL, lease_expires_at = NULL"
        )
    if cancelled:
        api.post("/1/cancel")
    sweeper = deployment.worker()
    eventually(lambda: api.get("/1")["completedAt"])
    kill(sweeper)
    hidden.rename(embedded.home / "inbox" / hidden.name)
    assert api.get("/1")["erroredRuns"] == 3

    command.send_signal(signal.SIGCONT)
    passes.release(3)
    command.wait()

    report = embedded.read()
    assert part(api.get("/1"), "status", "passedRuns") == (
        ("CANCELLED", 1) if cancelled else ("COMPLETED", 3)
    )
    assert api.get("/1/report?name=orders")["cases"] == report["cases"]


def test_missing_outputs_leave_a_batch_that_can_be_finished_by_hand(project, deployment):
    (project.folder / "out.jsonl").write_text(json.dumps({"caseName": "late", "rawOutput": BAD}))
    project.run("--outputs", "out.jsonl", exits=3)
    api = served(deployment)
    assert part(api.get("/1"), "status", "completedRuns") == ("RUNNING", 1)

    outputs = [{"caseName": name, "rawOutput": GOOD} for name in ("early", "lost")]
    done = api.post("/1/outputs", outputs)

    assert part(done, "status", "passedRuns") == ("COMPLETED_WITH_FAILURES", 2)


@pytest.mark.parametrize("ingested", [False, True])
def test_a_version_with_other_text_is_refused_wherever_it_is_stored(embedded, ingested):
    embedded.edit(version="v1")
    embedded.run()
    if ingested:
        embedded.evalreg("ingest")
    embedded.edit(version="V1", workflow=" Orders")
    embedded.run()
    embedded.edit(systemPrompt="Be brief.")

    refused = embedded.run(exits=2)

    assert "already stored" in refused.stderr
    assert (refused.calls, len(embedded.reports)) == ([], 2)
    embedded.edit(workflow="another")
    embedded.run()


def test_a_run_whose_version_was_taken_meanwhile_gets_one_from_its_text(embedded, tmp_path):
    embedded.edit(version="v1")
    embedded.run()
    waiting = shutil.move(journals(embedded)[0], tmp_path)
    embedded.edit(promptText="Be careless.")
    embedded.run()
    embedded.evalreg("ingest")
    shutil.move(waiting, embedded.home / "inbox")

    embedded.evalreg("ingest")

    versions = dict(rows(embedded, "SELECT prompt_text, version FROM registry_promptversion"))
    assert versions["Be careless."] == "v1" != versions["Be careful."]
    assert len(batches(embedded)) == 2


def test_a_damaged_journal_is_set_aside_and_holds_up_no_other(embedded):
    embedded.run()
    embedded.run()
    damaged = journals(embedded)[0]
    damaged.write_bytes(b"\0" * 50 + damaged.read_bytes())

    done = embedded.evalreg("ingest", exits=2)

    assert done.stdout == "Ingested 1 run.\n"
    assert damaged.with_suffix(".failed").name in done.stderr
    assert damaged.with_suffix(".failed").exists()
    assert batches(embedded) == [("COMPLETED", 3, 3)]


def test_what_precedes_a_damaged_line_is_stored(embedded):
    embedded.run()
    (journal,) = journals(embedded)
    journal.write_bytes(journal.read_bytes() + b"\0\0\n")

    embedded.evalreg("ingest", exits=2)

    assert batches(embedded) == [("COMPLETED", 3, 3)]


def test_a_run_lands_in_the_database_that_it_was_made_for(embedded):
    embedded.run()
    other = {"EVALREG_DATABASE_URL": f"sqlite:///{embedded.folder / 'other.sqlite3'}"}

    assert embedded.evalreg("ingest", **other).stdout == "Ingested 0 runs.\n"
    assert embedded.evalreg("ingest").stdout == "Ingested 1 run.\n"


def test_a_large_input_is_in_the_home_once_however_often_it_runs(embedded, deployment):
    context = "\r\n".join(f"Line {number} of the café's manual." for number in range(2000))
    embedded.edit(cases=[CASES[0] | {"inputPayload": {"context": context}}])

    def copies():
        files = (file for file in embedded.home.rglob("*") if file.is_file())
        return sum(file.read_bytes().count(b"Line 7 of") for file in files)

    for command in ("run suite.yaml", "run suite.yaml", "ingest", "run suite.yaml", "ingest"):
        embedded.evalreg(*command.split())
        assert copies() == 1, command

    prompts = [served(deployment).get("/3/runs")[0]["renderedPrompt"]]
    assert prompts == [embedded.model.calls[-1].prompt]
