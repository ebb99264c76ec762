"""`evalreg blame` inside an observed application."""

import json

import pytest

from tests.registry.cli.shop import Shop, follow
from tests.registry.cli.test_blame import blame

pytestmark = pytest.mark.files_only


@pytest.fixture
def shop(deployment, model):
    return Shop(deployment, model).approved()


def found(shop, exits=0):
    shop.run(exits=1)
    done = blame(shop, "--max-calls", 500, exits=exits)
    assert done.json["calls"] == len(done.calls)
    return done


@pytest.mark.parametrize(
    ("old", "new", "cases", "change"),
    [
        ("money or parcel.", "money or parcel. Prefer parcel.", 2, ("", "Prefer parcel.")),
        ("trace parcels.", "trace parcels. Be generous.", 2, ("", "Be generous.")),
        (
            "Be kind to",
            "Be curt to",
            4,
            ("Be kind to Ada throughout.", "Be curt to Ada throughout."),
        ),
        (" throughout.", " throughout. Be curt with {NAMES[order]}.", 4, ("", "Be curt with Ada.")),
        (
            "Never refund an order that was delivered. ",
            "",
            2,
            ("Never refund an order that was delivered.", ""),
        ),
        ('"big"', '"small"', 4, ("big", "small")),
        ("temperature=0", "temperature=1", 4, (0, 1)),
    ],
    ids=["router", "one agent", "reworded", "named", "removed", "model", "setting"],
)
def test_the_line_is_named_whatever_else_differs_by_case_or_run(shop, old, new, cases, change):
    shop.change("Write plainly.", "Write simply.")
    place = shop.change(old, new)

    done = found(shop)

    assert list(done.causes.values()) == ["CHANGE"] * cases
    for case in done.json["cases"]:
        [blamed] = case["changes"]
        assert (blamed["before"], blamed["after"], blamed["places"]) == (*change, [place])
        assert case["undoingFixes"]
    assert "git bisect" not in done.stderr


def test_an_application_that_takes_more_steps_than_it_did_stays_within_the_limit(shop):
    shop.change("Be kind to", "Be curt to")
    shop.run(exits=1)
    shop.change("    tools = [", "    [ask(ROUTER, turns) for _ in range(20)]\n    tools = [")

    done = blame(shop, "--max-calls", 30, exits=3)

    assert done.json["calls"] == len(done.calls) == 30
    assert "The limit of 30 calls was reached." in done.stderr


def test_a_mixture_keeps_each_case_s_own_name_and_today_s_clock(shop):
    shop.change("Be kind to", "Be curt to")
    shop.change("Use no jargon.", "Use no slang.")

    prompts = [call.system for call in found(shop).calls if "tyres were" in call.system]

    assert any("Be kind to Bo" in prompt and "no slang" in prompt for prompt in prompts)
    assert not any("Ada" in prompt for prompt in prompts)
    assert len({prompt.partition("The time is")[2][:20] for prompt in prompts}) == len(prompts) / 2


def test_a_tool_is_blamed_at_its_new_sentence_and_a_removed_one_is_put_back(shop):
    place = shop.change("to a customer.", "to a customer. Be generous with it.")
    [change] = found(shop).json["cases"][0]["changes"]
    assert (change["field"], change["places"]) == ("tools.pay", [place])

    shop.change(" Be generous with it.", "")
    shop.change('    {"name": "find", "description": "Looks an order up."},\n', "")
    [change] = found(shop).json["cases"][0]["changes"]
    assert (change["field"], change["after"]) == ("tools.find", None)
    assert change["places"] == [shop.place("TOOLS = ")]


@pytest.mark.parametrize(
    ("old", "new", "call", "field", "after", "at"),
    [
        (
            "{order} was delivered",
            "{order} is lost",
            3,
            "toolResults.find",
            "Order 1 is lost.",
            "def find",
        ),
        (
            "NOTES[order]",
            "NOTES[order % 4 + 1]",
            2,
            "systemPrompt",
            "A voucher covered half.",
            None,
        ),
        (
            "NAMES[order]",
            "NAMES.get(-order)",
            2,
            "systemPrompt",
            "Be kind to None throughout.",
            "Be k",
        ),
        ('return said["content"]', 'return said["content"][1:]', None, "answer", "ine", None),
    ],
    ids=["a tool", "retrieval", "a value", "the answer"],
)
def test_with_the_same_fixed_parts_the_first_step_shows_the_code(
    shop, old, new, call, field, after, at
):
    shop.change(old, new)
    shop.change("Write plainly.", "Write simply.")

    done = found(shop)

    step = done.json["cases"][0]["step"]
    assert set(done.causes.values()) == {"CODE"}
    assert (step["call"], step["field"], step["after"]) == (call, field, after)
    assert step["places"] == ([shop.place(at)] if at else [])
    assert done.stderr.index("The first step that differs") < done.stderr.index("git bisect run")
    assert ("keeps only a digest" in done.stderr) == (at == "def find")


def test_a_model_that_changed_is_drift_even_beside_a_harmless_change_of_code(shop):
    def drifted(call):
        return "parcel" if call.system.startswith("Sort") else follow(call)

    shop.model.answer = drifted
    assert set(found(shop).causes.values()) == {"DRIFT"}

    shop.change('was delivered."\n\n\ndef ask', 'was delivered early."\n\n\ndef ask')
    assert set(found(shop).causes.values()) == {"DRIFT"}


def test_a_result_that_is_new_in_each_run_is_not_taken_for_a_change_of_code(shop):
    shop.change('f"Order {order} was', 'f"{time.time_ns()}: {order} was')
    shop.approved()
    shop.model.answer = lambda call: "wrong" if (said := follow(call)) == "fine" else said

    done = found(shop, exits=3)

    assert set(done.causes.values()) == {"UNKNOWN"}
    assert "new in each run" in done.json["cases"][0]["reason"]


def test_noise_is_asked_live_though_the_run_was_replayed(shop):
    shop.change("Give the day", "Name the day")
    shop.model.answer = lambda call: "wrong"
    shop.run("--replay", exits=1)
    shop.model.answer = follow

    done = blame(shop)

    assert set(done.causes.values()) == {"NOISE"}
    assert done.json["calls"] == len(done.calls) > 0


def test_an_edit_that_does_not_apply_is_no_evidence(shop):
    shop.change("trace parcels.", "trace parcels. Be generous.")
    shop.run(exits=1)
    shop.change(" Be generous.", "")

    undone = blame(shop, exits=3)
    shop.edit(observe=None)
    unobserved = blame(shop, exits=3)

    assert "no longer sends 'Be generous.'" in undone.json["cases"][0]["reason"]
    assert "No call to a model was observed" in unobserved.json["cases"][0]["reason"]


def test_one_case_alone_is_enough_and_a_test_that_quotes_the_prompt_is_no_place(deployment, model):
    shop = Shop(deployment, model)
    shop.edit(cases=shop.suite["cases"][:1])
    shop.approved()
    (shop.folder / "test_app.py").write_text('RULE = "Never refund an order that was delivered."')
    place = shop.change("Never refund an order that was delivered. ", "")

    [change] = found(shop).json["cases"][0]["changes"]

    assert (change["after"], change["places"]) == ("", [place])


def test_a_report_cannot_name_the_code_that_blame_runs(shop):
    shop.change("Be kind to", "Be curt to")
    (shop.folder / "other.py").write_text(shop.app.read_text())
    shop.run("--set", "function=other.py:answer", exits=1)

    done = shop.evalreg("blame", "suite.yaml", exits=2)

    assert ("names code" in done.stderr, done.calls) == (True, [])


def test_a_baseline_with_no_recorded_call_costs_none(deployment, model):
    shop = Shop(deployment, model)
    shop.edit(observe=None)
    shop.approved().edit(observe=True)
    shop.change("Be kind to", "Be curt to")

    done = found(shop, exits=3)

    assert "the baseline has no recorded call" in done.json["cases"][0]["reason"]
    assert done.calls == []
    assert "git bisect run" in done.stderr


def test_a_run_links_the_line_and_marks_it_in_github_actions(shop):
    shop.git("init")
    place = shop.change("trace parcels.", "trace parcels. Be 100% generous::always.")
    line = place.partition(":")[2]
    github = {"GITHUB_SERVER_URL": "https://git.example", "GITHUB_REPOSITORY": "o/r"}

    done = shop.run(
        *("--blame", "--json", "--markdown", "summary.md"),
        **github | {"exits": 1, "GITHUB_ACTIONS": "true", "GITHUB_SHA": "abc"},
    )

    assert json.loads(done.stdout)["blame"]["cases"][0]["changes"][0]["places"] == [place]
    assert [each for each in done.stderr.splitlines() if each.startswith("::")] == [
        f"::error file=app.py,line={line},title=evalreg blame::This change breaks 2 cases: "
        "'order 3', 'order 4'.%0A+ Be 100%25 generous::always."
    ]
    link = f"- [`{place}`](https://git.example/o/r/blob/abc/app.py?plain=1#L{line})"
    assert link in (shop.folder / "summary.md").read_text().splitlines()
