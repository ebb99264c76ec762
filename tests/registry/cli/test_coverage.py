"""`evalreg coverage`, on a scripted model."""

import json
from itertools import cycle

import pytest

from tests.model_server import Status, Tools
from tests.registry.cli.project import BAD, CASES, GOOD
from tests.registry.cli.shop import Shop

pytestmark = pytest.mark.files_only


def coverage(project, *options, exits=0):
    done = project.evalreg("coverage", "suite.yaml", "--json", *options, exits=exits)
    done.json = json.loads(done.stdout)
    done.parts = {part["text"]: part for part in done.json["parts"]}
    done.statuses = {text: part["status"] for text, part in done.parts.items()}
    done.guards = {text: part["case"] for text, part in done.parts.items() if part["case"]}
    assert done.json["calls"] == len(done.calls)
    return done


def needing(sentence, case="late"):
    return lambda call: BAD if case in call.prompt and sentence not in call.prompt else GOOD


def test_one_needed_sentence_among_40_is_found_in_few_calls_and_nothing_is_stored(project):
    rules = [f"Rule {n} holds." for n in range(40)]
    (project.folder / "prompt.txt").write_text("\n".join(rules))
    project.edit(promptText=None, promptFile="prompt.txt")
    project.model.answer = needing(rules[17])
    before = set(project.deployment.root.rglob("*.json*"))

    done, short = coverage(project), coverage(project, "--max-calls", 8, exits=3)

    assert done.statuses == dict.fromkeys(rules, "UNTESTED") | {rules[17]: "GUARDED"}
    assert done.guards == {rules[17]: "late"}
    assert done.parts[rules[17]]["places"] == ["prompt.txt:18"]
    assert len(done.calls) <= 40
    assert "prompt.txt:18, by 'late'" in done.stderr
    assert set(project.deployment.root.rglob("*.json*")) == before
    assert (set(short.statuses.values()), len(short.calls)) == ({"UNKNOWN"}, 8)
    assert "--max-calls 500" in short.stderr


def test_a_placeholder_always_stays_and_tools_are_parts(project):
    def answer(call):
        assert "late" in call.prompt
        if "Cite" not in call.prompt or "find" not in json.dumps(call.body):
            return "wrong"
        return "right" if call.body["messages"][-1]["role"] == "tool" else Tools([("find", {})])

    case = {"name": "late", "inputPayload": {"id": "late"}, "toolResults": {"find": "here"}}
    project.edit(cases=[case], checks=[{"type": "equals", "value": "right"}])
    project.edit(promptMode="TEMPLATE", promptText="Cite the order {{id}}.\nOrder: {{id}}")
    project.edit(systemPrompt="Smile.", tools=[{"name": "find"}, {"name": "pay"}])
    project.model.answer = answer

    done = coverage(project)

    assert done.statuses == {
        "Smile.": "UNTESTED",
        "Cite the order {{id}}.": "GUARDED",
        "find": "GUARDED",
        "pay": "UNTESTED",
    }
    assert all(part["places"][0].startswith("suite.yaml:") for part in done.parts.values())


def test_a_rule_is_not_hidden_by_removing_what_it_restrains(project):
    def answer(call):
        refunds = "Offer refunds" in call.prompt and "Not on sales" not in call.prompt
        pays = "pay" in json.dumps(call.body.get("tools")) and "Never pay" not in call.prompt
        return BAD if refunds or pays else GOOD

    project.edit(promptText="Smile. Offer refunds. Not on sales. Never pay.")
    project.edit(tools=[{"name": "pay"}])
    project.model.answer = answer

    assert coverage(project).guards.keys() == {"Not on sales.", "Never pay."}


def test_a_case_that_fails_anyway_guards_only_by_its_other_checks(project):
    project.edit(promptText="Mind it. Smile.")
    project.edit(cases=[case | {"requiredFacts": ["never said"]} for case in CASES])
    project.model.answer = needing("Mind it.")

    done = coverage(project)

    assert done.statuses == {"Mind it.": "GUARDED", "Smile.": "UNTESTED"}
    assert "3 cases failed even with the whole prompt" in done.json["notes"][0]


def test_noise_and_errors_leave_a_part_unknown(project):
    flips = cycle([BAD, GOOD])
    project.edit(promptText="Mind it. Smile.")

    project.model.answer = lambda c: next(flips) if "lost" in c.prompt else needing("Mind")(c)
    flaky = coverage(project, exits=3)
    project.model.answer = lambda call: GOOD if "Smile" in call.prompt else Status(400, "no luck")
    errored = coverage(project, exits=3)

    assert flaky.statuses == {"Mind it.": "GUARDED", "Smile.": "UNKNOWN"}
    assert "'lost' is too flaky" in flaky.parts["Smile."]["reason"]
    assert errored.statuses == {"Mind it.": "UNTESTED", "Smile.": "UNKNOWN"}
    assert "no luck" in errored.parts["Smile."]["reason"]


def test_an_application_s_prompts_are_covered_only_with_run_tools(deployment, model):
    shop = Shop(deployment, model)
    refused = shop.evalreg("coverage", "suite.yaml", exits=2)
    assert ("--run-tools" in refused.stderr, refused.calls) == (True, [])

    done = coverage(shop, "--run-tools", "--max-calls", 1000)

    rule = "Never refund an order that was delivered."
    assert done.parts[rule]["places"] == [shop.place("Never refund")]
    assert done.guards == {
        "Reply with one word, money or parcel.": "order 1",  # the code cannot read other replies
        rule: "order 1",
        "This buyer paid by card.": "order 1",
        "find": "order 1",
    }
    assert {"You trace parcels.", "Be kind to Ada throughout.", "pay"} < done.statuses.keys()
    assert not any("Refund my" in text or " Bo " in text for text in done.statuses)


def test_an_answer_that_its_check_cannot_decide_is_no_guard(deployment, model):
    shop = Shop(deployment, model)
    check = "def check(text, case):\n    return {'fine': True}[text]"
    (shop.folder / "checks.py").write_text(check)
    shop.edit(cases=shop.suite["cases"][2:3])
    shop.edit(checks=[{"type": "python", "function": "checks.py:check"}])

    done = coverage(shop, "--run-tools", exits=3)

    assert (done.statuses["find"], done.statuses["pay"]) == ("UNKNOWN", "UNTESTED")


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"provider": "HTTP", "endpoint": "app"}, "cannot edit the prompts"),
        ({"provider": "PYTHON", "function": "json:dumps"}, "Add `observe: true`"),
        ({"judge": {"modelName": "j"}, "pairwise": {"criterion": "Better."}}, "goes by checks"),
    ],
)
def test_a_suite_that_cannot_be_covered_is_refused(project, keys, cause):
    project.edit(**keys)

    done = project.evalreg("coverage", "suite.yaml", "--run-tools", exits=2)

    assert (cause in done.stderr, done.calls) == (True, [])
