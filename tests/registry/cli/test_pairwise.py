import json
import subprocess
import sys
import threading
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.model_server import CutOff, Status
from tests.pairwise_judge import (
    JUDGE,
    PAIRWISE,
    answer,
    cases,
    counts,
    fair,
    is_judge,
    said,
    script,
)
from tests.processes import eventually, kill

CURT, REWORDED = "Help. Be curt.", "Help. Reword."


@pytest.fixture
def suite(project):
    project.edit(promptText="Help.", outputFormat="TEXT", cases=cases(), judge=JUDGE)
    project.edit(pairwise=PAIRWISE)
    project.model.answer = script()
    return project


@pytest.fixture
def gated(suite):
    return suite.approved()


def record(done):
    found = json.loads(done.stdout)["pairwise"]
    return found["wins"], found["losses"], found["ties"]


def words(text):
    return " ".join(text.split())


def test_a_first_run_passes_nothing_and_can_be_approved(suite):
    first = suite.run()
    assert counts(first.calls) == (20, 0)
    assert "answered  20 of 20, with no check" in first.stdout
    assert "passed" not in first.stdout + first.stderr
    assert "Warning" not in first.stderr + suite.evalreg("approve", suite.report).stderr

    assert not suite.run("--replay").calls
    same = suite.run("--json")
    assert (counts(same.calls), record(same)) == ((20, 0), (0, 0, 20))
    assert same.stderr.count("HOLDS") == 1


def test_worse_answers_regress_and_their_losses_come_with_reasons(gated):
    gated.edit(promptText=CURT)
    done = gated.run("--json", "--junit", "out.xml", "--markdown", "out.md", exits=1)

    assert (counts(done.calls), record(done)) == ((20, 2 * 12 + 20), (0, 12, 8))
    loss = "* c00: LOSS reason It says more. baseline A: About topic00: fine candidate B: About"
    assert loss in words(done.stderr)
    assert loss in words((gated.folder / "out.md").read_text())
    assert ElementTree.parse(gated.folder / "out.xml").getroot().get("failures") == "12"

    again = gated.evalreg("compare", gated.baseline, gated.report, "--json", exits=1)
    assert (again.calls, record(again)) == ([], (0, 12, 8))
    assert loss in words(again.stderr)
    approval = gated.evalreg("approve", gated.report).stdout
    assert "12 cases lost to the old baseline's answer" in approval


def test_a_new_criterion_or_judge_asks_only_the_judge_and_a_new_margin_nobody(gated):
    gated.edit(promptText=REWORDED)
    assert "HOLDS: a net loss of 25% is ruled out, on 20 cases." in gated.run().stdout

    gated.edit(pairwise=PAIRWISE | {"margin": 0.05})
    narrow = gated.run("--resume", gated.report, exits=3)
    assert not narrow.calls
    assert "about 70 cases would give a verdict" in words(narrow.stdout)
    assert "That takes at least 70 cases" in words(narrow.stderr)

    gated.edit(pairwise={"criterion": "It is kinder."})
    assert counts(gated.run("--resume", gated.report).calls) == (0, 60)
    gated.edit(judge=JUDGE | {"modelName": "judge-2"})
    rescored = gated.evalreg("rescore", gated.report, "--suite", "suite.yaml")
    assert counts(rescored.calls) == (0, 60)
    assert "Against the baseline's answers: 0 wins, 0 losses, 20 ties." in rescored.stdout
    gated.evalreg("compare", gated.baseline, gated.report)


def test_judgements_hold_only_for_the_baseline_that_was_judged(gated):
    gated.edit(promptText=CURT)
    gated.run(exits=1)
    curt = gated.report
    gated.evalreg("approve", curt)
    gated.edit(promptText=f"{CURT} Reword.")
    gated.run()

    first = gated.reports[0].relative_to(gated.folder)
    other = gated.evalreg("compare", first, gated.report, exits=3)
    assert "12 cases with no judgement against this baseline's answer" in words(other.stdout)
    step = other.stdout.split("evalreg ")[-1].split()
    assert counts(gated.evalreg(*step, exits=1).calls)[0] == 0


def test_a_baseline_without_answers_is_refused_before_any_call(gated):
    assert (
        "needs the baseline's answers"
        in gated.evalreg("approve", gated.report, "--no-answers").stderr
    )
    done = gated.run(exits=3)
    assert not done.calls
    assert "the baseline has no answers" in done.stdout


@pytest.mark.parametrize("reply", ["They are both nice.", Status(400), CutOff('{"winner": "A"')])
def test_a_judge_that_errs_gives_no_verdict_until_it_has_answered(gated, reply):
    gated.edit(promptText=REWORDED)
    gated.model.answer = script(
        lambda call: reply if "Regarding topic07" in call.prompt else fair(call)
    )
    done = gated.run(exits=3)
    assert "1 case with no judgement against this baseline's answer: 'c07'. The judge" in words(
        done.stdout
    )

    gated.model.answer = script()
    assert counts(gated.evalreg(*done.stdout.split("evalreg ")[-1].split()).calls) == (0, 2)


def test_a_run_that_is_killed_twice_repeats_only_the_judgements_in_flight(suite, deployment, model):
    go_on, stalls = threading.Event(), []

    def judge(call):
        if counts(model.calls)[1] in stalls:
            go_on.wait(90)
        return fair(call) if "answer-A" in call.prompt else '{"verdict": "yes", "reason": "So."}'

    model.answer = script(judge)
    suite.edit(checks=[{"type": "judge", "criterion": "It is polite."}], concurrency=1)
    suite.approved().edit(promptText=REWORDED)
    model.calls.clear()
    for stall in (14, 50):  # among the controls, and among the cases
        resume = ["--resume", suite.report] if stalls else []
        stalls.append(stall)
        process = deployment.start("run", "suite.yaml", *resume)
        eventually(lambda stall=stall: counts(model.calls)[1] == stall)
        kill(process)
    go_on.set()
    with suite.reports[-1].with_suffix(".judgements.jsonl").open("a") as cut_short:
        cut_short.write('{"caseName": "c1')

    assert record(suite.run("--resume", suite.report, "--json")) == (0, 0, 20)
    asked = [call.prompt for call in model.calls if is_judge(call)]
    assert (len(asked), len(set(asked)), counts(model.calls)[0]) == (82, 80, 20)
    assert not suite.reports[-1].with_suffix(".judgements.jsonl").exists()


@pytest.mark.parametrize("winner", ["A", "tie"])
def test_a_judge_that_always_says_the_same_gives_no_verdict(gated, winner):
    gated.edit(promptText=CURT)
    gated.model.answer = script(lambda call: said(winner))
    assert "The judge passed 0 of 10 controls" in gated.run(exits=3).stdout


@pytest.mark.parametrize(
    ("reply", "exits"), [(" ", 1), (CutOff("About topic03"), 1), (Status(400), 3)]
)
def test_one_answer_that_cannot_be_read_never_holds(gated, reply, exits):
    gated.model.answer = script(
        model=lambda call: reply if "topic03" in call.prompt else answer(call)
    )
    assert "c03" in gated.run(exits=exits).stdout


def test_checks_and_thresholds_gate_beside_it_and_count_only_checked_cases(suite):
    checked = [case | {"requiredFacts": ["About"]} for case in cases()[:2]]
    suite.edit(cases=[*checked, *cases()[2:]], thresholds=[{"metric": "passRate", "min": 0.8}])
    suite.approved().edit(promptText=REWORDED)
    done = suite.run("--json", exits=1)
    assert record(done) == (0, 0, 20)
    assert "passed 2 of 2 -> 0 of 2" in words(done.stderr)
    assert json.loads(done.stdout)["thresholds"][0]["value"] == 0


def test_pairwise_joins_a_suite_freely_and_leaves_it_only_by_an_approval(suite):
    suite.edit(cases=[case | {"requiredFacts": ["topic"]} for case in cases()], pairwise=None)
    suite.approved().edit(pairwise=PAIRWISE, promptText=CURT)
    suite.run(exits=1)
    suite.evalreg("compare", suite.baseline, suite.report, exits=1)

    suite.evalreg("approve", suite.report)
    suite.edit(pairwise=None)
    assert "the candidate no longer does" in suite.run(exits=3).stdout
    assert not suite.evalreg("refresh", "suite.yaml").calls
    suite.evalreg("approve", suite.report)
    suite.run()


def test_changed_cases_need_a_refresh_and_a_filter_cannot_pass(gated):
    renamed = [cases()[0] | {"name": "first"}, *cases(21)[1:]]
    gated.edit(promptText=CURT, cases=renamed)
    assert not gated.run(exits=3).calls
    assert counts(gated.evalreg("refresh", "suite.yaml").calls) == (1, 0)
    gated.evalreg("approve", gated.report)
    assert record(gated.run("--json", exits=1)) == (0, 12, 9)

    gated.edit(promptText=REWORDED, cases=[*renamed, cases(22)[21]])
    assert record(gated.run("--allow-new-cases", "--json")) == (0, 0, 21)
    assert gated.run("--limit", "15").stdout.startswith("PARTIAL: a net loss of 25% is ruled out")
    gated.run("--limit", "15", "--require-baseline", exits=3)


@pytest.mark.parametrize(("repeats", "pairs"), [(2, 24), ("auto", 12)])
def test_the_case_is_the_unit_with_repeats(suite, repeats, pairs):
    suite.edit(repeats=repeats)
    suite.approved().edit(promptText=CURT)
    done = suite.run("--json", exits=1)
    assert (counts(done.calls)[1], record(done)) == (2 * pairs + 20, (0, 12, 8))


def test_the_stand_in_judge_gates_answers_from_files(suite):
    judge = {"provider": "OPENAI_COMPATIBLE", "endpoint": "judge", "modelName": "stand-in"}
    suite.edit(judge=judge)
    for name, text in (("good", "About {}."), ("bad", "No.")):
        lines = [
            {"caseName": c["name"], "rawOutput": text.format(c["inputPayload"]["q"])}
            for c in cases()
        ]
        (suite.folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, lines)))
    suite.run("--outputs", "good.jsonl")
    suite.evalreg("approve", suite.report)

    stand_in = Path(__file__).parents[3] / "examples" / "stand_in_judge.py"
    evalreg = Path(sys.executable).with_name("evalreg")
    line = [
        sys.executable,
        stand_in,
        evalreg,
        "run",
        "suite.yaml",
        "--outputs",
        "bad.jsonl",
        "--json",
    ]
    done = subprocess.run(
        line, cwd=suite.folder, env=suite.deployment.env, capture_output=True, text=True
    )
    assert (done.returncode, record(done)) == (1, (0, 20, 0))


def test_blame_finds_the_sentence_that_lost(gated):
    gated.edit(promptText="Help. Reword. Be curt.")
    gated.run(exits=1)
    done = gated.evalreg("blame", "suite.yaml", "--json", "--max-calls", "400")
    found = json.loads(done.stdout)
    assert found["calls"] == len(done.calls)
    causes = {
        (case["cause"], *(c["after"].strip() for c in case["changes"])) for case in found["cases"]
    }
    assert (len(found["cases"]), causes) == (12, {("CHANGE", "Be curt.")})

    assert len(gated.evalreg("blame", "suite.yaml", "--max-calls", "10", exits=3).calls) <= 10
    gated.model.answer = script(lambda call: "Both are nice.")
    assert "The judge's reply cannot be read" in words(
        gated.evalreg("blame", "suite.yaml", exits=3).stdout
    )


@pytest.mark.parametrize("approved", [True, False])
def test_a_matrix_ranks_by_wins_and_losses_and_pays_once(suite, approved):
    if approved:
        suite.approved()
    prompts = [
        flag for text in ("Help.", CURT, REWORDED) for flag in ("--set", f"promptText={text}")
    ]
    done = suite.evalreg("matrix", "suite.yaml", *prompts, "--json")
    variants = json.loads(done.stdout)["variants"]
    assert [(v["place"], v["pairwise"]["losses"]) for v in variants] == [
        ("BEST", 0),
        ("WORSE", 12),
        ("BEST", 0),
    ]
    assert "# variant wins losses ties place" in words(done.stderr)
    assert ("against the baseline's answers" in words(done.stderr)) == approved
    assert not suite.evalreg("matrix", "suite.yaml", *prompts).calls

    suite.model.answer = script(lambda call: said("A"))
    unranked = suite.evalreg("matrix", "suite.yaml", *prompts, "--afresh", exits=3).stdout
    assert "Variant 2 has no pairwise verdict. The judge passed 0 of 10" in words(unranked)


def test_a_judge_that_is_not_asked_costs_nothing(suite):
    prices = {"inputPerMillion": 1000, "outputPerMillion": 0}
    suite.edit(judge=JUDGE | {"pricing": prices}, thresholds=[{"metric": "judgeCost", "max": 0.5}])
    suite.approved().run()
    suite.edit(promptText=REWORDED)
    assert "judgeCost at most 0.5. It is 0.66." in suite.run(exits=1).stdout
