"""Matching a file of answers produced elsewhere to a suite's cases."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from evaluation.casefiles import CaseFileError, Problem
from evaluation.casefiles.problems import quote
from evaluation.cases.case import name_key
from evaluation.common.errors import suggest
from evaluation.reports.answers import read_answers
from evaluation.reports.recorded import RecordedRuns
from evaluation.suites.suite import Suite

MOST_NAMES_SEARCHED = 20_000  # each suggestion searches every name


def load_outputs(path: Path, suite: Suite) -> RecordedRuns:
    """A case's answers fill its repeats in the file's order."""
    names = {name_key(entry.case.name): entry.case.name for entry in suite.listed}
    running = {case.name for case in suite.pending.cases}
    outputs, counts, problems = RecordedRuns(), Counter[str](), list[Problem]()
    with path.open("rb") as stream:
        for line, run in read_answers(stream, filename=str(path)):
            name = names.get(name_key(run.case_name.strip()))
            if name is None:
                affordable = (len(problems) + 1) * len(running) <= MOST_NAMES_SEARCHED
                hint = affordable and suggest(run.case_name, running)
                fault = (
                    f"The suite has no case {quote(run.case_name)}.{hint or ' Remove the line.'}"
                )
                problems.append(Problem(line, "caseName", fault))
            elif counts[name] == suite.experiment.repeats:
                fault = f"{quote(name)} has more answers than `repeats`. Remove one, or raise it."
                problems.append(Problem(line, "caseName", fault))
            elif name in running:
                # Scripts write "" or half an answer beside an error, which must not be scored.
                answer = replace(run.answer, raw_output=None) if run.answer.error else run.answer
                outputs.add(replace(run, case_name=name, repeat=counts[name], answer=answer))
                counts[name] += 1
    if problems:
        raise CaseFileError(str(path), problems, "line")
    return outputs
