"""Ways in which a pass could be false, or a verdict could be lost."""

import json
import os
import subprocess

import pytest

from tests.model_server import Status
from tests.processes import EVALREG
from tests.registry.cli.project import BAD, CASES, GOOD

pytestmark = pytest.mark.files_only


def test_an_output_that_comes_with_an_error_is_an_outage(project):
    outputs = [{"caseName": case["name"], "rawOutput": GOOD, "error": ""} for case in CASES]
    outputs[0] |= {"error": "timed out"}
    outputs[1] |= {"error": "timed out", "rawOutput": ""}
    (project.folder / "outputs.json").write_text(json.dumps(outputs))

    said = project.approved().run("--outputs", "outputs.json", exits=3).stdout

    assert "2 cases errored: 'early', 'late'" in said
    assert "--outputs FILE" in project.evalreg("approve", project.report, exits=2).stderr


def test_resuming_after_the_models_tag_moved_is_no_verdict(project, model):
    model.models = {"m:latest": "a" * 64}
    project.approved()
    model.answer = lambda call: Status(400) if '"late"' in call.prompt else GOOD
    project.run(exits=3)
    model.answer, model.models = GOOD, {"m:latest": "b" * 64}

    refused = project.run("--resume", project.report, exits=3)
    assert not refused.calls
    assert "The model's version has moved" in refused.stdout
    assert "To ask afresh:\n  evalreg run suite.yaml\n" in refused.stdout
    kept = project.run("--resume", "baselines/orders.json").stdout
    assert "Kept 3 of 3 answers" in kept
    assert "detectedModelVersion" not in kept


def test_a_baseline_that_can_catch_nothing_says_so(project, model):
    model.answer = BAD
    project.run()

    assert "no answer can ever be worse" in project.evalreg("approve", project.report).stderr
    assert "no answer can ever be worse" in project.run().stdout


def test_a_baseline_that_is_a_broken_link_is_not_taken_for_none(project):
    project.baseline.parent.mkdir()
    project.baseline.symlink_to("gone.json")

    assert "orders.json" in project.run(exits=2).stderr


@pytest.mark.parametrize(
    "options",
    [
        "--alpha nan",
        "--no-compare --require-baseline",
        "--junit same --markdown same",
        "--outputs mine.jsonl --junit mine.jsonl",
        "--resume mine.json --markdown mine.answers.jsonl",
    ],
)
def test_bad_options_are_refused_before_anything_is_written(project, options):
    (project.folder / "mine.jsonl").write_text("")

    done = project.run(*options.split(), exits=2)

    assert "Cannot read" not in done.stderr
    assert (done.calls, project.reports) == ([], [])


@pytest.mark.parametrize("line", ["run suite.yaml", "compare baselines/orders.json gone.json"])
def test_a_refused_command_leaves_no_earlier_pass_behind(project, line):
    files = ["--junit", "junit.xml", "--markdown", "summary.md"]
    project.approved().run(*files)
    project.edit(promptText=" ")

    project.evalreg(*line.split(), *files, exits=2)

    assert [(project.folder / name).read_text() for name in files[1::2]] == ["", ""]


def test_a_refused_command_empties_no_file_that_is_not_a_result(project):
    (project.folder / "prompt.md").write_text("## ROLE: `agent`\nBe careful.")
    project.edit(promptText=None, promptFile="prompt.md")

    project.run("--markdown", "prompt.md", exits=2)

    assert (project.folder / "prompt.md").read_text() == "## ROLE: `agent`\nBe careful."


def test_a_reader_that_leaves_early_changes_no_verdict(project, deployment):
    project.approved().edit(promptText="Be careless.")
    reading, writing = os.pipe()
    os.close(reading)
    line = [EVALREG, "run", "suite.yaml", "--junit", "junit.xml"]

    done = subprocess.run(line, cwd=project.folder, env=deployment.env, stdout=writing)

    os.close(writing)
    assert done.returncode == 1
    assert '<failure message="Expected output field' in (project.folder / "junit.xml").read_text()


def test_damaged_check_results_cost_only_the_details(project):
    project.approved().edit(promptText="Be careless.")
    project.run(exits=1)
    answers = project.reports[-1].with_suffix(".answers.jsonl")
    answers.write_text(answers.read_text().replace('"passed"', '"ok"'))

    assert (
        "checkResults"
        in project.evalreg("compare", project.baseline, project.report, exits=1).stderr
    )


def test_one_deeply_nested_answer_does_not_cost_the_others(project, model):
    model.answer = '{"status": ' + "[" * 62 + "]" * 62 + "}"
    project.run()

    assert project.run("--resume", project.report).calls == []


def test_git_ignores_reports_in_a_folder_that_was_already_there(project):
    project.git("init")
    (project.folder / "reports").mkdir()
    (project.folder / "reports" / "notes.md").touch()

    project.run()

    assert project.git("status", "--porcelain", "-uall", "reports") == "?? reports/notes.md\n"


@pytest.mark.parametrize(("status", "exits"), [("ERROR", 3), ("timeout", 3), ("ok", 0)])
def test_an_outputs_line_is_an_answer_only_if_its_status_says_so(project, status, exits):
    outputs = [{"caseName": case["name"], "rawOutput": GOOD, "status": status} for case in CASES]
    (project.folder / "out.json").write_text(json.dumps(outputs))
    project.approved().run("--outputs", "out.json", exits=exits)


def test_a_pipe_that_closes_during_a_run_changes_nothing(project, deployment):
    project.approved().edit(promptText="Be careless.")
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:
        streams = {"stdout": closed, "stderr": closed, "cwd": project.folder}
        codes = [
            subprocess.run([EVALREG, "run", suite], env=deployment.env, **streams).returncode
            for suite in ("suite.yaml", "missing.yaml")
        ]

    assert codes == [1, 2]
    assert project.read()["totals"]["completedRuns"] == 3


@pytest.mark.parametrize("error", ["MemoryError", "ImportError"])
def test_an_import_that_fails_is_not_a_regression(deployment, tmp_path, error):
    """Staged, because Python can spin for ever when its memory really ends among the imports."""
    (tmp_path / "click.py").write_text(f"raise {error}")
    env = deployment.env | {"PYTHONPATH": str(tmp_path)}

    done = subprocess.run([EVALREG, "--version"], env=env, capture_output=True)

    assert (done.returncode, b"Traceback" in done.stderr) == (2, False), done.stderr


def test_running_out_of_memory_is_not_a_regression(project, deployment):
    (project.folder / "big.json").write_text('["\U0001f600' + "a" * 30_000_000 + '"]', "utf-8")
    limited = ["sh", "-c", f'ulimit -v {150 * 1024}; exec "$@"', "-", EVALREG]
    command = [*limited, "compare", "big.json", "big.json"]

    done = subprocess.run(command, cwd=project.folder, env=deployment.env, capture_output=True)

    assert (done.returncode, b"ran out of memory" in done.stderr) == (2, True), done.stderr
