import json
import signal
import threading

import pytest
import requests

from tests.model_server import Status
from tests.processes import POSTGRES, eventually, kill
from tests.registry.cli.project import BAD, CASES, GOOD, obey


def test_without_a_baseline_the_run_says_that_it_gated_nothing(project):
    done = project.run()

    assert done.stdout.startswith("NO BASELINE")
    assert f"evalreg approve {project.report}" in done.stdout
    assert "3 of 3 done" in done.stderr
    assert "\x1b" not in done.stdout + done.stderr


@pytest.mark.parametrize("options", [(), ("--no-compare",)])
def test_an_outage_is_no_verdict_even_with_nothing_to_compare(project, model, options):
    model.answer = Status(404, "model 'm' not found")

    assert "ollama pull" in project.run(*options, exits=3).stdout


def test_a_regression_outranks_an_error_and_resume_calls_only_for_the_error(project, model):
    project.approved().edit(promptText="Be careless.")
    model.answer = lambda call: Status(400) if '"lost"' in call.prompt else obey(call)
    assert "--resume" in project.run(exits=1).stdout

    model.answer = GOOD
    project.deployment.start_afresh()
    resumed = project.run("--resume", project.report, exits=1)

    assert ['"lost"' in call.prompt for call in resumed.calls] == [True]


@pytest.mark.parametrize(
    ("change", "calls"),
    [
        ({"promptText": "Be very careful."}, 3),
        ({"temperature": 0}, 3),
        ({"runConfig": {"seed": 1}}, 3),
        ({"runConfig": {"timeoutSeconds": 9}, "concurrency": 2, "version": "v9"}, 0),
        ({"cases": [*CASES[:2], CASES[2] | {"inputPayload": {"order": "found"}}]}, 1),
        ({"repeats": 2}, 3),
    ],
)
def test_resume_reuses_an_answer_only_for_the_same_request(project, change, calls):
    project.run()
    project.edit(**change)

    assert len(project.run("--resume", project.report).calls) == calls


def test_one_changed_result_changes_one_case_line(project, model):
    project.approved()
    model.answer = lambda call: BAD if '"late"' in call.prompt else GOOD
    project.run(exits=1)

    old, new = (p.read_text().splitlines() for p in (project.baseline, project.reports[-1]))
    new = [line for line in new if not line.lstrip().startswith('"verdict"')]  # no baseline has it
    changed = [after for before, after in zip(old, new, strict=True) if before != after]
    changed = [line for line in changed if '"usage"' not in line]  # latency varies by itself
    assert [line.split('"')[1] for line in changed] == [
        "status",
        "totals",
        "answersDigest",
        "origin",
        "checksum",
        "name",
    ]
    assert '"name": "late"' in changed[-1]


@pytest.mark.skipif(not POSTGRES, reason="needs EVALREG_TEST_DATABASE_URL")
def test_a_baseline_made_on_sqlite_holds_on_postgresql(project, model):
    payload = {"zz": 1.0, "a": {"y": 1e22, "b": "é\u2028"}, "m": [10**20, 0.10]}
    project.edit(cases=[*CASES, CASES[0] | {"name": "odd", "inputPayload": payload}])
    (project.folder / "suite.json").write_text(json.dumps(project.suite))
    project.deployment.start_afresh(sqlite=True)
    first = project.evalreg("run", "suite.json")
    project.evalreg("approve", project.report)

    project.deployment.start_afresh()
    second = project.evalreg("run", "suite.json")

    assert second.stdout.startswith("HOLDS")
    assert [call.body for call in second.calls] == [call.body for call in first.calls]
    assert project.read()["cases"] == project.read(project.baseline)["cases"]


def test_beside_a_server_it_runs_each_case_once_and_respects_edits(project, deployment, model):
    server = deployment.serve()
    cases = [CASES[0] | {"name": f"c{n}", "inputPayload": {"n": n}} for n in range(150)]
    project.edit(cases=cases, concurrency=4)
    assert len({call.prompt for call in project.run().calls}) == len(model.calls) == 150

    (workflow,) = requests.get(f"{server.url}/api/workflows").json()
    api = f"{server.url}/api/workflows/{workflow['id']}"
    requests.patch(f"{api}/evaluation-cases/1", json={"expectedOutput": {"status": "MINE"}})
    requests.patch(f"{api}/evaluation-cases/2", json={"enabled": False})
    cases[2] = cases[2] | {"requiredFacts": ["OK"]}
    project.edit(cases=cases[:-1])
    assert len(project.run().calls) == 149

    stored = {case["name"]: case for case in requests.get(f"{api}/evaluation-cases").json()}
    assert len(stored) == 150
    assert stored["c0"]["expectedOutput"] == {"status": "MINE"}
    assert stored["c2"]["requiredFacts"] == ["OK"]
    assert [name for name, case in stored.items() if not case["enabled"]] == ["c1"]
    batches = requests.get(f"{api}/evaluation-batches").json()
    assert [(b["status"], b["passedRuns"]) for b in batches] == [
        ("COMPLETED", 149),
        ("COMPLETED", 150),
    ]
    assert len(requests.get(f"{api}/prompt-versions").json()) == 1


def test_commands_that_start_together_write_separate_reports(project, deployment):
    processes = [deployment.start("run", "suite.yaml") for _ in range(3)]

    assert [process.wait() for process in processes] == [0, 0, 0], [p.output() for p in processes]
    assert [project.read(path)["status"] for path in project.reports] == ["COMPLETED"] * 3


@pytest.mark.parametrize("how", ["interrupted", "killed"])
def test_a_stopped_run_can_be_resumed_on_another_machine(project, deployment, model, how):
    release = threading.Event()
    model.answer = lambda call: GOOD if len(model.calls) < 2 or release.wait() else None
    process = deployment.start("run", "suite.yaml")
    eventually(lambda: len(model.calls) == 2)
    if how == "killed":
        kill(process)
        release.set()
    else:
        process.send_signal(signal.SIGINT)
        eventually(lambda: "Stopping" in process.output())
        release.set()
        assert process.wait() == 3
        assert project.read()["status"] == "CANCELLED"
    assert "unfinished" in project.evalreg("approve", project.report, exits=2).stderr

    deployment.start_afresh()
    resumed = project.run("--resume", project.report)

    assert len(resumed.calls) == (2 if how == "killed" else 1)
    assert project.read()["totals"]["passedRuns"] == 3


def test_a_dry_run_checks_versions_and_leaves_nothing(project):
    project.edit(version="v1")
    assert project.run("--dry-run").calls == []
    assert project.reports == []

    project.edit(promptText="Another text under the same version, which was never stored.")
    project.approved().edit(promptText="A third.")
    for options in (["--dry-run"], []):
        assert "already stored" in project.run(*options, exits=2).stderr
    project.edit(version="v2", cases=CASES[:2])
    assert "removed: 'lost'" in project.run("--dry-run", exits=3).stdout
    assert len(project.reports) == 1


def test_a_dry_run_warns_of_what_would_fail_every_call(project):
    assert "would fail" not in project.run("--dry-run").stdout
    project.edit(
        provider="OPENAI_COMPATIBLE",
        endpoint="typo",
        judge={"provider": "ANTHROPIC", "modelName": "j"},
        checks=[{"type": "judge", "criterion": "It is polite."}],
    )

    said = project.run("--dry-run", ANTHROPIC_API_KEY="").stdout

    assert "EVALREG_ENDPOINT_TYPO_URL" in said
    assert "ANTHROPIC_API_KEY" in said


def test_a_named_baseline_is_used_and_must_exist(project):
    project.approved().baseline.rename(project.folder / "target.json")
    project.edit(promptText="Be careless.")

    project.run("--baseline", "target.json", exits=1)
    assert "typo.json" in project.run("--baseline", "typo.json", exits=2).stderr
    project.run("--baseline", "typo.json", "--require-baseline", exits=3)


def test_outputs_are_scored_and_a_missing_one_is_no_verdict(project):
    project.approved()
    file = project.folder / "outputs.jsonl"

    def write(**answers):
        lines = [json.dumps({"caseName": k, "rawOutput": v}) for k, v in answers.items()]
        file.write_text("\n".join(lines))

    write(early=GOOD, LATE=GOOD, lost="")
    assert project.run("--outputs", file, exits=1).calls == []
    write(early=GOOD, late=GOOD)
    assert "'lost'" in project.run("--outputs", file, exits=3).stdout
    write(early=GOOD, lates=GOOD)
    assert "line 2" in project.run("--outputs", file, exits=2).stderr
    assert project.run("--outputs", "baselines/orders.answers.jsonl").calls == []


def test_no_option_writes_under_baselines(project):
    before = project.approved().baseline.read_bytes()

    for option in ("--junit", "--markdown"):
        assert project.run(option, "baselines/orders.json", exits=2).calls == []
    assert project.baseline.read_bytes() == before


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"modelname": "m"}, ["'modelname'", "Did you mean 'modelName'?"]),
        ({"modelName": None}, ["'modelName'", "missing"]),
        ({"name": "../up"}, ["'name'", "letters"]),
        ({"temperature": 3}, ["'temperature'", "2"]),
        ({"provider": "ollamma"}, ["'provider'", "OLLAMA"]),
        ({"provider": "MANUAL"}, ["--outputs"]),
        ({"runConfig": {"max_tokens": 9}}, ["'runConfig'", "numPredict"]),
        ({"concurrency": 0}, ["'concurrency'"]),
        ({"workflow": "w" * 121}, ["'workflow'", "120"]),
        ({"promptText": None, "promptFile": "gone.txt"}, ["gone.txt", "relative"]),
        ({"cases": [CASES[0], {"name": "x", "inputPayload": {}}]}, ["case 2", "inputPayload"]),
    ],
)
def test_a_bad_suite_is_named_and_stores_nothing(project, deployment, change, words):
    deployment.start_afresh(sqlite=True)
    project.edit(**change)

    message = " ".join(project.run(exits=2).stderr.split())

    assert [word for word in ["suite.yaml", *words] if word not in message] == []
    assert not list(deployment.root.rglob("*.sqlite3"))
    assert not (project.folder / "reports").exists()


def test_a_run_makes_its_database_and_leaves_everything_in_that_one_file(project):
    database = project.folder / "new" / "db.sqlite3"

    project.run(EVALREG_DATABASE_URL=f"sqlite:///{database}")

    assert database.exists()
    assert not database.with_name("db.sqlite3-wal").exists()
