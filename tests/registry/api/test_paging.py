import itertools
import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from requests.utils import parse_header_links

from registry.api import views
from registry.queries.paging import CHUNK
from tests.registry.api.support import BAD, by_case, content, ids


def links(reply):
    return {link["rel"]: link["url"] for link in parse_header_links(reply["Link"])}


def test_a_page_says_where_it_stands(api):
    flow = api.flow(cases="abcde")
    reply = flow.send("GET", "/evaluation-cases?limit=2&offset=2")
    assert [case["name"] for case in reply.json()] == ["c", "b"]
    assert reply["X-Total-Count"] == "5"
    here = f"http://localhost{flow.base}/evaluation-cases?limit=2&offset="
    starts = {"first": 0, "prev": 0, "next": 4, "last": 4}
    assert links(reply) == {relation: f"{here}{start}" for relation, start in starts.items()}
    assert "next" not in links(flow.send("GET", "/evaluation-cases?limit=2&offset=3"))
    assert flow.get("/evaluation-cases?offset=5") == []


def test_links_keep_the_filters_and_the_public_scheme(flow, settings):
    settings.CSRF_TRUSTED_ORIGINS = ["https://localhost"]
    flow.batch()
    flow.run()
    reply = flow.send("GET", "/evaluation-runs?status=PASSED&limit=1")
    assert reply["X-Total-Count"] == "2"
    expected = f"https://localhost{flow.base}/evaluation-runs?limit=1&offset=1&status=PASSED"
    assert links(reply)["next"] == expected


@pytest.mark.parametrize("query", ["limit=0", "limit=x", "limit=", "offset=-1", f"offset={10**20}"])
def test_a_bad_page_is_refused(api, query):
    assert query.partition("=")[0] in api.refused(400, "GET", f"?{query}")["fields"]


def test_a_long_list_is_streamed_complete_and_in_order(api):
    flow, count = api.flow(), 2 * CHUNK + 1
    flow.post("/evaluation-cases/import", [{"inputPayload": {"n": n}} for n in range(count)])
    numbers = list(reversed(range(count)))
    assert flow.send("GET", "/evaluation-cases").streaming
    for query, expected in [
        ("", numbers),
        ("offset=1", numbers[1:]),
        (f"offset=7&limit={CHUNK + 1}", numbers[7 : CHUNK + 8]),
        (f"limit={CHUNK}", numbers[:CHUNK]),
    ]:
        listed = flow.get(f"/evaluation-cases?{query}")
        assert [case["inputPayload"]["n"] for case in listed] == expected

    batch = flow.queue(provider="MANUAL")
    with CaptureQueriesContext(connection) as queries:
        runs = flow.runs(batch)
    assert ids(runs) == sorted(set(ids(runs)))
    assert len(runs) == count
    assert len(queries) < 10


@pytest.mark.parametrize("status", ["", "PASSED", "FAILED", "ERROR", "PENDING"])
def test_every_page_of_a_finished_batch_is_a_slice_of_its_runs(api, monkeypatch, model, status):
    model.answer = by_case(b=BAD, e=BAD)
    flow = api.flow(cases="abcdefg")
    batch = flow.batch()
    runs = [run for run in flow.runs(batch) if status in ("", run["status"])]
    path = f"/evaluation-batches/{batch['id']}/runs?{status and 'status='}{status}"
    monkeypatch.setattr(views, "CHUNK", 2)  # so that the longer pages are streamed
    monkeypatch.setattr("registry.queries.paging.DEEP_OFFSET", 2)

    for offset, limit in itertools.product(range(9), (1, 2, 4)):
        reply = flow.send("GET", f"{path}&offset={offset}&limit={limit}")
        assert json.loads(content(reply)) == runs[offset : offset + limit]
        assert reply["X-Total-Count"] == str(len(runs))


def test_a_streamed_comparison_equals_a_whole_one(api, monkeypatch, model):
    flow = api.flow(cases="abcde")
    baseline = flow.batch()
    model.answer = by_case(b=BAD)
    pair = f"baselineBatchId={baseline['id']}&candidateBatchId={flow.batch()['id']}"
    whole = flow.send("GET", f"/evaluation-batches/compare?{pair}")
    monkeypatch.setattr("registry.api.comparisons.CHUNK", 2)
    streamed = flow.send("GET", f"/evaluation-batches/compare?{pair}")

    assert whole.json()["verdict"] == "REGRESSED"
    assert streamed.streaming
    assert content(streamed) == whole.content
