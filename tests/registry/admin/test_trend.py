"""The trend, from real batches to what the page draws and says."""

import re
from html import unescape

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from evaluation.planner import RESCORE, RETRY, TOP_UP
from registry.admin import trend_page
from registry.admin.shared.pages import page_of, url
from registry.models import BatchFigure, BatchReading, EvaluationBatch, VerdictState
from registry.services import baselines, batch_status, cases, reruns
from registry.services.prune import remove_batch
from registry.services.queue import worker
from registry.services.verdicts import store_due_verdicts
from tests import model_server
from tests.factories import BatchFactory, CaseFactory, WorkflowFactory
from tests.model_server import Status
from tests.registry.admin.support import Form, text_of
from tests.registry.api.conftest import api  # noqa: F401
from tests.registry.api.support import BAD, GOOD, by_case
from tests.registry.api.test_pushes import push, repository  # noqa: F401

COMMIT = "0f3a9c1" * 5


class Shop:
    """A workflow of four cases, of which two are tagged and one counts towards a metric."""

    def __init__(self, client, model):
        self.client, self.model, self.workflow = client, model, WorkflowFactory()
        check = {"type": "contains", "value": "OK", "metric": "tone"}
        extras = {
            "a": {"tags": ["a:b"], "checks": [check]},
            "b": {"tags": ["a:b"]},
            "c": {},
            "d": {},
        }
        self.cases = [CaseFactory(workflow=self.workflow, name=n, **x) for n, x in extras.items()]

    def run(self, branch=None, settings=None, **answers):
        batch = BatchFactory(workflow=self.workflow, **settings or {})
        EvaluationBatch.objects.filter(pk=batch.pk).update(branch=branch)
        return self.finish(batch, **answers)

    def finish(self, batch, **answers):
        self.model.answer = by_case(**answers)
        worker.run_queued_batches()
        store_due_verdicts()
        return EvaluationBatch.objects.get(pk=batch.pk)

    def trend(self, **query):
        return self.client.get(page_of(self.workflow, "trend"), query)

    def figures(self, **query):
        return [entry.figure for entry in self.trend(**query).context["entries"]]

    def notes(self, **query):
        return [" ".join(entry.notes) for entry in self.trend(**query).context["entries"]]


@pytest.fixture
def shop(root, model):
    return Shop(root, model)


def plotted(page):
    """The batches that the page's plot links its points to, and how many lines join them."""
    plot = re.search(r'(?s)<svg class="plot[^>]*height=.*?\n</svg>', page.content.decode())[0]
    linked = dict.fromkeys(map(int, re.findall(r"evaluationbatch/(\d+)/change", plot)))
    return list(linked), plot.count('class="score"')


def test_a_plot_is_of_one_branch_and_the_small_one_is_of_the_main_branch(shop, root):
    first, other, last = shop.run("main"), shop.run("wip/é", a=BAD, b=BAD), shop.run(a=BAD)
    for address in (url("index"), page_of(shop.workflow)):
        page = root.get(address)
        assert plotted(page) == ([first.pk, last.pk], 1)
        assert page_of(shop.workflow, "trend") in page.content.decode()
    assert shop.figures() == shop.figures(branch="main") == ["100%", "75%"]
    chosen = root.get(page_of(shop.workflow, "trend"), Form(shop.trend(), "branch").values)
    assert "Pass rate on the main branch" in text_of(chosen)
    assert plotted(shop.trend(branch="wip/é")) == ([other.pk], 0)
    assert "No batch has ended on this branch" in text_of(shop.trend(branch="none"))


def test_it_plots_any_metric_or_tag_and_a_cost_that_repeats_do_not_change(shop):
    pricing = {"pricing": {"inputPerMillion": 1000, "outputPerMillion": 1000}}
    shop.run(settings=pricing, b=BAD)
    shop.run(settings=pricing | {"repeats": 2}, a=BAD, b=BAD)
    shop.run()
    assert shop.figures(figure="tag:a:b") == ["50%", "0%", "100%"]
    assert shop.figures(figure="metric:tone") == ["100%", "0%", "100%"]
    assert shop.figures(figure="cost") == ["0.018", "0.018", None]
    assert plotted(shop.trend(figure="cost"))[1] == 1
    assert all(each.endswith(" ms") for each in shop.figures(figure="latencyP95Ms"))
    assert shop.figures(figure="tag:gone") == [None] * 3
    assert {"tag:a:b", "metric:tone", "cost"} <= shop.trend().context["choices"].keys()
    assert shop.trend(figure="cost:a").status_code == shop.trend(figure="x").status_code == 404


def test_an_outage_and_a_stop_are_gaps_and_a_retry_or_a_rescore_is_no_new_point(shop):
    first, outage = shop.run(), shop.run(a=Status(400))
    stopped = batch_status.cancel_batch(batch=BatchFactory(workflow=shop.workflow))
    assert "A worker has yet to work out its figures." in shop.notes()
    last = shop.run()
    assert shop.figures() == ["100%", None, None, "100%"]
    assert shop.notes()[1:3] == ["It holds 1 errored run.", "It is unfinished (0 of 4 runs)."]
    assert plotted(shop.trend())[1] == 0

    retried = shop.finish(reruns.rerun(RETRY, outage), a=BAD)
    rescored = shop.finish(reruns.rerun(RESCORE, last))
    shop.finish(batch_status.cancel_batch(batch=reruns.rerun(TOP_UP, first)))
    assert shop.figures() == ["100%", "75%", None, "100%"]
    assert plotted(shop.trend()) == ([first.pk, retried.pk, rescored.pk, stopped.pk], 1)
    assert shop.trend().context["entries"][1].point.at == outage.created_at


def test_one_error_among_many_trials_leaves_the_point_and_its_cost(shop):
    CaseFactory(workflow=shop.workflow, name="e")
    priced = {"repeats": 10, "pricing": {"inputPerMillion": 1000, "outputPerMillion": 1000}}
    shop.run(settings=priced)
    replies = iter([Status(400)])
    shop.model.answer = lambda call: next(replies, GOOD)
    BatchFactory(workflow=shop.workflow, **priced)
    worker.run_queued_batches()
    store_due_verdicts()

    assert shop.figures() == ["100%", "100%"]
    assert shop.notes() == ["", "Its figures leave out 1 errored trial."]
    before, after = shop.figures(figure="cost")
    assert before == after is not None


def test_no_line_joins_other_checks_other_rules_or_a_tag_with_other_cases(shop):
    shop.run()
    cases.update_case(case=shop.cases[2], fields={"tags": ["a:b"]})
    shop.run()
    assert plotted(shop.trend())[1] == 1
    assert plotted(shop.trend(figure="tag:a:b"))[1] == 0
    cases.update_case(case=shop.cases[2], fields={"requiredFacts": ["OK"]})
    shop.run()
    BatchReading.objects.filter(batch=shop.run()).update(ruleset_version="99")
    assert plotted(shop.trend())[1] == 1
    causes = [note.partition(",")[0] for note in shop.notes()]
    assert causes == ["", "", "The cases or their checks changed", "The scoring rules changed"]


def test_points_show_their_verdicts_and_approvals(shop):
    baselines.approve_baseline(batch=shop.run(), name="production", author=None)
    shop.run(a=BAD)
    shop.run(a=GOOD)
    page = shop.trend()
    assert [dot.tone for dot in page.context["plot"]["dots"]] == ["plain", "bad", "good"]
    assert re.search("100% ✓ Holds.* 75% ↓ Regressed.* 100% Not gated", text_of(page))
    assert shop.notes() == ["Approved as production.", "", ""]


def test_a_change_of_the_served_model_is_marked_across_an_outage_and_a_page(shop, monkeypatch):
    asked = {"provider": "OPENAI", "model_name": "tiny"}
    shop.run(settings=asked)
    shop.run(settings=asked | {"model_name": "an alias of tiny"})
    shop.run(settings=asked, **dict.fromkeys("abcd", Status(400)))
    monkeypatch.setattr(model_server, "SERVED_MODEL", "tiny-2026-06-01")
    shop.run(settings=asked)
    changed = "The model changed: tiny-2026-01-05 → tiny-2026-06-01."
    assert shop.notes() == ["", "", "It holds 4 errored runs.", changed]
    monkeypatch.setattr(trend_page, "POINTS_SHOWN", 2)
    assert shop.notes() == ["It holds 4 errored runs.", changed]
    assert shop.notes(page=2) == ["", ""]


def test_pushes_link_their_commits_and_mark_a_new_baseline(repository, root):  # noqa: F811
    root.defaults["HTTP_HOST"] = "localhost"
    origin = repository.events[0]["origin"]
    origin |= {"branch": "main", "commit": COMMIT}
    for changes in (
        {"repository": "https://ci:secret@git.example/shop.git"},
        {"repository": "javascript:alert(1)"},
        {"repository": None, "baseline": "the next checksum", "commit": "another"},
    ):
        origin |= changes | {"run": origin["run"] + "x"}
        assert push(repository.events).status_code == 201
    store_due_verdicts()
    first, second, _ = batches = EvaluationBatch.objects.order_by("pk")
    assert [each.origin["repository"] for each in batches] == [
        "https://git.example/shop",
        None,
        None,
    ]

    page = root.get(page_of(first.workflow, "trend"))
    assert [each.notes for each in page.context["entries"]] == [
        [],
        [],
        ["Came with a new baseline."],
    ]
    _, here, away = re.findall(r'href="([^"]*)" rel="noreferrer"', page.content.decode())
    assert away == f"https://git.example/shop/commit/{COMMIT}"
    assert away in root.get(page_of(first)).content.decode()
    assert list(root.get(unescape(here)).context["cl"].result_list) == [second, first]


def test_a_commands_resume_or_rescore_joins_its_run_on_the_same_branch(shop):
    outage, _, resumed, rescored = shop.run(a=Status(400)), shop.run(), shop.run(a=BAD), shop.run()
    elsewhere, rows = shop.run("wip"), EvaluationBatch.objects.all()
    rows.filter(pk=outage.pk).update(run_key="first")
    rows.filter(pk__in=[resumed.pk, rescored.pk, elsewhere.pk]).update(
        origin={"continues": "first"}
    )
    rows.filter(pk=resumed.pk).update(verdict="HOLDS")
    assert shop.figures() == ["75%", "100%"]
    assert shop.trend(branch="wip").context["entries"][0].point.at == elsewhere.created_at


def test_a_tag_past_the_menu_can_be_found(shop, monkeypatch):
    monkeypatch.setattr(trend_page, "CHOICES_SHOWN", 2)
    shop.run()
    assert "tag:a:b" not in shop.trend().context["choices"]
    assert "Find a metric or a tag" in text_of(shop.trend())
    assert "?figure=tag%3Aa%3Ab" in shop.trend(find="A:").content.decode()


def test_an_old_batch_gets_its_figures_and_no_page_reads_its_runs(shop):
    batch = shop.run(a=BAD)
    BatchFigure.objects.all().delete()
    EvaluationBatch.objects.update(verdict_state=VerdictState.OLD)
    with CaptureQueriesContext(connection) as queries:
        assert shop.figures() == [None]
    store_due_verdicts()
    with CaptureQueriesContext(connection) as more:
        assert shop.figures() == ["75%"]
    read = " ".join(query["sql"] for query in (*queries, *more))
    assert "registry_batchfigure" in read
    assert not re.search("registry_(evaluationrun|result|answer|batchcase)", read)
    assert remove_batch(batch.pk)
    assert shop.figures() == []


def test_the_overview_reads_only_recent_runs_and_takes_no_old_rescore_for_one(shop, monkeypatch):
    monkeypatch.setattr("registry.admin.shared.summaries.SMALL_PLOT_POINTS", 2)
    oldest, _, *last = (shop.run(), shop.run(), shop.run(), shop.run(a=BAD))
    shop.finish(reruns.rerun(RESCORE, oldest))
    page = shop.client.get(url("index"))
    assert plotted(page)[0] == [batch.pk for batch in last]
    assert page.context["summaries"][0].failures == 1
