"""Which verdicts a receiver hears of, and what it is told."""

import re

import pytest

from registry.admin.shared.pages import page_of
from registry.models import EvaluationBatch, VerdictState, WebhookEvent
from registry.services import prune, verdicts
from registry.services.queue import worker
from tests.model_server import Status
from tests.registry.admin.support import text_of
from tests.registry.api.support import BAD, GOOD

ANSWERS = {"H": GOOD, "R": BAD, "N": Status(400, "the server's private words")}


class Gate:
    """A workflow with a baseline. Nothing here reads a batch, which would store its verdict."""

    def __init__(self, flow, model, receiving):
        self.flow, self.model, self.team = flow, model, receiving
        self.baseline = self.run("H")
        self.approve(self.baseline)

    def approve(self, batch):
        self.flow.create("/baselines", {"name": "live", "batchId": batch})

    def run(self, how, **columns):
        self.model.answer = ANSWERS.get(how, how)
        return self.finish(self.flow.queue(), **columns)

    def rescore(self, batch):
        return self.finish(self.flow.create(f"/evaluation-batches/{batch}/rescore"))

    def finish(self, batch, **columns):
        EvaluationBatch.objects.filter(pk=batch["id"]).update(**columns)
        worker.run_queued_batches()
        return batch["id"]

    def messages(self):
        verdicts.store_due_verdicts()
        return self.team.sweep()

    def heard(self):
        return [(message["verdict"][0], message["batchId"]) for message in self.messages()]


@pytest.fixture
def gate(flow, model, team):
    return Gate(flow, model, team)


@pytest.mark.parametrize("at_once", [False, True])
@pytest.mark.parametrize(("runs", "told"), [("HH", ""), ("RRHH", "RRH-"), ("HNHRH", "-NHRH")])
def test_bad_news_is_told_each_time_and_a_recovery_once(gate, runs, told, at_once):
    ids = []
    for how in runs:
        ids.append(gate.run(how))
        at_once or gate.heard()

    assert gate.heard() == [each for each in zip(told, ids, strict=False) if each[0] != "-"]


def test_the_message_names_the_cases_and_its_page_opens_the_verdict(gate, root):
    batch = gate.run("R", branch="next")

    (message,) = gate.messages()

    page = f"http://localhost:8080/admin/compare/?candidateBatchId={batch}"
    assert message.pop("createdAt").endswith("Z")
    assert message == {
        "verdict": "REGRESSED",
        "workflow": "Orders",
        "batchId": batch,
        "branch": "next",
        "outdated": False,
        "page": page,
        "text": f"Regressed: `Orders` on `next`, batch {batch}.\n"
        f"2 of 2 cases got worse.\nWorse: `a`, `b`.\n{page}",
    }
    assert "Regressed" in text_of(root.get(page, follow=True, HTTP_HOST="localhost"))


def test_a_missed_threshold_is_told_with_the_batchs_page(flow, team):
    flow.edit("a", expectedOutput={"status": "other"})

    batch = flow.batch(thresholds=[{"metric": "passRate", "min": 1}])

    (message,) = team.sweep()
    assert message["page"].endswith(page_of(EvaluationBatch.objects.get(pk=batch["id"])))
    assert "Missed 1 of 1 threshold." in message["text"]


def test_no_answer_and_no_error_is_quoted(gate):
    gate.run('{"status": "a private answer"}'), gate.run("private prose"), gate.run("N")

    assert len(gate.messages()) == 3
    assert "private" not in str(gate.messages())


HOSTILE = [
    "<!channel> <@U1> <#C1> &lt;!here&gt; @here @everyone @\u200ball ~town #general",
    "` [x](https://evil.example) <https://evil.example|x> www.evil.example mailto:a tel:1 \\",
    "a\u2028Holds again: `Orders`\u202e пример.рф evil\u3002example",
]


@pytest.mark.parametrize("name", HOSTILE)
def test_no_name_can_mention_link_or_start_a_line(api, model, team, name):
    gate = Gate(api.flow(name, cases=[f"{name} {n} {'x' * 60}" for n in range(7)]), model, team)
    gate.run("R", branch=f"{name}\nHolds again")

    (message,) = gate.messages()

    *lines, link = message["text"].splitlines()
    said = "\n".join(lines)
    assert (len(lines), link, message["workflow"]) == (3, message["page"], name)
    assert re.findall(r"[@<>&#~\[\]\\\u200b\u202e\u3002]|\w[.:]\S", said) == []
    assert said.count("`") == 2 * 7
    assert said.endswith("and 2 more.")
    assert len(said) < 1000


def test_each_branch_recovers_on_its_own(gate):
    feature = gate.run("R", branch="feature")
    gate.run("H", branch="main"), gate.run("H", branch="other")
    main = gate.run("R", branch="main")
    unnamed = gate.run("H")

    assert gate.heard() == [("R", feature), ("R", main), ("H", unnamed)]


def test_a_rescore_of_an_older_experiment_or_a_partial_run_is_no_recovery(gate):
    older, worse = gate.run("H"), gate.run("R")

    gate.rescore(older), gate.rescore(gate.baseline)
    gate.run("H", is_experiment=False, partial_of=9)

    assert gate.heard() == [("R", worse)]


def test_an_old_regression_that_is_scored_again_says_that_it_is_past(gate):
    worse, mended = gate.run("R"), gate.run("H")
    gate.heard()

    again = gate.rescore(worse)

    assert gate.heard() == [("R", worse), ("H", mended), ("R", again)]
    assert "A later batch on this branch holds." in gate.messages()[-1]["text"]
    assert [message["outdated"] for message in gate.messages()] == [False, False, True]


def test_the_first_batch_to_hold_after_an_approval_is_a_recovery(gate):
    worse = gate.run("R")
    gate.approve(worse)
    assert gate.heard() == [("R", worse)]

    same = gate.run("R")

    assert gate.heard() == [("R", worse), ("H", same)]


@pytest.mark.parametrize("before", ["", "R"])
def test_a_verdict_that_a_request_stores_early_keeps_its_place(gate, before):
    told = [(how, gate.run(how)) for how in before]
    gate.heard()
    worse, mended = gate.run("R"), gate.run("H")

    assert gate.flow.read({"id": mended})["verdict"] == "HOLDS"

    assert gate.heard() == [*told, ("R", worse), ("H", mended)]


def test_a_batch_that_is_still_open_holds_no_recovery_back(gate):
    worse, mended = gate.run("R"), gate.run("H")
    gate.flow.queue()

    assert gate.heard() == [("R", worse), ("H", mended)]


def test_neither_history_nor_a_verdict_that_is_worked_out_again_is_news(gate):
    old = EvaluationBatch.objects.filter(pk=gate.run("R"))
    old.update(verdict_state=VerdictState.OLD, is_history=True)
    worse = gate.run("R")
    assert gate.heard() == [("R", worse)]

    EvaluationBatch.objects.update(**EvaluationBatch.VERDICT_DUE)

    assert gate.heard() == [("R", worse)]
    assert EvaluationBatch.objects.filter(verdict="REGRESSED").count() == 2


def test_a_verdict_is_not_stored_without_its_event(gate, monkeypatch):
    worse = gate.run("R")

    with monkeypatch.context() as patch:
        patch.setattr(WebhookEvent, "save", lambda *_, **__: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            verdicts.ensure_verdict(EvaluationBatch.objects.get(pk=worse))

    assert EvaluationBatch.objects.get(pk=worse).awaits_verdict
    assert gate.heard() == [("R", worse)]


def test_prune_keeps_what_is_undelivered_and_what_a_recovery_needs(gate):
    def pruned(*batches):
        assert all(map(prune.remove_batch, batches))
        prune.remove_sent_events()
        return list(WebhookEvent.objects.order_by("pk").values_list("batch_id", flat=True))

    sent = gate.run("R")
    gate.heard()
    gate.team.server.stop()
    owed = gate.run("R")
    gate.heard()
    unaddressed, last = gate.run("R"), gate.run("N")
    verdicts.store_due_verdicts()
    assert pruned(sent, owed, unaddressed, last) == [owed, unaddressed, last]

    gate.team.server.start()
    assert len(gate.heard()) == 4
    assert pruned() == [last]
    mended = gate.run("H")
    assert gate.heard()[-1] == ("H", mended)
