"""A team's own prompt, answers in prose, and checks of their choosing."""

import json

from tests.registry.api.support import part


def use(flow, **fields):
    prompt = flow.create("/prompt-versions", {"version": "own", **fields})
    flow.settings["promptVersionId"] = prompt["id"]
    return prompt


def test_the_defaults_are_the_controlled_prompt(flow):
    defaults = part(flow.prompt, "promptMode", "systemPrompt", "outputFormat")
    assert defaults == ("CONTROLLED", None, "JSON")


def test_a_placeholder_that_the_default_mode_leaves_unfilled_is_named(api):
    flow = api.flow(cases="a")
    prompt = use(flow, promptText="Answer {{query}}")
    for made in (prompt, flow.queue()):
        assert "holds {{query}}, which is sent as it stands" in made["warnings"][0]


def test_a_template_is_sent_as_written_and_prose_is_checked(api, model):
    flow = api.flow()
    use(
        flow,
        promptMode="TEMPLATE",
        outputFormat="TEXT",
        systemPrompt="You serve {{order.shop}}.",
        promptText='{"keep": 1} {{message}}',
    )
    flow.case(
        "a",
        inputPayload={"message": "{{order.shop}}", "order": {"shop": "Fern"}},
        expectedOutput=None,
        requiredFacts=["two days"],
        checks=[{"type": "maxLength", "value": 5, "weight": 3}],
    )
    model.answer = "It comes in two days."

    run = flow.execute(flow.run())

    (call,) = model.calls
    assert (call.system, call.prompt) == ("You serve Fern.", '{"keep": 1} {{order.shop}}')
    assert "format" not in call.body
    assert part(run, "status", "score", "parsedOutput") == ("FAILED", 25, None)


def test_a_missing_field_is_refused_before_any_call(flow, model):
    flow.case("c", inputPayload={"other": 1})
    use(flow, promptMode="TEMPLATE", promptText="{{message}}")
    run = {"evaluationCaseId": flow.cases["c"]["id"], **flow.settings}

    for path, body in (("/evaluation-batches", flow.settings), ("/evaluation-runs", run)):
        assert "{{message}}: 'c'" in flow.refused(400, "POST", path, body)["message"]
        assert flow.get(path) == []
    assert model.calls == []


def test_a_case_with_its_own_system_turn_needs_a_choice(flow, model):
    flow.case("c", messages=[{"role": "system", "content": "Old."}])
    use(flow, promptText="Answer.", systemPrompt="New.")
    run = {"evaluationCaseId": flow.cases["c"]["id"], **flow.settings}
    for path, body in (("/evaluation-batches", flow.settings), ("/evaluation-runs", run)):
        assert "systemFrom" in flow.refused(400, "POST", path, body)["message"]

    use(flow, version="2", promptText="Answer.", systemPrompt="New.", systemFrom="PROMPT")
    flow.execute(flow.create("/evaluation-runs", run | flow.settings))

    (call,) = model.calls
    assert call.system == "New."
    assert "Old." not in json.dumps(call.body)


def test_how_a_prompt_is_sent_cannot_change(flow):
    path = f"/prompt-versions/{flow.prompt['id']}"
    for change in ({"promptMode": "TEMPLATE"}, {"systemPrompt": "x"}, {"outputFormat": "TEXT"}):
        assert flow.refused(400, "PATCH", path, change)["fields"].keys() == change.keys()


def test_a_bad_check_is_refused_when_it_is_saved(flow):
    path = f"/evaluation-cases/{flow.cases['a']['id']}"
    error = flow.refused(400, "PATCH", path, {"checks": [{"type": "regex", "value": "("}]})
    assert list(error["fields"]) == ["checks"]
    assert flow.get(path)["checks"] == []


def test_an_application_is_sent_the_input(flow, model):
    model.answer = json.dumps({"data": {"status": "OK"}})
    batch = flow.batch(provider="HTTP", endpoint="app", runConfig={"answerPath": "data"})

    assert batch["status"] == "COMPLETED"
    assert [call.body for call in model.calls] == [{"message": "a"}, {"message": "b"}]
