"""Several suites in one command, and settings that they share."""

import json
from xml.etree import ElementTree

import pytest
import yaml

from tests.registry.cli.project import CASES


def write(project, name, content):
    path = project.folder / "evals" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        content if isinstance(content, str) else yaml.safe_dump(content, sort_keys=False)
    )


@pytest.fixture
def evals(project):
    write(
        project,
        "shared.yaml",
        {"modelName": "m", "promptFile": "prompt.txt", "cases": "cases.yaml"},
    )
    write(project, "prompt.txt", "Be careful.")
    write(project, "cases.yaml", {"cases": CASES})
    write(project, "tools.json", '{"tools": [{"name": "unused"}]}')
    write(project, "a.yaml", {"name": "a", "extends": "shared.yaml"})
    write(project, "more/b.yml", {"name": "b", "extends": "../shared.yaml"})
    for suite in json.loads(project.evalreg("run", "evals", "--json").stdout)["suites"]:
        project.evalreg("approve", suite["report"])
    return project


def test_one_table_one_junit_file_one_summary_and_the_worst_exit_code(evals):
    assert evals.evalreg("run", "evals").stdout.startswith("HOLDS: 2 of 2 suites.")

    write(evals, "a.yaml", {"name": "a", "extends": "shared.yaml", "promptText": "Be careless."})
    write(evals, "c.yaml", {"name": "c", "extends": "shared.yaml"})
    files = "--junit", "junit.xml", "--markdown", "pr.md"
    done = evals.evalreg("run", "evals", "--require-baseline", *files, exits=1)
    assert done.stdout.startswith(
        "REGRESSED: 1 of 3 suites.\n\n"
        "  suite  result      passed            worse\n"
        "  a      REGRESSED   3 of 3 -> 2 of 3  1 case\n"
        "  c      NO VERDICT  3 of 3\n"
        "  b      HOLDS       3 of 3 -> 3 of 3\n"
    )
    junit = ElementTree.parse(evals.folder / "junit.xml").getroot()
    assert [junit.get(count) for count in ("tests", "failures", "errors")] == ["9", "1", "3"]
    assert [suite.get("name") for suite in junit] == ["a", "c", "b"]
    summary = (evals.folder / "pr.md").read_text()
    assert summary.startswith("## REGRESSED: 1 of 3 suites.")
    assert "* late: PASSED" in summary

    assert len(evals.evalreg("run", "evals/more/b.yml", "evals/a.yaml", exits=1).calls) == 6
    evals.evalreg("run", "nowhere", "evals", *files, exits=2)
    assert not (evals.folder / "pr.md").read_text()


def test_every_broken_suite_is_named_before_any_call(evals):
    write(evals, "x.yaml", "name: [")
    write(evals, "y.yaml", {"modelName": "m", "cases": "cases.yaml"})
    write(evals, "z.yaml", {"name": "z", "extends": "shared.yaml", "repeat": 2})
    done = evals.evalreg("run", "evals", exits=2)
    assert not done.calls
    assert [name for name in "abxyz" if f"/{name}.yaml" in done.stderr] == ["x", "y", "z"]


def test_deleting_a_suite_does_not_pass(evals):
    (evals.folder / "evals/more/b.yml").unlink()
    done = evals.evalreg("run", "evals", "--junit", "junit.xml", exits=3)
    assert "no suite claims this baseline" in done.stdout
    assert ElementTree.parse(evals.folder / "junit.xml").getroot().get("errors") == "3"
    assert "not in the baseline" not in (evals.folder / "junit.xml").read_text()

    (evals.folder / "evals/a.yaml").unlink()
    evals.evalreg("run", "evals", exits=2)
    assert "holds no suite" in evals.evalreg("run", "evals/more", exits=2).stderr


def test_a_linked_folder_is_run_once(evals):
    (evals.folder / "evals/more").rename(evals.folder / "more")
    (evals.folder / "evals/more").symlink_to("../more")
    (evals.folder / "evals/loop").symlink_to(".")
    write(evals, "more/b.yml", {"name": "b", "extends": "../evals/shared.yaml"})
    assert "HOLDS: 2 of 2 suites." in evals.evalreg("run", "evals").stdout


def test_two_suites_cannot_share_a_baseline(evals):
    write(evals, "copy.yaml", {"name": "A", "extends": "shared.yaml"})
    assert "would share a baseline" in evals.evalreg("run", "evals", exits=2).stderr


def test_shared_checks_add_up_and_shared_mappings_merge(project):
    checks = [{"type": "contains", "value": "never said"}]
    write(project, "shared.yaml", {"checks": checks, "temperature": 1, "runConfig": {"seed": 1}})
    own = {"checks": [{"type": "contains", "value": "OK"}], "runConfig": {"topP": 0.5}}
    write(project, "s.yaml", project.suite | own | {"extends": "shared.yaml", "temperature": None})
    project.evalreg("run", "evals/s.yaml")
    report = project.read(next((project.folder / "evals/reports").glob("*Z.json")))
    assert report["model"]["runConfig"] == {"seed": 1, "topP": 0.5}
    assert "temperature" not in report["model"]
    assert [(c["checks"], len(c["failedChecks"])) for c in report["cases"]] == [(3, 1)] * 3


@pytest.mark.parametrize(
    ("shared", "fault"),
    [
        ({"extends": "s.yaml"}, "leads back"),
        ({"extends": "gone.yaml"}, "Cannot read"),
        ({"modelNam": "m"}, "shared.yaml has 1 problem"),
    ],
)
def test_a_fault_in_the_shared_file(project, shared, fault):
    write(project, "shared.yaml", shared)
    write(project, "s.yaml", project.suite | {"extends": "shared.yaml"})
    assert fault in project.evalreg("run", "evals/s.yaml", exits=2).stderr
