"""`evalreg calibrate`, with a judge that passes whatever has a word of its criterion."""

import json
import re

import pytest

from tests.model_server import Status

pytestmark = pytest.mark.files_only

SAID = {
    "a": "sorry, and here is a date",
    "b": "sorry, and here is a date too",
    "c": "sorry",
    "d": "no",
    "e": "here is a date",
    "f": "never",
}
GOOD = {"a": True, "b": True, "c": False, "d": False, "e": True, "f": False}
FIGURES = ("labelled", "agreement", "falsePasses", "falseFails")


def speak(call):
    if call.body["model"] == "m":
        return SAID.get(call.prompt, "hm")
    word = re.search(r"about the answer: It says (\w+)", call.prompt)[1]
    said = re.search(r"<answer-\w+>\n(.*)", call.prompt)[1]
    return json.dumps({"verdict": word in said, "reason": f"I looked for {word}."})


def says(*words):
    return [{"type": "judge", "criterion": f"It says {word}."} for word in words]


def suite_keys():
    return {
        "promptText": "{{q}}",
        "promptMode": "TEMPLATE",
        "outputFormat": "TEXT",
        "judge": {"modelName": "judge"},
        "checks": says("sorry"),
        "cases": [{"name": name, "inputPayload": {"q": name}} for name in SAID],
    }


@pytest.fixture
def judged(project, model):
    model.answer = speak
    project.edit(**suite_keys())
    label(project, *({"caseName": name, "passed": good} for name, good in GOOD.items()))
    return project


def label(project, *labels):
    (project.folder / "labels.jsonl").write_text("".join(f"{json.dumps(x)}\n" for x in labels))


def calibrate(project, *options, exits=0):
    line = ("calibrate", "suite.yaml", "--labels", "labels.jsonl", *options)
    done = project.evalreg(*line, exits=exits)
    assert all(call.body["model"] != "m" for call in done.calls)
    return done


def measure(project, *options, exits=0):
    done = calibrate(project, "--json", *options, exits=exits)
    return json.loads(done.stdout) | {"calls": len(done.calls)}


def part(found, names=FIGURES):
    return tuple(found[name] for name in names)


def test_a_criterion_is_reworded_against_the_same_labels(judged):
    judged.run()
    first = measure(judged)
    assert part(first) == (6, 4 / 6, 1, 1)
    assert part(first, ("kappa", "judgedRate", "correctedRate")) == (1 / 3, 0.5, 0.5)
    assert first["low"] < 0.5 < first["high"]
    assert part(first, ("calls", "previous")) == (0, None)
    wrong = [part(each, ("caseName", "rawOutput", "passed")) for each in first["disagreements"]]
    assert wrong == [("c", "sorry", False), ("e", "here is a date", True)]

    judged.edit(checks=says("date"))
    second = measure(judged)
    assert (part(second), second["calls"]) == ((6, 1, 0, 0), 6)
    assert part(second["previous"]) == part(first)
    again = calibrate(judged)
    assert again.calls == []
    assert re.search(r"false passes +0 +1\n", again.stdout)
    assert "count as drawn at random" in again.stdout
    assert f"evalreg rescore {judged.report} --suite suite.yaml" in again.stdout

    judged.edit(checks=says("date", "sorry"))
    third = measure(judged)
    assert (part(third), third["calls"]) == ((6, 5 / 6, 0, 1), 0)
    assert third["previous"]["criteria"] == ["It says date."]

    judged.edit(judge={"modelName": "larger"})
    fourth = measure(judged)
    assert (fourth["calls"], fourth["judge"], fourth["previous"]["judge"]) == (
        12,
        "larger",
        "judge",
    )
    assert len(judged.reports) == 1


def test_the_previous_wording_is_found_in_an_older_report(judged):
    judged.run()
    judged.edit(checks=says("date"))
    judged.evalreg("rescore", judged.report, "--suite", "suite.yaml")
    found = measure(judged)
    assert (part(found), part(found["previous"])) == ((6, 1, 0, 0), (6, 4 / 6, 1, 1))
    assert found["calls"] == 0


def test_answers_from_elsewhere_measure_the_judge_and_correct_no_rate(judged):
    own = {"caseName": "a", "passed": False, "rawOutput": "sorry for nothing"}
    label(judged, own)
    alone = measure(judged)
    assert part(alone, (*FIGURES, "judgedRate", "low", "calls")) == (1, 0, 1, 0, None, None, 1)

    judged.run()
    label(judged, own, {"caseName": "D ", "passed": False, "rawOutput": "no\r\n"})
    found = measure(judged)
    assert (part(found), found["calls"]) == ((2, 0.5, 1, 0), 0)
    assert [each["labelled"] for each in found["strata"]] == [0, 1]
    assert part(found, ("correctedRate", "low")) == (None, 0)
    assert "Left out of the rate: 1 label" in found["notes"][-1]
    assert "No random label is among the 3 answers that the judge passed" in " ".join(
        found["notes"]
    )


def test_what_other_checks_decide_is_neither_credited_nor_blamed_on_the_judge(judged):
    cases = judged.suite["cases"]
    judged.edit(cases=[cases[0] | {"forbiddenClaims": ["date"]}, *cases[1:]])
    judged.run()
    found = measure(judged)
    assert (part(found), found["leftOut"]) == ((5, 3 / 5, 1, 1), {"otherChecks": 1})
    assert part(found, ("judgedRate", "correctedRate")) == pytest.approx((2 / 6, 2 / 6))


def test_a_judge_that_errs_is_never_counted_and_is_asked_again(judged, model):
    judged.run()
    judged.edit(checks=says("date"))
    faults = {"\nno\n": Status(400), "\nnever\n": "Who knows?"}
    model.answer = lambda c: next((v for k, v in faults.items() if k in c.prompt), None) or speak(c)
    found = measure(judged, exits=3)
    assert (found["labelled"], found["leftOut"]) == (4, {"undecided": 2})

    model.answer = speak
    with (judged.folder / "reports" / "orders.judgements.jsonl").open("a") as stream:
        stream.write('{"type": "judgement", "jud')
    assert part(measure(judged), ("labelled", "calls")) == (6, 2)
    assert measure(judged)["calls"] == 0


def test_a_label_ends_with_its_input(judged):
    judged.run()
    judged.edit(cases=[{"name": "a", "inputPayload": {"q": "other"}}, *judged.suite["cases"][1:5]])
    found = measure(judged)
    assert part(found, ("labelled", "leftOut", "calls")) == (4, {"changed": 2}, 0)


def test_a_label_must_mean_one_answer_of_a_case_with_repeats(judged, model):
    replies = iter(["sorry", "no"])
    model.answer = lambda call: next(replies) if call.prompt == "a" else speak(call)
    judged.edit(repeats=2)
    judged.run()
    assert "line 1, key 'caseName': The run has 2 different" in calibrate(judged, exits=2).stderr

    label(
        judged,
        {"caseName": "a", "passed": True, "repeat": 1},
        *[{"caseName": "b", "passed": True}] * 2,
    )
    found = measure(judged)
    assert part(found) == (2, 0.5, 0, 1)
    assert [part(each, ("answers", "labelled")) for each in found["strata"]] == [(5, 1), (7, 1)]


def test_bad_input_is_refused_before_any_call(judged):
    assert "There is no run to take the answer from" in calibrate(judged, exits=2).stderr
    judged.edit(cases=[{"name": name, "inputPayload": {"q": "a"}} for name in ("late", "lost")])
    judged.run()
    judged.edit(checks=says("date"))
    label(
        judged,
        {"caseName": "late", "passed": True},
        {"caseName": "lsot", "passed": True},
        {"caseName": "late", "passed": False, "rawOutput": SAID["a"]},
    )
    refused = calibrate(judged, exits=2)
    text = " ".join(refused.stderr.split())
    assert "line 2, key 'caseName': There is no case 'lsot'. Did you mean 'lost'?" in text
    assert "line 3, key 'passed': Line 1 gives the same answer the other label." in text
    assert refused.calls == []

    judged.edit(judge=None)
    assert "Name a judge" in " ".join(calibrate(judged, exits=2).stderr.split())
    judged.edit(checks=[{"type": "contains", "value": "a"}])
    assert "nothing to calibrate" in calibrate(judged, exits=2).stderr


def test_a_judge_that_cannot_be_called_gives_its_cause_and_no_figure(judged):
    judged.run()
    judged.edit(judge={"provider": "OPENAI_COMPATIBLE", "endpoint": "absent", "modelName": "j"})
    found = measure(judged, exits=3)
    assert part(found, ("labelled", "agreement", "leftOut")) == (0, None, {"undecided": 6})
    assert "EVALREG_ENDPOINT_ABSENT_URL" in " ".join(found["notes"])
    assert found["previous"]["labelled"] == 6
