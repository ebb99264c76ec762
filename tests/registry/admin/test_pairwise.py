"""A pairwise batch from the start form to its comparison."""

import json

import pytest

from registry.admin.shared.pages import page_of, url
from registry.models import EvaluationBatch
from registry.services.queue import worker
from registry.services.verdicts import store_due_verdicts
from tests.pairwise_judge import JUDGE, PAIRWISE, counts, fair, said, script
from tests.registry.admin.support import Form, text_of
from tests.registry.admin.test_auto import comparison, press
from tests.registry.api.support import Api
from tests.registry.api.test_pairwise import approve, pairwise_flow, prompt

MARKUP = "<b onload=a>It is curt."


@pytest.fixture
def flow(model, settings, root):
    settings.EVALREG_ON_LOOPBACK, root.defaults["HTTP_HOST"] = True, "localhost"
    model.answer = script(lambda call: said(json.loads(fair(call))["winner"], MARKUP))
    return pairwise_flow(Api())


def start(root, flow, text):
    version = prompt(flow, text)["promptVersionId"]
    form = Form(root.get(url("registry_evaluationbatch_add", workflowId=flow.id)), "repeats")
    assert form.values["judge-model_name"] == JUDGE["modelName"]
    assert form.values["pairwise-criterion"] == PAIRWISE["criterion"]
    form.send(prompt_version=version)
    worker.run_queued_batches()
    return EvaluationBatch.objects.latest("pk")


def test_the_losses_come_first_with_their_reasons_and_no_page_shows_a_full_score(root, flow):
    batch = start(root, flow, "Be curt.")
    page = comparison(root, batch)
    assert [case.lost for case in page.context["page"]] == [True] * 12 + [False] * 8
    assert f"c00 {MARKUP}" in text_of(page).replace("c00<", "c00 <")
    assert MARKUP not in page.content.decode()
    assert "The judge passed 10 of 10 controls." in text_of(page)
    for shown in (page, root.get(page_of(batch.workflow)), root.get(url("index"))):
        assert "100.00" not in text_of(shown)
        assert "20 of 20" not in text_of(shown)


def test_running_it_again_with_no_pairwise_verdict_does_not_clear_its_losses(root, flow):
    for case in flow.cases.values():
        flow.send("PATCH", f"/evaluation-cases/{case['id']}", {"forbiddenClaims": ["never said"]})
    approve(flow, flow.batch(**prompt(flow, "Help them."), pairwise=None))
    curt = prompt(flow, "Be curt.")
    flow.batch(**curt)
    flow.batch(**curt, pairwise=None)
    store_due_verdicts()
    assert "came later, but had no pairwise verdict" in text_of(root.get(url("index")))


def test_a_batch_that_is_too_small_says_so_while_it_can_be_cancelled(root, flow):
    queued = flow.queue(pairwise=PAIRWISE | {"margin": 0.05})
    page = root.get(page_of(EvaluationBatch.objects.get(pk=queued["id"])))
    assert "That takes at least 70 cases" in text_of(page)


def test_a_button_has_it_judged_against_a_newer_baseline(root, flow, model):
    batch = start(root, flow, "Reword.")
    assert "A net loss of 25% is ruled out" in text_of(comparison(root, batch))
    approval = approve(flow, flow.batch(**prompt(flow, "Be curt.")))
    page = comparison(root, batch, baselineId=approval["id"])
    assert "Not every answer is judged against this baseline" in text_of(page)

    model.calls.clear()
    assert "12 wins, 0 losses, 8 ties" in text_of(press(page, "compare_judge"))
    assert counts(model.calls)[0] == 0
