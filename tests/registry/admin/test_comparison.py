import json

import pytest

from registry.admin.shared.answers import shown_output
from registry.admin.shared.diffs import text_diff
from registry.admin.shared.pages import page_of, url
from registry.models import Baseline, EvaluationBatch
from registry.services import baselines, cases, reviews
from tests.factories import BatchFactory, CaseFactory, PromptVersionFactory, WorkflowFactory
from tests.registry.admin.support import BAD, GOOD, Form, Scene, answered, text_of


def test_the_verdict_comes_first_then_the_changes_then_the_worst_cases(root, scene):
    page = root.get(scene.comparison)
    text = text_of(page)
    order = ["1 case regressed", "What changed", "Temperature not set → 0.7", "Regressed broken"]
    order += ["Improved mended", "Unchanged steady"]
    places = [text.index(words) for words in order]
    assert places == sorted(places)
    assert "<del>fully</del><ins>briefly</ins>" in page.content.decode()
    assert "steady" not in text_of(root.get(f"{scene.comparison}&outcome=REGRESSED"))


def test_a_case_that_traded_one_check_for_another_is_shown_as_regressed(root):
    workflow = WorkflowFactory()
    CaseFactory(workflow=workflow, name="trade", requiredFacts=["Monday"], forbiddenClaims=["x"])
    old, new = (answered(workflow, [json.dumps({"a": text})]) for text in ("Soon.", "Monday, x."))
    text = text_of(root.get(url("compare", baselineBatchId=old.pk, candidateBatchId=new.pk)))
    assert "Regressed trade" in text
    assert "Holds less often: forbidden claim 'x'" in text


def test_a_changed_system_prompt_is_a_change(root, scene):
    prompt = PromptVersionFactory(
        workflow=scene.workflow, prompt_text=scene.v1.prompt_text, system_prompt="Be rude."
    )
    batch = answered(scene.workflow, [GOOD] * 3, prompt_version=prompt)
    page = root.get(url("compare", baselineBatchId=scene.old.pk, candidateBatchId=batch.pk))
    assert "<ins>[System prompt] Be rude." in page.content.decode()


def test_a_case_opens_to_both_outputs_with_their_marks(root, scene):
    html = root.get(url("compare_case", scene.cases[2].pk, **scene.pair)).content.decode()
    baseline, candidate = html.split("<h3>Candidate</h3>")
    assert 'title="Required fact">Monday</mark>' in baseline
    assert 'title="Forbidden claim">refund</mark>' in candidate
    assert html.count("Differs from the other side") == 4
    same = root.get(url("compare_case", scene.cases[0].pk, **scene.pair))
    assert b"Differs from" not in same.content


def test_of_several_repeats_the_failing_one_is_shown(root, scene):
    flaky = answered(scene.workflow, [GOOD, BAD] + [GOOD] * 4, repeats=2)
    pair = {"baselineBatchId": scene.old.pk, "candidateBatchId": flaky.pk}
    assert "1/2 passed" in text_of(root.get(url("compare", **pair)))
    assert "We promise a refund" in text_of(
        root.get(url("compare_case", scene.cases[0].pk, **pair))
    )


def test_a_review_moves_a_comparison_of_batches_but_not_one_with_a_baseline(root, scene):
    approval = baselines.approve_baseline(batch=scene.old, name="production", author=None)
    reviews.record_result(run=scene.regressed, author=None, passed=True, score=100, raw_output=GOOD)
    frozen = {"baselineId": approval.pk, "candidateBatchId": scene.new.pk}
    assert "Holds" in text_of(root.get(scene.comparison))
    assert "1 case regressed" in text_of(root.get(url("compare", **frozen)))
    assert "We promise" in text_of(root.get(url("compare_case", scene.cases[2].pk, **frozen)))
    assert "We promise" not in text_of(
        root.get(url("compare_case", scene.cases[2].pk, **scene.pair))
    )


def test_the_picker_leads_to_the_pair_and_a_lone_candidate_finds_its_baseline(root, scene):
    form = Form(root.get(url("compare")), "against")
    assert root.get(form.address, form.values).url == scene.comparison
    alone = url("compare", candidateBatchId=scene.new.pk)
    assert root.get(alone).url == scene.comparison
    approval = baselines.approve_baseline(batch=scene.old, name="production", author=None)
    assert f"baselineId={approval.pk}" in root.get(alone).url


def test_a_batch_against_itself_says_that_it_tests_nothing(root, scene):
    itself = url("compare", baselineBatchId=scene.new.pk, candidateBatchId=scene.new.pk)
    assert "this tests nothing" in text_of(root.get(itself))
    assert "Holds" not in text_of(root.get(itself))
    assert "this tests nothing" not in text_of(root.get(scene.comparison))


def test_batches_of_two_workflows_are_refused(root, scene):
    page = root.get(url("compare", baselineBatchId=Scene().old.pk, candidateBatchId=scene.new.pk))
    assert page.status_code == 404
    assert "different workflows" in text_of(page)


def test_a_refusal_names_the_changed_case_and_rescoring_ends_it(root, scene):
    cases.update_case(case=scene.cases[0], fields={"requiredFacts": ["arrives"]})
    later = answered(scene.workflow, [GOOD] * 3, prompt_version=scene.v2)
    pair = {"baselineBatchId": scene.old.pk, "candidateBatchId": later.pk}
    text = text_of(root.get(url("compare", **pair)))
    assert "No verdict" in text
    assert "Changed steady" in text
    assert "Bring up to today's cases" in text

    assert "Holds" in text_of(root.post(url("compare_rescore", **pair), follow=True))
    assert EvaluationBatch.objects.latest("pk").parent == scene.old


def test_a_changed_input_cannot_be_rescored_and_nothing_is_made(root, scene):
    cases.update_case(case=scene.cases[0], fields={"inputPayload": {"message": "new"}})
    page = root.post(url("compare_rescore", **scene.pair), follow=True)
    assert "would now be asked differently: 'steady'" in text_of(page)
    assert EvaluationBatch.objects.count() == 2


def test_an_approver_approves_from_the_comparison_and_keeps_the_note_when_refused(login, scene):
    approver = login("approver")
    refused = Form(approver.get(scene.comparison), "note").send(name="no spaces", note="Shorter.")
    assert "Use 1 to 100 letters" in text_of(refused)
    Form(refused, "note").send(name="production")
    baseline = Baseline.objects.get()
    assert (baseline.batch, baseline.note) == (scene.new, "Shorter.")
    assert baseline.approved_by == approver.user


def test_an_unfinished_batch_cannot_be_approved(root, scene):
    batch = BatchFactory(workflow=scene.workflow)
    assert "is unfinished" in text_of(root.post(page_of(batch, "approve"), {"name": "production"}))
    assert not Baseline.objects.exists()


@pytest.mark.parametrize(
    ("phrase", "output", "marked"),
    [
        ("refund", {"a": "A prerefund, then REFUNDED."}, ["REFUND"]),
        ("don't wait", {"a": "Straße: DON’T\n  wait"}, ["DON’T\n  wait"]),
        ("café", {"a": "ﬁne cafe\u0301"}, ["cafe\u0301"]),
        ("5", {"a": "25 or 5.5 or 5 days"}, ["5"]),
        ("19.90", {"a": [{"total": 19.9}]}, ["19.9"]),
        ("delivered", {"isDelivered": True, "delivered": False}, ["isDelivered"]),
        ("refund", {"a": "nothing"}, []),
    ],
)
def test_marks_stand_where_the_checks_found_the_phrase(phrase, output, marked):
    workflow = WorkflowFactory()
    CaseFactory(workflow=workflow, requiredFacts=[phrase])
    shown = shown_output(answered(workflow, [json.dumps(output)]).runs.get().result)
    assert [span.text for field in shown.fields for span in field.spans if span.mark] == marked


@pytest.mark.parametrize(
    ("old", "new"),
    [("a b c", "a x, y c"), ("one\ntwo", "one\ntwo\n"), ("", "new"), ("a " * 2000, "b " * 2000)],
    ids=["words", "line end", "from nothing", "long"],
)
def test_a_diff_holds_both_texts_whole(old, new):
    pieces = text_diff(old, new)
    assert "".join(piece.text for piece in pieces if piece.kind != "ins") == f"{old}\n"
    assert "".join(piece.text for piece in pieces if piece.kind != "del") == f"{new}\n"
