"""Pushed runs, from a real report to the rows and the pages, in one process."""

import copy
import gzip
import json
import random

import pytest
import yaml
from django.apps import apps
from django.db import transaction

from evaluation.engine.engine import EngineOptions
from evaluation.reports.format import load_report
from evaluation.reports.recorded import RecordedRuns
from evaluation.reports.report_files import ReportFile
from evaluation.suites.plan import plan_suite
from evaluation.suites.running import SuiteRun
from evaluation.suites.sources import Sources
from evaluation.suites.suite import load_suite
from registry.admin.shared.pages import url
from registry.inbox import events, pushes
from registry.inbox.embedded import EmbeddedRegistry
from registry.inbox.suites import start_journal
from registry.models import Baseline, EvaluationBatch, Result, Snapshot
from registry.services.ingest.inbox import ingest_journal
from registry.services.prune import remove_batch
from tests.model_server import Tools
from tests.registry.admin.conftest import login, root  # noqa: F401
from tests.registry.admin.support import overview, text_of
from tests.registry.api.support import Api, error_of

MARKUP = "<xss onload=a>"
CASES = [
    {
        "name": name,
        "inputPayload": {"message": name},
        "expectedOutput": {"status": "OK"},
        "scoringRules": {"criticalExpectedFields": ["status"]},
        "toolResults": {"find": "found"},
        "tags": ["orders"],
    }
    for name in ("early", "late", "new")
]
SUITE = {
    "name": "orders",
    "promptText": "Be careful.",
    "modelName": "m",
    "tools": [{"name": "find"}],
    "judge": {"modelName": "judge"},
    "checks": [{"type": "judge", "criterion": "It is polite."}],
}


def agent(call):
    if call.body["model"] == "judge":
        return '{"verdict": "yes", "reason": "It is."}'
    if call.body["messages"][-1]["role"] != "tool":
        return Tools([("find", {})])
    asked = json.dumps(call.body["messages"])
    wrong = "careless" in asked and "late" in asked
    return json.dumps({"status": "LOST" if wrong else "OK", "note": f"{MARKUP} {wrong}"})


class Repository:
    """A baseline of two cases, and a run that adds one and breaks another, with its journal."""

    def __init__(self, folder, environment):
        self.folder, self._options = folder, EngineOptions(environment, 600)
        self.registry = EmbeddedRegistry(folder)
        self.baseline = self.run(None, cases=CASES[:2])
        self.report = self.run(load_report(self.baseline), promptText=f"Be careless. {MARKUP}")
        sources = Sources(load_report(self.report))
        sent = [*pushes.run_events(sources), *pushes.snapshot_events(load_report(self.baseline))]
        self.events = json.loads(json.dumps(sent))

    def run(self, baseline, **changes):
        (path := self.folder / "suite.yaml").write_text(
            yaml.safe_dump(SUITE | {"cases": CASES} | changes)
        )
        plan = plan_suite(load_suite(path), tool_version="1")
        plan = plan.compared_with(baseline, allow_new_cases=True, gate="strict", alpha=0.1)
        self.journal = journal = start_journal(self.registry, plan, [])
        file = ReportFile(self.folder, "orders")
        finished = SuiteRun(plan, RecordedRuns(), file, self._options, [journal]).run()
        journal.end(finished.report.results.status, [])
        journal.close()
        return finished.path

    def ingest(self):
        assert ingest_journal(self.registry.inbox, self.journal.name)


@pytest.fixture
def repository(api, model, settings, tmp_path):
    model.answer = agent
    made = Repository(tmp_path, settings.EVALREG_ENVIRONMENT)
    calls = len(model.calls)
    yield made
    assert len(model.calls) == calls


def push(sent, **options):
    body = sent if isinstance(sent, bytes) else events.encode(sent)
    options = {"media_type": pushes.MEDIA_TYPE} | options
    return Api(base=pushes.PATH).send("POST", "", body, **options)


def rows():
    return sum(model.objects.count() for model in apps.get_app_config("registry").get_models())


def stored(batch):
    """All that its runs hold, but for ids and times."""
    columns = ("run__revision__digest", "status", "score", "critical_failure", "parsed_output")
    columns += ("failure_reasons", "check_results", "answer__rendered_prompt", "answer__raw_output")
    columns += ("answer__transcript", "answer__latency_ms", "answer__verdicts__holds")
    columns += ("answer__steps",)
    results = Result.objects.filter(run__batch=batch).order_by("run__revision__name")
    return batch.experiment, batch.status, batch.usage, [*results.values_list(*columns)]


def test_a_push_stores_what_the_journal_would_and_neither_repeats_the_other(repository):
    repository.ingest()
    own = EvaluationBatch.objects.get()
    reply = push(repository.events)
    assert (reply.status_code, reply.json()["batchId"]) == (200, own.pk)
    assert EvaluationBatch.objects.get().snapshot.cases.count() == 2

    repository.events[0]["origin"]["run"] = "another"
    assert push(repository.events).status_code == 201
    pushed = EvaluationBatch.objects.latest("pk")
    assert stored(pushed) == stored(own)
    assert [row[3] for row in stored(pushed)[3]] == [False, True, False]

    assert (Snapshot.objects.count(), Baseline.objects.count()) == (1, 0)
    assert remove_batch(own.pk)
    assert Snapshot.objects.count() == 1
    assert remove_batch(pushed.pk)
    assert Snapshot.objects.count() == 0


def test_a_journal_that_comes_after_its_push_is_dropped(repository):
    assert push(repository.events).status_code == 201
    repository.ingest()
    assert EvaluationBatch.objects.count() == 1


def test_a_run_whose_journal_broke_off_is_pushed_whole(repository):
    path = repository.registry.inbox.file(repository.journal.name)
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:5]))
    repository.ingest()
    assert [push(repository.events).status_code for _ in range(2)] == [201, 200]
    assert [b.passed_runs for b in EvaluationBatch.objects.order_by("pk")] == [0, 2]


def test_the_pages_compare_with_the_snapshot_as_the_command_did(repository, root):  # noqa: F811
    root.defaults["HTTP_HOST"] = "localhost"
    page = root.get(push(repository.events).json()["page"])
    batch, text = EvaluationBatch.objects.get(), text_of(page)
    assert page.context["found"].verdict == "REGRESSED"
    assert page.context["pair"].alpha == 0.1
    for said in ("against orders in the repository", "added and not gated", "careless"):
        assert said in text
    query, late = page.context["pair"].parameters, batch.runs.get(status="FAILED")
    outputs = root.get(url("compare_case", late.evaluation_case_id, **query))
    assert f"{MARKUP} False" in text_of(outputs)
    assert f"{MARKUP} True" in text_of(outputs)
    review = root.get(url("review", queue="regressions", **query), follow=True)
    assert review.context["run"] == late
    facts = root.get(url("registry_evaluationbatch_change", batch.pk))
    assert "orders in the repository" in text_of(facts)
    assert not any(MARKUP.encode() in each.content for each in (page, outputs, review, facts))

    other = copy.deepcopy(repository.events)
    other[-1]["line"] |= {"name": "gone"}
    assert "another baseline" in push(other).json()["warnings"][0]
    other[0]["origin"]["run"] = "another"
    assert "gone" in text_of(root.get(push(other).json()["page"]))


def test_the_overview_gives_the_verdict_that_the_command_gave(repository, root):  # noqa: F811
    root.defaults["HTTP_HOST"] = "localhost"
    push(repository.events)
    main, verdict = overview(root)
    (pair,) = main.held
    assert "No baseline is approved" not in verdict
    assert "Regressed Batch" in verdict
    assert "against orders in the repository" in verdict
    assert 'type="hidden" name="gate"' not in root.get(pair.url).content.decode()
    for action in ("compare_retry", "compare_refresh", "compare_rescore"):
        refused = root.post(url(action, **pair.parameters), follow=True)
        assert "lives in a repository" in text_of(refused)


def test_a_push_keeps_corrections_and_says_that_the_cases_have_parted(repository, api):
    first = push(repository.events).json()
    assert first["warnings"] == []
    cases = f"/{first['workflowId']}/evaluation-cases"
    ids = {case["name"]: case["id"] for case in api.get(cases)}
    api.patch(f"{cases}/{ids['late']}", {"expectedOutput": {"status": "LOST"}})
    api.patch(f"{cases}/{ids['new']}", {"enabled": False})
    api.patch(f"{cases}/{ids['early']}", {"notes": "Fine as it is."})
    api.create(cases, {"name": "theirs", "taskType": "t", "inputPayload": {"message": "hi"}})

    repository.events[0]["origin"]["run"] = "another"
    (warning,) = push(repository.events).json()["warnings"]
    assert "3 cases added or changed in the registry: 'late', 'new', 'theirs'." in warning
    assert api.get(f"{cases}/{ids['late']}")["expectedOutput"] == {"status": "LOST"}
    assert api.get(f"{cases}/{ids['new']}")["enabled"] is False


def test_a_bad_body_is_refused_and_leaves_nothing(repository, monkeypatch):
    good, gzipped = repository.events, {"headers": {"Content-Encoding": "gzip"}}
    first = {event["event"]: index for index, event in reversed([*enumerate(good)])}

    def changed(kind, **fields):
        return [e | fields if i == first[kind] else e for i, e in enumerate(good)]

    def without(kind):
        return [event for index, event in enumerate(good) if index != first[kind]]

    header, line = good[first["snapshot"]]["header"], good[first["snapshotCase"]]["line"]
    for sent, fault in [
        (b"", "empty"),
        (b"{not json\n", "line 1"),
        (b"[" * 100_000, "line 1"),
        (good[: first["end"]], "stops before"),
        (changed("suite", event="held"), "Expected an object whose event is suite"),
        (changed("suite", format=99), "Upgrade the server"),
        (changed("suite", rubricVersion="0" * 16), "not those of its rubricVersion"),
        (changed("suite", experiment=good[0]["experiment"] | {"endpoint": "a:1/b"}), "endpoint"),
        (changed("case", inputDigest="abc"), "holds its input"),
        (changed("case", case=CASES[1]), "there twice"),
        (changed("answer", case=-1), "position"),
        (changed("answer", answer={"raw_output": "\0"}), "NUL"),
        (changed("result", score="101"), "score"),
        (without("result"), "one result"),
        (changed("end", status="RUNNING"), "status must be"),
        (changed("end", status="COMPLETED"), "COMPLETED_WITH_FAILURES"),
        (changed("snapshotCase", line=line | {"runs": 0}), "runs is out of range"),
        (changed("snapshot", header=header | {"status": "ERROR"}), "unfinished"),
        (changed("snapshot", header=header | {"rulesetVersion": 1.5}), "is not text"),
    ]:
        assert fault in error_of(push(sent), 400)["message"]
    answer = good[first["answer"]]
    copies = [*good[: first["answer"]], *[answer] * 1000]
    assert "than its cases allow" in error_of(push(copies), 400)["message"]
    for body, fault in [(b"\n" * 6_000_000, "5,000,000 lines"), (b"a" * 2**25, "200 times")]:
        assert fault in error_of(push(gzip.compress(body), **gzipped), 413)["message"]
    packed = gzip.compress(events.encode(good))
    assert "gzip" in error_of(push(packed[:-20], **gzipped), 400)["message"]
    error_of(push(good, media_type="application/json"), 415)
    with monkeypatch.context() as patch:
        patch.setattr("registry.api.pushes.UNPACKED_LIMIT_MB", 1)
        error_of(push(gzip.compress(b"\n" * 2**21), **gzipped), 413)
    with monkeypatch.context() as patch:
        patch.setattr("registry.services.ingest.untrusted.LINE_LIMIT_MB", 1)
        assert "over 1 MB" in error_of(push(b" " * 2**21), 400)["message"]
    assert rows() == 0
    assert push(packed, **gzipped).status_code == 201


def places(value):
    """Every list or object inside `value`, with each of its keys."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def test_a_push_with_one_wrong_value_is_refused_or_can_be_shown(repository, root):  # noqa: F811
    root.defaults["HTTP_HOST"] = "localhost"
    chance, statuses = random.Random(0), set()
    wrong = [None, "", "x" * 400, -1, 10**30, 1.5, True, [], [[1]], {"a": 1}]
    for _ in range(40):
        sent = copy.deepcopy(repository.events)
        holder, key = chance.choice([*places(sent)])
        holder[key] = chance.choice(wrong)
        with transaction.atomic():
            reply = push(sent)
            statuses.add(reply.status_code)
            if reply.status_code == 201:
                assert root.get(reply.json()["page"]).status_code == 200, (key, holder[key])
            else:
                assert not EvaluationBatch.objects.exists()
            transaction.set_rollback(True)
    assert statuses == {201, 400}


@pytest.mark.parametrize(
    ("kind", "change", "fault"),
    [
        *(("suite", {"format": bad}, "format is no") for bad in (True, -1, 0, 1.5)),
        ("result", {"status": "PASSED", "critical": False}, "no failed check"),
        ("judgement", {"judgement": {"holds": True, "error": "Down."}}, "holds or an error"),
    ],
)
def test_an_event_that_contradicts_itself_is_refused(repository, kind, change, fault):
    reply = push([e | change if e["event"] == kind else e for e in repository.events])
    assert fault in str(error_of(reply, 400))


def test_the_secrets_that_a_sender_left_in_are_not_stored(repository):
    config = {"runConfig": {"apiKey": "do-not-store"}}
    opening = repository.events[0]
    opening["experiment"] |= config
    opening["origin"]["overrides"] = ["runConfig.hf_token=do-not-store", "temperature=0"]
    next(e for e in repository.events if e["event"] == "snapshot")["header"]["model"] |= config

    assert push(repository.events).status_code == 201
    assert EvaluationBatch.objects.get().origin["overrides"][1] == "temperature=0"
    assert "do-not-store" not in str(
        [*EvaluationBatch.objects.values(), *Snapshot.objects.values()]
    )
