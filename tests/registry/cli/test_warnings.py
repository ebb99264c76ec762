import json

import pytest

from tests.registry.cli.project import CASES

pytestmark = pytest.mark.files_only

BARE = {"name": "a", "inputPayload": {"city": "Oslo"}}
SECRET = "sk-in-the-wrong-place"


def warnings(project, *options, **more):
    done = project.run("--dry-run", "--json", *options, **more)
    listed = json.loads(done.stdout)["warnings"]
    assert done.stderr.count("Warning: ") == len(listed)
    return listed


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"cases": [BARE]}, "1 case with no checks: 'a'."),
        ({"cases": [BARE | {"forbiddenClaims": ["x"]}]}, "only forbids"),
        ({"cases": [BARE], "checks": [{"type": "contains", "value": "x", "negate": True}]}, "only"),
        ({"checks": [{"type": "regex", "value": "</?think>", "negate": True}]}, "reasoning tag"),
        ({"outputFormat": "TEXT"}, "3 cases with expected fields"),
        ({"promptText": "Find {{other}}."}, "promptMode: TEMPLATE"),
        ({"systemPrompt": "Find {{other}}."}, "promptMode: TEMPLATE"),
        ({"runConfig": {"stop": ["x"]}}, "has stop, which is not sent to OLLAMA"),
        ({"provider": "ANTHROPIC", "runConfig": {"seed": 1}}, "has seed"),
        ({"runConfig": {"extra_body": {"a": 1}}}, "use extraBody"),
        ({"judge": {"modelName": "j", "runConfig": {"tools": []}}}, "judge's runConfig has tools"),
    ],
)
def test_a_likely_mistake_is_named(project, changes, words):
    project.edit(**changes)
    (warning,) = warnings(project)
    assert words in warning


def test_a_sound_suite_gets_no_warning(project):
    case = CASES[0] | {"requiredFacts": ["{{other}}", "a; b"], "forbiddenClaims": ["x|y"]}
    project.edit(cases=[case], runConfig={"seed": 1, "timeoutSeconds": 9, "extraBody": {"a": 1}})
    assert warnings(project) == []


def test_a_cell_of_several_phrases_is_named_and_refused_if_it_forbids(project):
    rows = 'name,input.q,requiredFacts,forbiddenClaims\nb,?,x|y,\nc,?,"x;y\nz",\n'
    (project.folder / "cases.csv").write_text(rows)
    project.edit(cases="cases.csv")
    (warning,) = warnings(project)
    assert warning.startswith("1 case with ; or | in a list of one phrase: 'b'.")

    (project.folder / "cases.csv").write_text(rows + "a,?,x,refund; credit")
    refused = project.run(exits=2)
    assert "1 case with ; or | in its one forbidden phrase: 'a'." in refused.stderr
    assert refused.calls == []


def test_a_baseline_of_another_name_is_named(project):
    project.approved().edit(name="other")
    (warning,) = warnings(project, "--baseline", project.baseline)
    assert "a report of orders, and not of other" in warning


def test_a_key_in_run_config_is_warned_of_before_the_run_and_stays_out_of_reports(project):
    config = {"apiKey": SECRET, "meta": {"access_token": SECRET}}
    project.edit(runConfig=config, judge={"modelName": "j", "runConfig": config})

    done = project.approved().run("--markdown", "summary.md")

    assert done.stderr.index("has apiKey") < done.stderr.index("Running orders")
    written = [*project.folder.glob("*/*"), project.folder / "summary.md"]
    assert SECRET not in done.stdout + done.stderr + "".join(p.read_text() for p in written)
    assert "has apiKey" in written[-1].read_text()
    assert project.evalreg("rescore", project.baseline, "--suite", "suite.yaml").calls == []


def test_a_suite_with_no_checks_is_no_baseline_and_never_holds(project):
    project.edit(cases=[BARE])
    assert "approve" not in project.run().stdout
    assert "No case has a check" in project.evalreg("approve", project.report, exits=2).stderr

    project.baseline.parent.mkdir()
    project.baseline.write_bytes((project.folder / project.report).read_bytes())
    assert project.run(exits=3).calls == []
    project.evalreg("compare", project.baseline, project.report, exits=3)


def test_a_report_records_overrides_without_secrets_or_inputs(project):
    typed = (
        f"runConfig={{seed: 1, apiKey: {SECRET}}}",
        f"runConfig.headers.x={SECRET}",
        "cases=[{name: one, inputPayload: {order: private}, expectedOutput: {status: OK}}]",
    )
    project.run(*(word for each in typed for word in ("--set", each)))
    recorded = project.read()["origin"]["overrides"]
    assert len(recorded) == 3
    assert not any(
        word in (project.folder / project.report).read_text() for word in (SECRET, "private")
    )
