import json
from datetime import timedelta
from pathlib import Path

import pytest
from click.testing import CliRunner
from django.apps import apps
from django.db import connection
from django.utils import timezone

from registry.cli import evalreg
from registry.models import EvaluationBatch, JudgeVerdict, Text, Worker
from registry.services import prune as service
from registry.services import reruns
from tests.registry.api.support import GOOD, Api, ids

JUDGE = {"provider": "OLLAMA", "modelName": "judge"}
YES = json.dumps({"reason": "It says please.", "verdict": "yes"})


@pytest.fixture
def flow(transactional_db, settings, model):
    """Each test commits, so that the database checks the foreign keys."""
    settings.EVALREG_ON_LOOPBACK = True
    model.answer = lambda call: YES if call.body["model"] == "judge" else GOOD
    flow = Api().flow(cases=["plain"])
    flow.case(
        "judged",
        inputPayload={"context": "A long context. " * 200},
        checks=[{"type": "judge", "criterion": "It is polite."}],
    )
    flow.settings["judge"] = JUDGE
    return flow


def prune(*options, days=30, exits=0):
    done = CliRunner().invoke(evalreg, ["prune", "--older-than", str(days), *options])
    assert done.exit_code == exits, done.output
    return done.output


def aged(batch, days=31):
    then = timezone.now() - timedelta(days=days)
    rows = EvaluationBatch.objects.filter(pk=batch["id"])
    rows.update(created_at=then)
    rows.exclude(completed_at=None).update(completed_at=then)
    return batch


def rescore(flow, batch):
    return flow.finish(flow.create(f"/evaluation-batches/{batch['id']}/rescore"))


def approve(flow, batch):
    flow.create("/baselines", {"name": "production", "batchId": batch["id"]})


def remaining(flow):
    return sorted(ids(flow.get("/evaluation-batches")))


def row_counts():
    models = apps.get_app_config("registry").get_models(include_auto_created=True)
    return {model.__name__: model.objects.count() for model in models if model is not Worker}


def long_prompt(flow, text):
    fields = {"version": "long", "promptText": text}
    return flow.create("/prompt-versions", fields)["id"]


def test_it_only_lists_until_told_yes_and_then_leaves_nothing_behind(flow):
    prompt = long_prompt(flow, "Be careful. " * 200)
    before = row_counts()
    batch = aged(flow.batch(promptVersionId=prompt, repeats=2))
    stored = row_counts()
    assert all(stored[name] > before[name] for name in ("Text", "JudgeVerdict", "Answer"))

    listed = prune()
    assert f"Batch {batch['id']}  " in listed
    assert "4 runs  Orders\nWould remove 1 batch.\nNothing was removed." in listed
    assert row_counts() == stored

    assert "4 runs  Orders\nRemoved 1 batch." in prune("--yes")
    assert row_counts() == before
    flow.refused(404, "GET", f"/evaluation-batches/{batch['id']}")
    assert flow.batch(promptVersionId=prompt)["passedRuns"] == 2


def test_it_keeps_what_is_new_unfinished_approved_reviewed_or_single(flow):
    replaced, current, reviewed, unneeded = (aged(flow.batch()) for _ in range(4))
    approve(flow, replaced)
    approve(flow, current)
    flow.review(flow.runs(reviewed)[0], passed=False, score=0)
    recent, single = aged(flow.batch(), days=29), flow.execute(flow.run("judged"))
    kept = [replaced, current, reviewed, recent, aged(flow.queue(provider="MANUAL"))]
    runs = [flow.runs(batch) for batch in kept]

    said = prune("--yes")
    assert f"Batch {unneeded['id']}  " in said
    assert "Removed 1 batch.\nKeeping 3 batches" in said
    assert remaining(flow) == ids(kept)
    assert [flow.runs(batch) for batch in kept] == runs
    assert flow.get(f"/evaluation-runs/{single['id']}") == single


def test_a_kept_batch_keeps_those_it_was_made_from(flow):
    first = aged(flow.batch())
    second = aged(rescore(flow, first))
    third = rescore(flow, second)
    assert "Removed 0 batches.\nKeeping 2 batches" in prune("--yes")
    aged(third)
    assert "Removed 3 batches." in prune("--yes")
    assert (remaining(flow), row_counts()["Answer"]) == ([], 0)


def test_answers_and_judgements_stay_for_the_batch_that_shares_them(flow, model):
    parent = aged(flow.batch())
    approve(flow, parent)
    flow.edit("plain", checks=[{"type": "judge", "criterion": "It is brief."}])
    aged(rescore(flow, parent))
    runs, calls = flow.runs(parent), len(model.calls)

    assert "Removed 1 batch." in prune("--yes")
    assert flow.runs(parent) == runs
    assert JudgeVerdict.objects.count() == 2
    assert rescore(flow, parent)["passedRuns"] == 2
    assert len(model.calls) == calls


@pytest.mark.parametrize(
    "depend",
    [approve, rescore, lambda flow, batch: flow.review(flow.runs(batch)[0], passed=True, score=9)],
    ids=["approval", "rescore", "review"],
)
def test_a_batch_that_is_needed_after_it_was_listed_stays(flow, monkeypatch, depend):
    batch, remove = aged(flow.batch()), service.remove_batch

    def overtaken(batch_id):
        depend(flow, batch)
        return remove(batch_id)

    monkeypatch.setattr(service, "remove_batch", overtaken)
    assert "Removed 0 batches.\nKeeping 1 batch " in prune("--yes")
    assert len(flow.runs(batch)) == 2


def test_a_rescore_of_a_batch_that_is_pruned_meanwhile_is_not_found(flow, monkeypatch):
    batch = aged(flow.batch())
    # This step comes after the old batch was found, and before the new one is stored.
    monkeypatch.setattr(reruns, "validate_experiment", lambda _: prune("--yes"))
    flow.refused(404, "POST", f"/evaluation-batches/{batch['id']}/rescore")
    assert remaining(flow) == []


@pytest.mark.parametrize("used_again", [False, True], ids=["removed", "used again"])
def test_a_text_may_be_removed_or_used_again_after_it_was_listed(flow, monkeypatch, used_again):
    text = "Be careful. " * 200
    prompt = long_prompt(flow, text)
    assert service.remove_batch(flow.batch(promptVersionId=prompt)["id"])

    def overtaken(listed, size=None):
        if not listed:  # there are no files to remove
            return []
        if used_again:
            flow.batch(promptVersionId=prompt)
        else:
            Text.objects.filter(pk__in=listed).delete()
        return [listed]

    monkeypatch.setattr(service, "chunks", overtaken)
    prune("--yes")
    shown = [text in run["renderedPrompt"] for run in flow.get("/evaluation-runs")]
    assert shown == [True, True] * used_again


def test_an_interrupted_prune_leaves_the_batch_whole(flow, monkeypatch):
    batch = aged(flow.batch())
    stored, runs = row_counts(), flow.runs(batch)

    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(service, "_remove_unused_answers", interrupt)
    prune("--yes", exits=130)
    assert (row_counts(), flow.runs(batch)) == (stored, runs)


@pytest.mark.skipif(connection.vendor != "sqlite", reason="PostgreSQL manages its own files")
def test_the_file_shrinks_once_no_worker_uses_it(flow):
    aged(flow.batch(promptVersionId=long_prompt(flow, "Be careful. " * 30_000)))
    Worker.objects.create(name="alive", seen_at=timezone.now() + timedelta(hours=1))
    texts, path = Text.objects.count(), Path(connection.settings_dict["NAME"])
    assert "It was not shrunk: a worker or a run is using it." in prune("--yes")
    assert Text.objects.count() == texts - 1
    connection.close()  # folds the log into the file
    size = path.stat().st_size

    Worker.objects.update(stopped=True)
    assert prune("--yes") == "Removed 0 batches.\n"
    assert path.stat().st_size < size - 300_000


@pytest.mark.parametrize("days", ["-1", "1.5", "soon", "9" * 12])
def test_a_bad_age_is_refused(days):
    assert "Invalid value for '--older-than'" in prune("--yes", days=days, exits=2)
