"""Ways in which a regression could pass for cleared, and one in which a fix could be missed."""

import itertools
import json

import pytest
from django.contrib.auth.models import User
from django.utils import timezone

from evaluation.planner import REFRESH
from registry.services import cases, prune, reruns
from registry.services.reviews import record_result, score_paste
from registry.services.verdicts import store_due_verdicts
from tests.registry.admin.support import BAD, GOOD

HALF = [{"metric": "passRate", "min": 0.5}]
LAX = {"expectedOutput": None, "requiredFacts": ["status"]}


def edit(team, name, fields):
    cases.update_case(case=team.workflow.cases.get(name=name), fields=fields)


def judge(batch, name, passed, **output):
    run = batch.runs.get(revision__name=name)
    author = User.objects.first()
    record_result(run=run, author=author, passed=passed, score=100 * passed, **output)
    store_due_verdicts()


def paste(batch, name, text):
    scored = score_paste(run=batch.runs.get(revision__name=name), raw_output=text, judgements={})
    judge(batch, name, text == GOOD, paste=scored)


def break_case_a(model, answers=(BAD,)):
    answers = itertools.cycle(answers)
    model.answer = lambda call: next(answers) if "case-a" in call.prompt else GOOD


def test_a_push_does_not_clear_a_regression_against_the_registrys_baseline(team):
    team.approve(team.run(""))
    team.run("a")
    assert f"{team.push('a', baseline='a')} came later, but was not held to prod" in team.overview()


def test_the_significant_gate_does_not_clear_what_the_strict_one_found(team, model):
    team.approve(team.run("", repeats=5))
    break_case_a(model, (BAD, GOOD, GOOD, GOOD, GOOD))
    team.run("a", repeats=5)
    assert team.run("a", repeats="auto", baseline="prod").verdict == "HOLDS"
    assert "was not held to the strict gate of prod" in team.overview()


def test_rescoring_the_baseline_does_not_accept_its_broken_top_up(team, model):
    team.approve(first := team.run(""))
    break_case_a(model)
    team.again("top_up", first)
    edit(team, "c", {"requiredFacts": ["status"]})
    team.approve(team.again("rescore", first))
    assert team.main == "Regressed"


def test_a_threshold_does_not_clear_a_broken_top_up(team, model):
    approval = team.approve(first := team.run(""))
    break_case_a(model)
    team.again("top_up", first)
    team.retire(approval)
    assert team.run("", temperature=1, thresholds=HALF).verdict == "HOLDS"
    assert team.main == "Regressed"


@pytest.mark.parametrize("button", ["top_up", "rescore"])
def test_retiring_an_approval_brings_the_regression_back_whatever_was_made_of_it(team, button):
    team.approve(team.run(""))
    approval = team.approve(regressed := team.run("a", thresholds=HALF))
    made = team.again(button, regressed)
    team.retire(team.approve(made) if button == "top_up" else approval)
    assert team.main == "Regressed"


def test_an_approval_that_was_taken_back_does_not_come_to_life_again(team):
    team.approve(first := team.run(""))
    team.approve(team.run("a"))
    team.approve(first)
    team.approve(team.run(""))
    assert team.main == "Regressed"


def test_an_earlier_rescore_does_not_clear_a_paste_that_failed_later(team):
    team.approve(team.run(""))
    batch = team.start("", provider="MANUAL")
    for name in "abc":
        paste(batch, name, GOOD)
    team.again("rescore", batch)
    paste(batch, "a", BAD)
    assert team.main == "Regressed"


def test_an_approval_does_not_accept_a_result_that_was_failed_later(team):
    team.approve(team.run(""))
    batch = team.start("", provider="MANUAL")
    for name in "abc":
        judge(batch, name, True, raw_output=GOOD)
    team.approve(batch)
    judge(batch, "a", False)
    assert team.main == "Regressed"
    team.approve(batch)
    assert team.main == "Approved"


def test_a_partial_run_counts_once_it_is_refreshed_to_every_case(team):
    team.push("")
    whole = team.finish(reruns.rerun(REFRESH, team.push("a", only="b")))
    assert (whole.verdict, team.main) == ("REGRESSED", "Regressed")


def test_a_second_rescore_of_the_same_answers_clears_the_first(team):
    team.approve(base := team.run(""))
    regressed = team.run("ab")
    for name, said in (("a", "Regressed"), ("b", "Holds")):
        edit(team, name, LAX)
        team.approve(base := team.again("rescore", base))
        team.again("rescore", regressed)
        assert team.main == said


def test_a_prune_can_stop_anywhere_without_bringing_a_regression_back(team):
    team.approve(team.run("c"))
    for wrong in ("a", "", "b", ""):
        team.run(wrong)
    removable = prune.old_batches(finished_before=timezone.now()).removable
    assert len(removable) == 4
    for batch in removable:
        assert prune.remove_batch(batch.pk)
        assert team.main in ("Holds", "Approved")


def test_a_top_up_under_the_old_checks_does_not_clear_what_a_rescore_found(team):
    held = team.run("", thresholds=[{"metric": "passRate", "min": 0.9}])
    edit(team, "a", {"requiredFacts": ["never said"]})
    assert team.again("rescore", held).verdict == "REGRESSED"
    assert team.again("top_up", held).verdict == "HOLDS"
    assert team.main == "Regressed"


def test_holding_against_one_baseline_does_not_clear_a_regression_against_another(team):
    prod = team.approve(team.run(""))
    team.approve(team.run("a", repeats=5), "staging")
    team.run("a", temperature=1)
    later = team.run("a", temperature=0.5, repeats="auto", baseline="staging")
    assert (later.verdict, team.main) == ("HOLDS", "Regressed")
    assert f"{later} came later, but was not held to prod" in team.overview()
    team.retire(prod)
    assert team.main == "Holds"


@pytest.mark.parametrize("has_baseline", [False, True])
def test_dropping_or_lowering_a_missed_threshold_does_not_clear_it(team, has_baseline):
    if has_baseline:
        team.approve(team.run("ab"))
    other = {"metric": "modelCalls", "max": 100}
    team.run("a", thresholds=[{"metric": "passRate", "min": 0.9}, other])
    for thresholds in ([other], [{"metric": "passRate", "min": 0.5}]):
        later = team.run("a", thresholds=thresholds)
        assert (later.verdict, team.main) == ("HOLDS", "Regressed")
    assert "was not held to the threshold that it missed" in team.overview()
    team.run("", thresholds=[{"metric": "passRate", "min": 0.95}])
    assert team.main == "Holds"


@pytest.mark.parametrize("fields", [{"enabled": False}, {"expectedOutput": json.loads(BAD)}])
def test_editing_the_failing_case_clears_a_missed_threshold_only_by_approval(team, fields):
    thresholds = [{"metric": "passRate", "min": 0.9}]
    missed = team.run("a", thresholds=thresholds)
    edit(team, "a", fields)
    for act in (
        lambda: team.again("rescore", missed),
        lambda: team.run("a", thresholds=thresholds),
    ):
        later = act()
        assert team.main == "Regressed"
    assert later.verdict == "HOLDS"
    assert f"{later} came later, but met the threshold with other cases" in team.overview()
    team.approve(later)
    assert team.main == "Approved"


def test_a_rescore_does_not_clear_what_a_reviewer_failed_in_place_of_the_checks(team):
    team.approve(team.run(""))
    batch = team.start("", provider="MANUAL")
    for run in batch.runs.all():
        passed = run.revision.name != "a"
        record_result(run=run, author=None, raw_output=GOOD, passed=passed, score=100 * passed)
    assert team.finish(batch).verdict == "REGRESSED"
    assert team.again("rescore", batch).verdict == "HOLDS"
    assert "left to the checks what a reviewer had failed" in team.overview()
    assert team.main == "Regressed"


def test_a_prune_neither_clears_a_regression_nor_brings_one_back(team):
    team.approve(team.run("c"))
    regressed, again = team.run("a"), team.run("c")
    team.push("a", branch="abandoned")
    assert team.prune() == {again.pk, again.pk + 1}
    assert team.badges() == {None: "Regressed"}

    record_result(run=regressed.runs.first(), author=None, passed=False, score=0)
    first_fix, _ = team.run(""), team.run("", temperature=1)
    assert team.prune() == {first_fix.pk}
    assert team.main == "Holds"
