"""Large texts are stored once, and read back whole."""

import json
import random

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from registry.models import Answer, CaseRevision
from registry.models.texts import MARK, SEPARATOR

TABLES = {
    "registry_text": "content",
    "registry_caserevision": "content",
    "registry_answer": "rendered_prompt",
}


def prose(seed, length):
    words = ["parcel", 'a "quote"', "back\\slash", "line\n", "naïve", "注文", "tab\t", "\\u0000"]
    return " ".join(random.Random(seed).choices(words, k=length))[:length]


def stored_characters():
    with connection.cursor() as cursor:
        sums = [f"(SELECT COALESCE(SUM(LENGTH({c})), 0) FROM {t})" for t, c in TABLES.items()]
        cursor.execute("SELECT " + " + ".join(sums))
        return cursor.fetchone()[0]


def use_prompt(flow, version, text, mode):
    if mode == "CONTROLLED":  # its frame shows the input, and a placeholder is refused
        text = text.replace("{{", "the ").replace("}}", "")
    fields = {"version": version, "promptText": text, "promptMode": mode}
    flow.settings["promptVersionId"] = flow.create("/prompt-versions", fields)["id"]


CONTEXTS = {
    "one text": lambda name: prose(name, 30_000),
    "a few texts": lambda name: [{"page": prose(f"{name}{n}", 10_000)} for n in range(3)],
    "many texts": lambda name: [prose(f"{name}{n}", 1000) for n in range(30)],
    "many short texts": lambda name: [prose(f"{name}{n}", 150) for n in range(200)],
}


@pytest.mark.parametrize("mode", ["CONTROLLED", "TEMPLATE"])
@pytest.mark.parametrize("shape", CONTEXTS)
def test_a_second_run_stores_little_and_shows_whole_texts(api, model, mode, shape):
    flow = api.flow()
    inputs = {name: {"message": f"ask {name}", "context": CONTEXTS[shape](name)} for name in "abc"}
    for name, payload in inputs.items():
        flow.case(name, inputPayload=payload)
    use_prompt(flow, "first", "Read {{context}} and answer {{message}}.", mode)
    batches = [flow.batch()]
    before = stored_characters()

    batches.append(flow.batch())
    use_prompt(flow, "edited", "Answer {{message}} from {{context}}, briefly.", mode)
    for name in inputs:
        flow.edit(name, requiredFacts=["OK"])
    batches.append(flow.batch())
    single = flow.execute(flow.run("a"))

    assert stored_characters() - before < 10_000
    runs = [*(run for batch in batches for run in flow.runs(batch)), single]
    assert [run["renderedPrompt"] for run in runs] == [call.prompt for call in model.calls]
    assert {run["status"] for run in runs} == {"PASSED"}
    shown = {case["name"]: case["inputPayload"] for case in flow.get("/evaluation-cases")}
    assert shown == inputs


@pytest.mark.parametrize("mode", ["CONTROLLED", "TEMPLATE"])
def test_a_long_prompt_text_is_not_stored_for_each_case(api, model, mode):
    flow = api.flow(cases=[f"case {number}" for number in range(10)])
    use_prompt(flow, "long", f"{prose(1, 5000)} {{{{message}}}} {prose(2, 5000)}", mode)
    runs = flow.runs(flow.batch())
    assert [run["renderedPrompt"] for run in runs] == [call.prompt for call in model.calls]
    assert stored_characters() < 15_000


def test_a_text_is_stored_once_for_all_the_cases_and_prompts_that_hold_it(api):
    flow, manual = api.flow(), prose(0, 50_000)
    for name in "abc":
        flow.case(name, inputPayload={"message": name, "manual": manual})
    run = flow.runs(flow.batch())[0]
    reviewed = flow.review(run, passed=True, score=90, rawOutput="A better answer.")
    assert reviewed["renderedPrompt"] == run["renderedPrompt"]
    history = flow.get(f"/evaluation-runs/{run['id']}/history")
    assert [result["renderedPrompt"] for result in history] == [run["renderedPrompt"]]
    assert stored_characters() < 55_000


@pytest.mark.parametrize("padding", [0, 2000])
@pytest.mark.parametrize("start", [MARK, f"{MARK}{SEPARATOR}₁{SEPARATOR}", f"x{SEPARATOR}₁"])
def test_a_text_that_looks_like_a_reference_stays_text(api, start, padding):
    flow, text = api.flow(), f"{start}{'.' * padding}"
    flow.case("a", inputPayload={"message": text})
    use_prompt(flow, "bare", "{{message}}", "TEMPLATE")
    assert flow.execute(flow.run())["renderedPrompt"] == text
    assert flow.get("/evaluation-cases")[0]["inputPayload"] == {"message": text}


def test_rows_that_hold_their_whole_text_still_read_and_rescore(api, model):
    flow, payload = api.flow(), {"context": prose(0, 5000)}
    flow.case("a", inputPayload=payload)
    batch = flow.batch()
    content = CaseRevision.objects.get().content
    with connection.cursor() as cursor:
        cursor.execute("UPDATE registry_caserevision SET content = %s", [json.dumps(content)])
    Answer.objects.update(rendered_prompt=model.calls[0].prompt)

    flow.edit("a", requiredFacts=["OK"])
    rescored = flow.create(f"/evaluation-batches/{batch['id']}/rescore")
    assert rescored["passedRuns"] == 1
    assert flow.runs(rescored)[0]["renderedPrompt"] == model.calls[0].prompt


def test_a_list_fetches_the_texts_of_all_its_rows_in_one_query(api):
    flow = api.flow()
    for name in "abcdef":
        flow.case(name, inputPayload={"context": prose(name, 2000)})
    batch = flow.batch()
    for path in (
        "/evaluation-cases",
        "/evaluation-runs",
        f"/evaluation-batches/{batch['id']}/runs",
    ):
        with CaptureQueriesContext(connection) as queries:
            assert len(flow.get(path)) == 6
        assert sum('"registry_text"' in query["sql"] for query in queries) == 1, path
