"""Ties RULESET_VERSION to behaviour, since baselines trust equal versions to score alike.

After raising the version, `python -m tests.evaluation.test_golden` records the new behaviour.
The wording of reasons is left out: improving it must not invalidate anyone's baseline.
"""

import json

from evaluation.checks.judge import judge_digest, judged_checks_digest
from evaluation.experiments.prompt import Prompt
from evaluation.scoring.score import RULESET_VERSION
from tests.evaluation.builders import HERE, make_case, questions_for, read_lines, score_output

GOLDEN = HERE / "golden.jsonl"
ADVICE = "Scoring changed. Raise RULESET_VERSION, then run: python -m tests.evaluation.test_golden"


def header():
    prompt = Prompt("Say {what}.\n").render({"z": "café", "a": [1.0, {"b": None}]}).prompt
    return {"rulesetVersion": RULESET_VERSION, "prompt": prompt}


def result(line):
    scored = score_output(make_case(**line["case"]), line["rawOutput"], **line.get("flags", {}))
    return {
        "passed": scored.passed,
        "score": str(scored.score),
        "criticalFailure": scored.critical_failure,
        "checks": [check.passed for check in scored.check_results],
    }


def test_the_frame_is_the_one_recorded_for_this_version():
    assert header() == read_lines(GOLDEN)[0], ADVICE


def test_results_are_the_ones_recorded_for_this_version():
    lines = read_lines(GOLDEN)[1:]
    assert lines
    assert [line for line in lines if result(line) != line["result"]] == [], ADVICE


def test_the_text_frame_is_the_json_frame_without_its_last_line():
    text, full = (Prompt("Say.", output_format=f).render({"a": 1}).prompt for f in ("TEXT", "JSON"))
    assert text == full.rpartition("\n")[0], ADVICE
    assert "JSON" not in text


def test_the_digests_that_baselines_and_stored_judgements_hold_do_not_move():
    checks = [
        line["case"]["checks"][0] for line in read_lines(GOLDEN)[1:] if "checks" in line["case"]
    ]
    one_of_each = list({check["type"]: check for check in reversed(checks)}.values())
    case = make_case(checks=[*one_of_each, {"type": "judge", "criterion": "Is kind.", "weight": 2}])
    assert case.checks_digest == "8f6659d2d5f0ee89"
    assert judged_checks_digest("checks", judge_digest({"modelName": "a"})) == "eba54c787c049725"
    assert [question.key for question in questions_for(case, '{"a": "é"}')] == ["b38ba3100e5da1ee"]


def record():
    recorded, *lines = read_lines(GOLDEN)
    if recorded["rulesetVersion"] == RULESET_VERSION:
        raise SystemExit(f"Version {RULESET_VERSION} is already recorded. Raise it first.")
    lines = [header(), *(line | {"result": result(line)} for line in lines)]
    GOLDEN.write_text("".join(json.dumps(line) + "\n" for line in lines))


if __name__ == "__main__":
    record()
