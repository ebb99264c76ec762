"""Short ways to write the values that these tests need."""

import json
from decimal import Decimal
from pathlib import Path

from evaluation.cases.case import Case, rubric_version
from evaluation.comparison.results import CaseResult, Results, RunScore
from evaluation.experiments.prompt import Prompt
from evaluation.scoring.answer import Answer
from evaluation.scoring.score import judge_questions, score_answer

HERE = Path(__file__).parent

PASS = RunScore("PASSED", Decimal(100))
ERROR = RunScore("ERROR", Decimal(0))
WAITING = RunScore("PENDING", None)


def fail(score=0, **options):
    return RunScore("FAILED", Decimal(str(score)), **options)


def make_case(**fields):
    return Case.from_fields({"name": "a case", "inputPayload": {"q": "Where is it?"}, **fields})


def score_output(case, raw_output, *, output_format="JSON", judgements=None, provider="", **flags):
    answer = Answer(raw_output, **flags).given_by(provider, case.messages or ())
    return score_answer(case, answer, Prompt("", output_format=output_format), judgements)


def questions_for(case, raw_output, *, output_format="JSON", **flags):
    return judge_questions(
        case, Answer(raw_output, **flags), Prompt("", output_format=output_format)
    )


def folded(*runs, name="a", **options):
    defaults = {"input_digest": "input", "checks_digest": "checks", "repeats": len(runs)}
    return CaseResult.of(name=name, results=runs, **defaults | options)


def batch(*cases, status="COMPLETED", ruleset="1", repeats=1):
    version = rubric_version((case.name, case.input_digest, case.checks_digest) for case in cases)
    return Results(version, ruleset, status, cases, repeats)


def read_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]
