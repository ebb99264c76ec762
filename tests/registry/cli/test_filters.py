"""Running some cases, and overriding a suite's keys."""

import pytest

from tests.registry.cli.project import CASES


def asked(done):
    return [
        name
        for call in done.calls
        for name in ("early", "late", "lost")
        if f'"{name}"' in call.prompt
    ]


@pytest.fixture
def tagged(project):
    project.edit(cases=[CASES[0], *(case | {"tags": ["delayed"]} for case in CASES[1:])])
    return project.approved()


def test_each_filter_calls_only_its_cases(tagged):
    for options, names in {
        "--only L*": ["late", "lost"],
        "--only arl --only lost": ["early", "lost"],
        "--tag delayed --limit 1": ["late"],
    }.items():
        done = tagged.run(*options.split())
        assert asked(done) == names
        cases = "the one case did not get" if len(names) == 1 else "none of 2 cases got"
        assert done.stdout.startswith(f"PARTIAL: {cases} worse.")


def test_a_filter_passes_over_the_other_cases_in_an_outputs_file(tagged):
    answers = tagged.baseline.with_suffix(".answers.jsonl")

    done = tagged.run("--outputs", answers, "--limit", "1")

    assert done.stdout.startswith("PARTIAL: the one case did not get worse.")


def test_failed_repeats_what_failed_until_nothing_does(tagged):
    tagged.edit(promptText="Be careless.")
    tagged.run(exits=1)
    done = tagged.run("--failed", exits=1)
    assert asked(done) == ["late"]
    assert "evalreg approve" not in done.stdout
    tagged.edit(promptText="Be careful.")
    assert asked(tagged.run("--failed")) == ["late"]
    assert "No case matches --failed" in tagged.run("--failed", exits=2).stderr


def test_failed_and_blame_take_no_matrix_variant_for_the_latest_run(tagged):
    tagged.edit(promptText="Be careless.")
    tagged.run(exits=1)
    tagged.evalreg("matrix", "suite.yaml", "--set", "promptText=Be exact.")
    assert "late" in tagged.evalreg("blame", "suite.yaml").stdout
    assert asked(tagged.run("--failed", exits=1)) == ["late"]


def test_a_partial_run_is_never_a_pass_or_a_baseline(tagged):
    tagged.edit(promptText="Be careless.")
    tagged.run("--only", "early", "--dry-run", exits=3, CI="true")
    assert "the run is partial" in tagged.run("--only", "early", exits=3, CI="true").stdout
    tagged.evalreg("compare", tagged.baseline, tagged.report, exits=3)
    assert "is partial (1 of 3 cases)" in tagged.evalreg("approve", tagged.report, exits=2).stderr
    tagged.run("--baseline", tagged.report, exits=2)
    tagged.evalreg("rescore", tagged.report, "--suite", "suite.yaml")
    tagged.evalreg("approve", tagged.report, exits=2)


def test_a_new_case_can_be_tried_alone(tagged):
    tagged.edit(cases=[*CASES, CASES[0] | {"name": "new"}])
    assert "No baseline has these cases." in tagged.run("--only", "new").stdout
    tagged.run("--only", "new", "--require-baseline", exits=3)


@pytest.mark.parametrize(
    "options", ["--only late --only nothing", "--tag delayd", "--only early --tag delayed"]
)
def test_a_filter_that_matches_nothing_is_an_error(tagged, options):
    done = tagged.run(*options.split(), exits=2)
    assert "No case matches" in done.stderr
    assert not done.calls


def test_set_overrides_keys_and_is_repeated_in_the_next_command(project):
    project.edit(version="v1")
    (project.folder / "other.txt").write_text("Be careless.")
    overrides = "modelName=1.10", "promptFile=other.txt", "runConfig.seed=7", "temperature=0"
    done = project.approved().run(*(f"--set={each}" for each in overrides), exits=1)
    body = done.calls[0].body
    assert (body["model"], body["options"]) == ("1.10", {"seed": 7, "temperature": 0})
    assert "evalreg run suite.yaml --set modelName=1.10 --set promptFile=other.txt" in done.stdout
    assert "Did you mean 'modelName'" in project.run("--set", "modelNam=x", exits=2).stderr
    assert "Must be a number" in project.run("--set", "temperature=hot", exits=2).stderr


def test_a_partial_run_shows_no_change_that_only_its_filter_made(tagged):
    tagged.edit(thresholds=[{"metric": "passRate", "min": 1}])
    done = tagged.approved().run("--limit", "1")
    assert ": 1 run." in done.stderr
    assert "p50" in done.stdout
    assert "unknown" not in done.stdout
    assert "changed" not in done.stdout
