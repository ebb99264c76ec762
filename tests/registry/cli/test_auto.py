"""`repeats: auto`, through the command line."""

import json
import shlex
from collections import Counter

import pytest

import evaluation
from tests.model_server import Status
from tests.registry.cli.project import BAD, GOOD

CASES = [
    {"name": f"case {n}", "inputPayload": {"order": f"#{n}#"}, "expectedOutput": {"status": "OK"}}
    for n in range(10)
]


def failing(*numbers, times=10**6, answer=BAD):
    """Those cases get `answer` the first so many times."""
    seen = Counter()

    def reply(call):
        number = int(call.prompt.split("#")[1])
        seen[number] += 1
        return answer if number in numbers and seen[number] <= times else GOOD

    return reply


@pytest.fixture
def auto(project):
    project.edit(cases=CASES, repeats="auto")
    assert len(project.run().calls) == 50
    project.evalreg("approve", project.report)
    return project


def next_command(done, word):
    return next(
        line.split()[1:]
        for line in done.stdout.splitlines()
        if f" {word}" in line and line.startswith("  evalreg ")
    )


def test_an_unchanged_model_is_asked_once_and_a_stray_failure_once_more(auto):
    done = auto.run()
    assert len(done.calls) == 10
    assert "10 calls, 40 fewer than 5 runs a case." in done.stdout
    assert "changed" not in done.stdout

    auto.model.answer = failing(3, times=1)
    found = json.loads(auto.run("--json").stdout)
    assert (found["verdict"], found["gate"]) == ("HOLDS", "significant")
    assert found["askedAgain"]["cases"] == [{"name": "case 3", "runs": 2}]
    assert [case["name"] for case in found["statistics"]["flakyCases"]] == ["case 3"]


def test_a_broken_case_fails_seven_times_and_those_runs_move_no_figure(auto):
    auto.edit(thresholds=[{"metric": "passRate", "min": 0.9}])
    auto.model.answer = failing(3)
    done = auto.run(exits=1)
    assert len(done.calls) == 16
    assert "* case 3: 5 of 5 passed, 100.00 -> 0 of 7 passed" in done.stdout
    assert "MISSED" not in done.stdout
    report = auto.read()
    assert (report["repeats"], report["stoppingRule"]["alpha"]) == ("auto", 0.05)
    assert (report["totals"]["passedRuns"], report["totals"]["totalRuns"]) == (9, 10)
    assert (report["usage"]["inputTokens"], report["firstUsage"]["inputTokens"]) == (176, 110)


def test_compare_reaches_the_verdict_for_that_baseline_and_alpha_alone(auto):
    auto.model.answer = failing(3)
    auto.run(exits=1)
    report = auto.report
    assert not auto.evalreg("compare", auto.baseline, report, exits=1).calls
    assert evaluation.compare(auto.baseline, auto.folder / report).verdict == "REGRESSED"
    for other in (["--alpha", "0.01"], ["--gate", "strict"]):
        assert (
            "holds only for"
            in auto.evalreg("compare", auto.baseline, report, *other, exits=3).stdout
        )

    auto.model.answer = failing()
    auto.approved()
    assert "that it ran against" in " ".join(
        auto.evalreg("compare", auto.baseline, report, exits=3).stdout.split()
    )


def test_an_error_while_asking_again_is_no_verdict_and_resumes_to_it(auto):
    broken, calls = failing(3), len(auto.model.calls)
    auto.model.answer = lambda call: (
        Status(400) if len(auto.model.calls) == calls + 13 else broken(call)
    )
    done = auto.run(exits=3)
    assert "1 errored run" in done.stdout

    auto.model.answer = broken
    assert len(auto.evalreg(*next_command(done, "--resume"), exits=1).calls) == 4


def test_max_calls_in_doubt_is_no_verdict_and_can_be_raised(auto):
    auto.edit(maxCalls=13)
    auto.model.answer = failing(3)
    done = auto.run(exits=3)
    assert len(done.calls) == 13
    assert "would pass maxCalls (13)" in done.stdout
    assert len(auto.evalreg(*next_command(done, "--resume"), exits=1).calls) == 3


def test_it_is_approved_only_after_a_top_up(auto):
    auto.model.answer = failing(3)
    auto.run(exits=1)
    refused = auto.evalreg("approve", auto.report, exits=2)
    line = refused.stderr.splitlines()[-1].split()[1:]
    assert len(auto.evalreg(*line).calls) == 9 * 4
    auto.evalreg("approve", auto.report)
    assert auto.read(auto.baseline)["totals"]["passedRuns"] == 45


def test_the_top_up_keeps_the_run_s_overrides(auto):
    auto.run("--set", "modelName=other", "--set", "promptText=It's $HOME; be brief.")
    refused = auto.evalreg("approve", auto.report, exits=2)
    calls = auto.evalreg(*shlex.split(refused.stderr.splitlines()[-1])[1:]).calls
    assert [call.body["model"] for call in calls] == ["other"] * 40


def test_a_baseline_of_one_run_is_refused_before_any_call_and_refresh_tops_it_up(project):
    project.approved().edit(repeats="auto")
    done = project.run(exits=3)
    assert not done.calls
    assert len(project.evalreg(*next_command(done, "refresh")).calls) == 3 * 4
    project.evalreg("approve", project.report)
    assert len(project.run().calls) == 3


@pytest.mark.parametrize(
    ("keys", "fault"),
    [
        ({"repeats": "often"}, "a whole number from 1 to 50, or auto"),
        ({"repeats": "auto", "gate": "strict"}, "has the significant gate"),
        ({"repeats": "auto", "maxCalls": 2}, "at least 3"),
        ({"maxCalls": 20}, "goes with `repeats: auto`"),
    ],
)
def test_keys_that_do_not_go_together(project, keys, fault):
    project.edit(**keys)
    assert fault in project.run(exits=2).stderr


def test_run_with_blame_adds_the_change_and_keeps_the_exit_code(project):
    project.edit(repeats="auto")
    project.approved().edit(promptText="Be careful. Be brief. Be careless.")
    assert "evalreg blame suite.yaml --report" in project.run(exits=1).stdout

    found = json.loads(project.run("--blame", "--json", "--markdown", "pr.md", exits=1).stdout)
    [case] = found["blame"]["cases"]
    assert (case["name"], case["cause"]) == ("late", "CHANGE")
    assert "Be careless." in (project.folder / "pr.md").read_text().partition("### Blame")[2]
