"""What the overview says of each branch, rule by rule."""

import re
from datetime import timedelta
from html import unescape

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from registry.admin.shared.pages import page_of, url
from registry.queries import comparisons
from registry.services import cases
from registry.services.queue import worker
from tests.registry.admin.support import BAD, GOOD, Form, text_of

BATCHES = "registry_evaluationbatch_changelist"


@pytest.fixture
def prod(team):
    """A baseline that gets one case wrong."""
    return team.approve(team.run("c"))


def test_a_stopped_batchs_regression_does_not_hide_behind_an_older_holds(team, prod):
    team.run("")
    assert team.main == "Holds"
    stopped = team.stop(team.start("a", provider="MANUAL"), after="a")
    assert "Holds" not in team.overview()
    assert f"Regressed {stopped} against prod" in team.overview()


def test_an_older_holds_is_not_shown_for_a_batch_that_has_no_verdict(team, prod):
    team.run("")
    queued = team.start("", temperature=1)
    assert team.main == "No verdict yet"
    team.stop(queued)
    assert team.main == "No verdict"
    broken = team.run("", outage=True)
    assert team.main == "No verdict"
    team.again("retry", broken)
    assert team.main == "Holds"


def test_the_page_compares_nothing_and_fetches_a_verdict_that_is_due(team, prod, monkeypatch):
    team.run("")
    team.start("a")
    worker.run_queued_batches()
    with monkeypatch.context() as patch:
        patch.delattr(comparisons, "decide")
        assert team.main == "No verdict yet"
        page = team.browser.get(url("index")).content.decode()
    (address,) = re.findall(r'data-load="([^"]*)', page)
    assert "Regressed" in text_of(team.browser.get(address))
    assert team.main == "Regressed"


def test_the_page_fetches_the_verdict_that_may_clear_a_regression(team, prod):
    team.run("a")
    fix = team.start("")
    worker.run_queued_batches()
    assert b"data-wait" in team.browser.get(page_of(fix)).content
    (address,) = re.findall(r'data-load="([^"]*)', team.browser.get(url("index")).content.decode())
    assert "Holds" in text_of(team.browser.get(address))


def test_running_the_baseline_again_does_not_flip_the_overview(team, prod):
    regressed, again = team.run("a"), team.run("c")
    assert "Holds" not in team.overview()
    assert f"Regressed {regressed} against prod" in team.overview()
    assert f"{again} came later, but only ran the baseline again" in team.overview()
    team.approve(again)
    assert team.main == "Regressed"
    team.run("")
    assert team.main == "Holds"


def test_a_regression_to_review_does_not_stand_beside_nothing_to_review(team):
    team.approve(team.run(""))
    team.run("a")
    team.run("")  # The baseline again, which clears nothing and has no failure of its own.
    assert "1 regression to review" in team.overview()
    assert "To review Nothing but the regressions" in team.overview()


def test_the_baseline_run_again_shows_drift_and_its_end(team, prod, model):
    steady, model.answer = model.answer, BAD
    team.run("c")
    assert team.main == "Regressed"
    model.answer = steady
    team.run("c")
    assert team.main == "Holds"


def test_topping_up_a_flaky_baseline_does_not_read_regressed(team, model):
    answers = iter([GOOD, BAD, GOOD, GOOD, GOOD])
    model.answer = lambda call: next(answers) if "case-a" in call.prompt else GOOD
    first = team.run()
    team.approve(first)
    assert team.again("top_up", first).failed_runs == 1
    assert "Regressed" not in team.overview()
    assert f"Approved {first} is the baseline prod" in team.overview()


def test_a_flaky_applications_top_up_is_in_doubt_and_a_broken_ones_regresses(team, model):
    answers = iter([GOOD, BAD, GOOD, BAD, GOOD])
    model.answer = lambda call: next(answers) if "case-a" in call.prompt else GOOD
    team.approve(first := team.run(provider="HTTP", endpoint="app"))
    topped_up = team.again("top_up", first)
    assert (topped_up.verdict, topped_up.worse_cases, team.main) == ("NO_VERDICT", [], "Approved")
    assert "1 case did worse: 'a'" in text_of(team.browser.get(page_of(topped_up)))
    assert team.again("rescore", topped_up).verdict == "NO_VERDICT"

    model.answer = GOOD
    team.approve(second := team.run(provider="HTTP", endpoint="app"))
    model.answer = BAD
    team.again("top_up", second)
    assert team.main == "Regressed"


def test_an_approval_does_not_accept_a_regression_that_was_found_after_it(team, prod, model):
    team.approve(held := team.run(""), "next")
    answers = iter([BAD, GOOD, GOOD, GOOD])
    model.answer = lambda call: next(answers) if "case-a" in call.prompt else GOOD
    assert team.again("top_up", held).verdict == "REGRESSED"
    assert team.main == "Regressed"


def test_a_baseline_that_breaks_when_it_is_topped_up_is_not_called_approved(team, prod, model):
    model.answer = BAD
    team.again("top_up", prod.batch)
    assert team.main == "Regressed"


@pytest.mark.parametrize(("old", "new", "said"), [("", "a", "Regressed"), ("a", "", "Holds")])
def test_new_work_on_an_older_experiment_displaces_nothing(team, prod, old, new, said):
    older = team.run(old, outage=True)
    team.run(new)
    for button in ("retry", "rescore", "top_up"):
        older = team.again(button, older)
        assert team.main == said, button


def test_a_rescore_does_not_hide_what_a_top_up_of_the_same_batch_found(team, prod, model):
    held = team.run("")
    model.answer = BAD
    team.again("top_up", held)
    assert team.again("rescore", held).verdict == "HOLDS"
    assert team.main == "Regressed"


def test_only_a_later_whole_run_of_the_repository_clears_a_commits_regression(team, prod):
    team.push("")
    team.push("a")
    earlier = (timezone.now() - timedelta(hours=1)).isoformat()
    team.push("", only="b")
    assert team.main == "Regressed"
    for act, why in (
        (lambda: team.push("", outage=True), "has no verdict"),
        (lambda: team.push("", startedAt=earlier), "was run before it"),
        (lambda: team.run(""), "did not run the repository's code"),
    ):
        assert f"{act()} came later, but {why}" in team.overview()
        assert team.main == "Regressed"
    team.push("")
    assert team.main == "Holds"
    part = team.push("b", only="b")
    assert team.main == "Regressed", "a part is enough to show one"
    team.push("")
    team.again("top_up", part)
    assert team.main == "Holds"


@pytest.mark.parametrize(
    ("other", "why"),
    [
        ({"commit": "older", "committedAt": 100}, "ran an earlier commit"),
        ({"folder": "billing/", "baseline": "c"}, "ran another suite"),
        ({"uncommitted": True}, "had uncommitted changes"),
        ({"overrides": ["modelName=large"]}, "ran the same commit with other options"),
    ],
)
def test_a_run_of_something_else_does_not_clear_a_commits_regression(team, other, why):
    usual = {"commit": "bad", "committedAt": 200, "folder": "orders/"}
    team.push("a", **usual)
    for _ in range(2):  # Only the last one that held is read at first.
        later = team.push("", **usual | other)
        assert team.main == "Regressed"
    assert f"{later} came later, but {why}" in team.overview()
    team.push("", **usual | {"commit": "fix", "committedAt": 300})
    assert team.main == "Holds"
    team.push("", **usual | {"commit": "next", "committedAt": 400} | other)
    assert team.main == "Holds"


def test_another_suite_does_not_hide_that_one_has_no_verdict(team):
    team.push("", folder="orders/", outage=True)
    team.push("", folder="billing/", baseline="c")
    assert team.main == "No verdict"
    team.push("", folder="moved/")
    assert team.main == "Holds"


def test_a_commit_from_the_future_does_not_keep_its_branch_red(team):
    now = int(timezone.now().timestamp())
    team.push("a", committedAt=now + 10**6)
    team.push("", committedAt=now + 60)
    assert team.main == "Holds"


@pytest.mark.parametrize("topped_up", [False, True])
def test_approving_a_regression_clears_it_until_the_approval_is_withdrawn(team, prod, topped_up):
    regressed = team.run("a")
    regressed = team.again("top_up", regressed) if topped_up else regressed
    approval = team.approve(regressed)
    assert f"Approved {regressed} is the baseline prod" in team.overview()
    assert f"accepted the regression of batch {regressed.pk}" in team.overview()
    team.approve(prod.batch) if topped_up else team.retire(approval)
    assert team.main == "Regressed"


def test_retiring_or_replacing_a_baseline_does_not_clear_a_regression(team):
    worst = team.run("abc")
    team.approve(team.run(""))
    team.run("a")
    replacement = team.approve(worst)
    assert "that baseline has been replaced" in team.overview()
    team.retire(replacement)
    assert "that baseline has been retired" in team.overview()
    team.run("b")
    assert team.main == "Regressed"
    assert team.run("b", thresholds=[{"metric": "passRate", "min": 0.5}]).verdict == "HOLDS"
    assert "was held only to thresholds" in team.overview()
    assert team.main == "Regressed"


def test_a_batch_that_named_one_baseline_offers_the_comparison_with_the_other(team):
    team.approve(team.run(""))
    team.approve(team.run("a", repeats=5), "staging")
    team.run("a", temperature=1, repeats="auto", baseline="staging")
    assert "It has no verdict against today's prod" in team.overview()


@pytest.mark.parametrize("name", ["prod", "another", None])
def test_a_holds_against_yesterdays_baselines_says_so(team, prod, name):
    better = team.run("")
    team.run("c", temperature=1)
    team.approve(better, name) if name else team.retire(prod)
    assert team.main == "Outdated"
    assert "Holds" not in team.overview()
    assert (f"Compare with {name}" if name else "has been retired") in team.overview()


def test_a_batch_that_ended_before_the_first_approval_offers_the_comparison(team):
    first = team.run("")
    team.run("a")
    assert "No baseline is approved yet" in team.overview()
    team.approve(first)
    team.run("")
    assert team.main == "Not gated"
    page = team.browser.get(url("index")).content.decode()
    (address,) = re.findall(r'href="([^"]*)">Compare with prod', page)
    assert "Regressed" in text_of(team.browser.get(unescape(address)))


def test_a_corrected_case_clears_a_regression_once_both_sides_are_rescored(team, prod):
    regressed = team.run("ac")
    corrected = {"expectedOutput": None, "requiredFacts": ["status"]}
    cases.update_case(case=team.workflow.cases.get(name="a"), fields=corrected)
    team.approve(team.again("rescore", prod.batch))
    assert team.main == "Regressed"
    team.again("rescore", regressed)
    assert team.main == "Holds"


def test_the_overview_leads_with_main_and_lists_the_other_branches(team):
    odd = "<b>修正</b>&x=%#'"
    team.push("a", branch="master")
    pushed = {name: team.push(branch=name) for name in ("ada:main", None, odd)}
    assert [*team.badges().items()] == [
        (None, "Regressed"),
        *((name, "Holds") for name in (odd, "Commits on no branch", "ada:main")),
    ]
    page = team.browser.get(url("index")).content.decode()
    assert odd not in page
    links = map(unescape, re.findall(r'class="branch" href="([^"]*)', page))
    listed = [[*team.browser.get(link).context["cl"].result_list] for link in links]
    assert listed == [[batch] for batch in reversed(pushed.values())]


def test_a_workflow_can_name_its_main_branch(team):
    team.push("a", branch="trunk")
    assert "No whole run has been made on main or master" in team.overview()
    team.push("")
    Form(team.browser.get(page_of(team.workflow, "edit")), "name").send(main_branch=" trunk ")
    assert team.badges() == {None: "Regressed", "main": "Holds"}
    assert team.browser.get(f"/api/workflows/{team.workflow.pk}").json()["mainBranch"] == "trunk"


def test_many_branches_are_paged_and_cost_no_more_queries(team, monkeypatch):
    monkeypatch.setattr("registry.admin.workflow_pages.BRANCHES_A_PAGE", 4)
    team.push("a")
    counts = []
    for names in ("a", "bcdefg"):
        for name in names:
            team.push("a", branch=name)
        with CaptureQueriesContext(connection) as queries:
            shown = team.badges()
        counts.append(len(queries))
    assert counts[0] == counts[1]
    assert [*shown] == [None, *"gfedc"]
    assert "All 7 other branches" in team.overview()
    assert [*team.badges(f"{page_of(team.workflow)}?page=2")] == [None, *"cba"]


def test_a_large_batchs_failures_are_given_from_its_totals(team, prod, monkeypatch):
    team.run("ab", repeats=2)
    assert "To review 2 failed cases" in team.overview()
    monkeypatch.setattr("registry.admin.shared.summaries.MOST_FAILURES_READ", 3)
    assert "To review 4 failed runs" in team.overview()


def test_the_batch_list_and_page_show_and_filter_by_verdict_branch_and_commit(team):
    held, regressed = team.push(""), team.push("a", branch="fix", commit="0123456789abcdef")

    def listed(**query):
        return [*team.browser.get(url(BATCHES, **query)).context["cl"].result_list]

    assert listed(verdict="HOLDS") == listed(branch="main") == [held]
    assert listed(verdict="REGRESSED") == listed(commit="01234") == listed(q="fix") == [regressed]
    assert listed(branch="none") == listed(verdict="none") == listed(commit="%") == []
    assert re.search("fix 0123456 .* Regressed", text_of(team.browser.get(url(BATCHES))))
    page = text_of(team.browser.get(page_of(regressed)))
    assert "Regressed 1 of 3 cases got worse" in page
    assert "Branch fix Commit 0123456789" in page
