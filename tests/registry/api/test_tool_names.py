"""The API takes a forbidden tool that nobody knows, but never without a word."""

CASES = "/evaluation-cases"
CHECKS = [{"type": "toolCalls", "value": ["refnd"], "negate": True}]
SAID = "The case 'a' names 'refnd', which is not a known tool."


def test_each_way_to_store_a_case_names_an_unknown_tool(api):
    flow = api.flow("Orders")
    record = {"name": "a", "taskType": "general", "inputPayload": {"q": 1}, "checks": CHECKS}
    (notice,) = flow.post(f"{CASES}/import?dryRun=true", [record])["notices"]
    assert (notice["kind"], SAID in notice["message"]) == ("unknownTool", True)
    case = flow.create(CASES, record)
    assert case["warnings"][0] == SAID
    edit = ("PATCH", f"{CASES}/{case['id']}", {"notes": "Still misspelt."})
    assert flow.send(*edit).json()["warnings"][0] == SAID
    assert SAID in flow.queue(provider="MANUAL")["warnings"]
    flow.send("PATCH", "", {"otherTools": ["refnd"]})
    assert "warnings" not in flow.send(*edit).json()
