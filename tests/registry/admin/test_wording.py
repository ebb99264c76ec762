"""Pages give verdicts in the reader's words, and not in the code's or a file's."""

import re
from itertools import permutations

import pytest

from evaluation.experiments.thresholds import OF_USAGE
from registry.admin.shared.pages import page_of, url
from registry.models import EvaluationBatch
from registry.services import baselines, cases
from registry.services.batch_status import cancel_batch
from registry.services.queue import worker
from registry.templatetags.verdicts import in_words
from tests.factories import BatchFactory, CaseFactory, PromptVersionFactory
from tests.model_server import Status
from tests.registry.admin.support import BAD, GOOD, text_of

INTERNAL = re.compile(
    r"""\b[a-z]+[A-Z]\w*     # a key
    | \b[A-Za-z]+_\w+        # a column, or an enum's member
    | \b(HOLDS|REGRESSED|NO\ VERDICT|MISSED|PARTIAL|NOT\ COMPARED|PASSED|FAILED|TEMPLATE)\b
    | \b[0-9a-f]{12,}\b      # a digest
    | (?i:rubric|ruleset) | ` | \ --[a-z]""",
    re.VERBOSE,
)


def answer(call):
    if "broken" not in call.prompt:
        return GOOD
    return {"worse": BAD, "down": Status(400)}.get(call.body["model"], GOOD)


@pytest.fixture
def ran(scene, model):
    model.answer = answer

    def run(**settings):
        batch = BatchFactory(**{"workflow": scene.workflow, "prompt_version": scene.v1} | settings)
        worker.run_queued_batches()
        return EvaluationBatch.objects.get(pk=batch.pk)

    return run


def test_no_page_about_a_verdict_has_an_internal_name(root, scene, ran):
    pricing = {"inputPerMillion": 1, "outputPerMillion": 1}
    approved = ran(repeats=5, pricing=pricing)
    approval = baselines.approve_baseline(batch=approved, name="main", author=None)
    limits = [{"metric": name, "max": 0.001, "maxIncrease": 0.1} for name in OF_USAGE]
    limits += [{"metric": "passRate", "min": 1}, {"metric": "averageScore", "min": 99}]
    prompt = PromptVersionFactory(
        workflow=scene.workflow,
        prompt_mode="TEMPLATE",
        prompt_text="{{message}}",
        system_prompt="Be kind.",
        output_format="TEXT",
    )
    batches = [
        ran(),
        ran(model_name="worse", thresholds=limits, run_config={"seed": 9}),
        ran(model_name="dearer", thresholds=limits[:1], pricing=pricing),
        ran(model_name="down", prompt_version=prompt),
        ran(model_name="worse", repeats="auto", baseline="main", max_calls=4),
        cancel_batch(batch=BatchFactory(workflow=scene.workflow, prompt_version=scene.v1)),
    ]
    judged = ran(judge={"modelName": "judge"}, pairwise={"criterion": "It helps."})
    older = ran()
    EvaluationBatch.objects.filter(pk=older.pk).update(ruleset_version="2")
    cases.update_case(case=scene.cases[0], fields={"requiredFacts": ["tuesday"]})
    CaseFactory(workflow=scene.workflow)
    batches += [judged, older, ran()]

    addresses = [url("index"), page_of(scene.workflow), page_of(batches[1], "approve")]
    for batch in batches:
        addresses += [page_of(batch), url("side_by_side", batchId=[approved.pk, batch.pk])]
        addresses.append(url("compare", baselineId=approval.pk, candidateBatchId=batch.pk))
    addresses.append(url("compare", baselineBatchId=batches[1].pk, candidateBatchId=batches[1].pk))
    for old, new in permutations([batches[0], batches[4], judged], 2):
        addresses.append(url("compare", baselineBatchId=old.pk, candidateBatchId=new.pk))
    said = {address: text_of(root.get(address, follow=True)) for address in addresses}

    found = {
        text[max(name.start() - 30, 0) : name.end() + 30]
        for text in said.values()
        for name in INTERNAL.finditer(text)
    }
    assert not found, "\n".join(sorted(found))
    for sentence in (
        "The cases are not the same.",
        "A threshold was missed: pass rate at least 1.",
        "A threshold's figure is unknown: cost",
        "may be the price of another model",
        "would pass the limit on calls (4)",
        "holds only for the baseline that it ran against",
        "The baseline has a pairwise verdict",
        "No case got worse",
        "errored, retry",
    ):
        assert any(sentence in text for text in said.values()), sentence


def test_a_name_that_is_spelt_like_a_key_stays_as_it_is():
    said = "The baseline's passRate and my_passRate fell in 'passRate' and \"it's passRate\"."

    assert in_words(said) == said.replace("baseline's passRate", "baseline's pass rate")
