"""Ties RULESET_VERSION to behaviour, since baselines trust equal versions to score alike.

After raising the version, `python -m tests.evaluation.test_golden` records the new behaviour.
The wording of reasons is left out: improving it must not invalidate anyone's baseline.
"""

import json

from evaluation.prompt import render_prompt
from evaluation.scoring import RULESET_VERSION, score_answer
from tests.evaluation.builders import HERE, make_case, read_lines

GOLDEN = HERE / "golden.jsonl"
ADVICE = "Scoring changed. Raise RULESET_VERSION, then run: python -m tests.evaluation.test_golden"


def header():
    prompt = render_prompt("Say {what}.\n", {"z": "café", "a": [1.0, {"b": None}]})
    return {"rulesetVersion": RULESET_VERSION, "prompt": prompt}


def result(line):
    scored = score_answer(make_case(**line["case"]), line["rawOutput"], **line.get("flags", {}))
    return {
        "passed": scored.passed,
        "score": str(scored.score),
        "criticalFailure": scored.critical_failure,
        "checks": [check["passed"] for check in scored.check_results],
    }


def test_the_frame_is_the_one_recorded_for_this_version():
    assert header() == read_lines(GOLDEN)[0], ADVICE


def test_results_are_the_ones_recorded_for_this_version():
    lines = read_lines(GOLDEN)[1:]
    assert lines
    assert [line for line in lines if result(line) != line["result"]] == [], ADVICE


def record():
    recorded, *lines = read_lines(GOLDEN)
    if recorded["rulesetVersion"] == RULESET_VERSION:
        raise SystemExit(f"Version {RULESET_VERSION} is already recorded. Raise it first.")
    lines = [header(), *(line | {"result": result(line)} for line in lines)]
    GOLDEN.write_text("".join(json.dumps(line) + "\n" for line in lines))


if __name__ == "__main__":
    record()
