"""What must hold on all pages: text stays text, queries do not grow, controls have labels."""

import re

import pytest
from django.apps import apps
from django.db import connection
from django.test.utils import CaptureQueriesContext

from registry.admin import site
from registry.admin.shared import lists
from registry.admin.shared.pages import page_of, url
from tests.registry.admin.support import crowd, text_of

MARKUP = "</textarea>\"'><xss onload=a>"
LISTS = [f"{model._meta.app_label}_{model._meta.model_name}_changelist" for model in site._registry]


def test_markup_stays_text_and_every_control_has_a_label(root):
    shown = 0
    for address in crowd(MARKUP, 2):
        response = root.get(address)
        html = response.content.decode()
        assert response.status_code == 200, address
        assert "<xss" not in html, address
        assert "default-src 'self'" in response["Content-Security-Policy"]
        markup = re.sub(r"&lt;.*?&gt;", "", html)
        blocked = re.findall(r"<style|<script(?![^>]* src=)|<[^>]* (?:style|on[a-z]+)=", markup)
        assert blocked == [], address
        shown += "&lt;xss onload=a&gt;" in html

        outside_labels = re.sub(r"<label.*?</label>", "", html, flags=re.DOTALL)
        for control in re.findall(r"<(?:input|select|textarea)\b[^>]*>", outside_labels):
            if not re.search(r'type="(hidden|submit)"|aria-label', control):
                name = re.search(r' id="(.*?)"', control)[1]
                assert f'for="{name}"' in html, (address, control)
    assert shown > 35


def test_no_page_needs_more_queries_for_more_rows(root):
    def counts(addresses):
        for address in addresses:
            with CaptureQueriesContext(connection) as queries:
                assert root.get(address).status_code == 200, address
            yield address, len(queries)

    root.get(page_of(root.user))  # Django looks content types up once
    few = list(counts(crowd("few", 2)))
    many = list(counts(crowd("many", 3)))
    assert [(address, count) for (address, _), (_, count) in zip(few, many, strict=True)] == few
    assert max(count for _, count in many) <= 25


@pytest.mark.skipif(connection.vendor != "sqlite", reason="it reads SQLite's plans")
def test_no_page_but_a_list_reads_every_stored_run(root):
    def scans(address):
        with CaptureQueriesContext(connection) as queries:
            root.get(address)
        for sql in [query["sql"] for query in queries if query["sql"].startswith("SELECT")]:
            for *_, step in connection.cursor().execute(f"EXPLAIN QUERY PLAN {sql}").fetchall():
                if re.fullmatch("SCAN registry_(evaluationrun|result|answer)", step):
                    yield address, step

    lists = {url(name) for name in LISTS}
    assert [scan for page in crowd("few", 2) if page not in lists for scan in scans(page)] == []


def test_an_empty_install_has_every_page_and_says_what_to_do_first(root):
    for name in ("review", "compare", *LISTS):
        assert root.get(url(name)).status_code == 200
    assert "Create a workflow" in text_of(root.get(url("index")))
    assert "This needs a workflow" in text_of(root.get(url("registry_evaluationbatch_add")))


def test_every_model_can_be_listed_searched_and_filtered(root):
    unlisted = set(apps.get_app_config("registry").get_models()) - set(site._registry)
    # A snapshot is part of its batch's comparison, and a request to a judge of the judge's page.
    # A file is shown with its cases.
    shown_elsewhere = {"Snapshot", "SnapshotCase", "JudgeRequest", "StoredFile"}
    shown_elsewhere |= {"WebhookReceiver", "WebhookEvent", "WebhookDelivery"}  # on one page
    shown_elsewhere |= {"StoredComparison", "ComparisonPart", "BatchReading", "BatchFigure"}
    assert {model.__name__ for model in unlisted} == shown_elsewhere
    crowd("needle", 1)
    for name in LISTS:
        page = root.get(url(name))
        assert root.get(url(name, q="haystack")).context["cl"].result_count == 0
        if name not in ("auth_group_changelist", "registry_judgeverdict_changelist"):
            assert root.get(url(name, q="NEEDLE")).context["cl"].result_count > 0, name
        listing = page.context["cl"]
        for spec in listing.filter_specs:
            for choice in spec.choices(listing):
                assert root.get(url(name) + choice["query_string"]).status_code == 200


def test_a_hash_finds_an_id(root, scene):
    found = root.get(url("registry_evaluationrun_changelist", q=f"#{scene.regressed.pk}"))
    assert list(found.context["cl"].result_list) == [scene.regressed]


def test_a_long_list_is_not_counted_to_its_end_but_can_be_paged_to_it(root, scene, monkeypatch):
    monkeypatch.setattr(lists, "COUNTED_AHEAD", 4)
    monkeypatch.setattr(lists.ReadOnlyList, "list_per_page", 2)
    assert "At least 4 runs" in text_of(root.get(url("registry_evaluationrun_changelist")))
    last = root.get(url("registry_evaluationrun_changelist", p=3))
    assert list(last.context["cl"].result_list)[-1] == scene.old.runs.order_by("pk").first()


@pytest.mark.parametrize("bad", ["0", "x", "9" * 30, "\x00", "²", "-1"])
def test_a_bad_id_is_not_found(root, scene, bad):
    for address in (
        url("compare", baselineBatchId=bad, candidateBatchId=scene.new.pk),
        url("compare", baselineId=bad, candidateBatchId=scene.new.pk),
        url("compare", candidateBatchId=bad),
        url("review", queue="pending", workflowId=bad),
        url("review", queue=bad),
        url("registry_promptversion_add", workflowId=bad),
        page_of(scene.cases[0], "edit", runId=bad),
    ):
        assert root.get(address).status_code == 404, address
    for parameter in ("p", "workflow__id__exact", "evaluation_case", "status__exact"):
        assert (
            root.get(url("registry_evaluationrun_changelist", **{parameter: bad})).status_code < 500
        )


@pytest.mark.parametrize("query", ["model_name__regex=(", "id__range=1"])
def test_a_filter_that_no_list_offers_is_refused(root, scene, query):
    assert root.get(f"{url('registry_evaluationrun_changelist')}?{query}").status_code == 400
