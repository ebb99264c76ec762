import pytest

from registry.admin.shared.pages import page_of, url
from registry.models import Answer, Result
from registry.services import cases
from registry.services.batch_status import cancel_batch
from tests.factories import BatchFactory
from tests.registry.admin.support import BAD, GOOD, Form, answered, text_of


def review_form(page):
    return Form(page, "reviewer_notes")


def test_a_review_is_added_beside_the_checks_result_and_moves_the_totals(login, scene):
    reviewer = login("reviewer")
    page = review_form(reviewer.get(page_of(scene.regressed))).send(
        passed="pass", score="87.5", confidence="60", failure_reasons="", reviewer_notes="Fine."
    )
    text = text_of(page)
    assert "Passed 87.50 confidence 60 reviewer ·" in text
    assert "Failed 0.00 The checks ·" in text
    assert "Forbidden claim 'refund' was found" in text
    scene.new.refresh_from_db()
    assert (scene.new.status, scene.new.passed_runs) == ("COMPLETED", 3)


def test_saving_the_form_as_it_opens_agrees_with_the_checks(root, scene):
    review_form(root.get(page_of(scene.regressed))).send()
    checks, review = scene.regressed.results.order_by("pk")
    assert review.source == "REVIEWER"
    for field in ("status", "score", "failure_reasons", "answer_id", "parsed_output"):
        assert getattr(review, field) == getattr(checks, field)


def test_amending_a_review_keeps_its_notes_which_nobody_else_inherits(login, root, scene):
    address = page_of(scene.regressed)
    review_form(root.get(address)).send(reviewer_notes="Rude.", confidence="60")
    for browser, expected in ((root, ("Rude.", 60)), (login("reviewer"), (None, None))):
        review_form(browser.get(address)).send(score="20")
        latest = scene.regressed.results.latest("pk")
        assert (latest.score, latest.reviewer_notes, latest.confidence) == (20, *expected)


@pytest.mark.parametrize("pending", [False, True])
def test_the_second_reviewer_is_told_and_keeps_what_they_typed(login, root, scene, pending):
    manual = BatchFactory(workflow=scene.workflow, provider="MANUAL")
    run = manual.runs.first() if pending else scene.regressed
    first, second = (review_form(each.get(page_of(run))) for each in (login("reviewer"), root))
    first.send(passed="fail", score=10, reviewer_notes="Rude.", raw_output=BAD)
    typed = {"passed": "pass", "score": "95", "reviewer_notes": "Polite.", "raw_output": GOOD}
    typed["result_for"] = ""  # as the page's script leaves it, for a result chosen after pasting

    notice = second.send(**typed)
    assert "reviewed by reviewer while you had it open" in text_of(notice)
    assert "Rude." in text_of(notice)
    assert typed.items() <= review_form(notice).values.items()
    assert run.results.latest("pk").reviewer_notes == "Rude."

    review_form(notice).send()
    notes = run.results.filter(source="REVIEWER").order_by("pk").values_list("reviewer_notes")
    assert list(notes) == [("Rude.",), ("Polite.",)]


def test_a_slip_or_a_trial_in_between_does_not_hide_the_other_review(login, root, scene):
    mine = review_form(root.get(page_of(scene.regressed)))
    review_form(login("reviewer").get(page_of(scene.regressed))).send()
    mine = review_form(mine.send(score="101"))
    mine = review_form(mine.send(raw_output=GOOD, **{"try": ""}))
    assert "while you had it open" in text_of(mine.send())


def test_pasted_output_is_scored_first_and_stored_only_on_saving(root, scene):
    run = BatchFactory(workflow=scene.workflow, provider="MANUAL").runs.first()
    stored = Answer.objects.count(), Result.objects.count()
    form = review_form(root.get(page_of(run)))
    assert "Paste an output" in text_of(form.send(**{"try": ""}))

    tried = form.send(raw_output=f"{BAD}\r\n", reviewer_notes="Kept.", **{"try": ""})
    assert "Required fact 'monday' was not found" in text_of(tried)
    assert (Answer.objects.count(), Result.objects.count()) == stored

    review_form(tried).send()
    checks, result = run.results.order_by("pk")
    assert (checks.source, checks.answer, checks.status) == ("CHECKS", result.answer, "FAILED")
    assert (result.status, result.reviewer_notes) == ("FAILED", "Kept.")
    assert result.answer.raw_output == f"{BAD}\n"


def test_a_trial_replaces_the_checks_reasons_and_keeps_the_reviewers(root, scene):
    form = review_form(root.get(page_of(scene.regressed)))
    reasons = form.values["failure_reasons"] + "\r\nToo curt."
    form = review_form(form.send(raw_output="{", failure_reasons=reasons, **{"try": ""}))
    first, own = form.values["failure_reasons"].splitlines()
    assert ("not valid JSON" in first, own) == (True, "Too curt.")
    form = review_form(form.send(raw_output=GOOD, **{"try": ""}))
    assert form.values["failure_reasons"] == "Too curt."


def test_a_trial_that_does_not_parse_is_still_the_checks_result(root, scene):
    tried = review_form(root.get(page_of(scene.regressed))).send(raw_output="{", **{"try": ""})
    assert "have not scored" not in text_of(tried)


def test_a_trial_that_needs_the_judge_leaves_no_result_ticked(root, scene):
    cases.update_case(
        case=scene.cases[0], fields={"checks": [{"type": "judge", "criterion": "It is kind."}]}
    )
    run = BatchFactory(workflow=scene.workflow, provider="MANUAL").runs.earliest("pk")
    passed = review_form(root.get(page_of(run))).send(passed="pass", score=100, raw_output=GOOD)
    tried = review_form(passed).send(raw_output=BAD, **{"try": ""})
    assert "passed" not in review_form(tried).values


@pytest.mark.parametrize(
    ("typed", "complaint"),
    [
        ({"passed": ""}, "Choose Pass or Fail"),
        ({"raw_output": ""}, "has no output yet"),
        ({"score": "0.00"}, "A pass cannot score 0"),
        ({"passed": "fail"}, "A failure cannot score 100"),
        ({"score": "NaN"}, "Enter a number"),
        ({"score": "1e999"}, "less than or equal to 100"),
        ({"reviewer_notes": "x" * 2001}, "at most 2000 characters"),
        ({"reviewer_notes": "\x00"}, "Null characters"),
    ],
)
def test_a_bad_review_is_refused_and_stores_nothing(root, scene, typed, complaint):
    run = BatchFactory(workflow=scene.workflow, provider="MANUAL").runs.first()
    answers = Answer.objects.count()
    valid = {"passed": "pass", "score": "100", "raw_output": GOOD}
    assert complaint in text_of(review_form(root.get(page_of(run))).send(**valid | typed))
    assert (run.results.count(), Answer.objects.count()) == (0, answers)


def test_a_queue_comes_round_to_skipped_runs_and_ends_where_it_began(root, scene):
    batch = answered(scene.workflow, [BAD] * 3)
    page = root.get(url("review", queue="failures", batchId=batch.pk), follow=True)
    page = root.get(page.context["next"])
    seen = []
    for left in (3, 2, 1):
        assert f"Failures: {left} left" in text_of(page)
        seen.append(page.context["title"])
        page = review_form(page).send()
    assert seen == ["mended", "broken", "steady"]
    assert page.redirect_chain[-1][0] == page_of(batch)
    assert "Nothing is left" in text_of(root.get(url("review", queue="failures", batchId=batch.pk)))


def test_the_regression_queue_leaves_out_what_failed_before(root, scene):
    batch = answered(scene.workflow, [GOOD, BAD, BAD])
    queue = url("review", queue="regressions", **scene.pair | {"candidateBatchId": batch.pk})
    page = root.get(queue, follow=True)
    assert page.context["title"] == "broken"
    assert "That was the last one" in text_of(review_form(page).send())


def test_a_cancelled_batch_leaves_the_pending_queue(root, scene):
    batch = BatchFactory(workflow=scene.workflow, provider="MANUAL")
    assert "3 pending manual runs 1 failed case" in text_of(root.get(url("review")))
    cancel_batch(batch=batch)
    assert "pending manual" not in text_of(root.get(url("review")))


def test_correcting_the_case_shows_the_output_and_returns_to_the_run(root, scene):
    here = page_of(scene.regressed, queue="failures", batchId=scene.new.pk)
    editing = root.get(page_of(scene.cases[2], "edit", runId=scene.regressed.pk, next=here))
    assert "We promise a refund" in text_of(editing)
    back = Form(editing, "forbidden_claims").send(forbidden_claims="")
    assert back.redirect_chain[-1][0] == here
    assert "has changed since" in text_of(back)


def test_a_check_of_an_unknown_type_is_shown_like_any_other(root, scene):
    check = {"type": "rhymesWith", "target": "orange", "passed": False, "critical": True}
    check |= {"expected": None, "actual": [1], "reason": "It does not."}
    scene.regressed.results.update(check_results=[check], parsed_output=None)
    text = text_of(root.get(page_of(scene.regressed)))
    assert "Failed Rhymes with orange critical It does not." in text
    assert BAD in text
    assert "1 Rhymes with orange" in text_of(root.get(page_of(scene.new)))
