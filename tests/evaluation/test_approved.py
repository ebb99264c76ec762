"""A baseline and its answers are replaced together, wherever the process is killed."""

import os
import shutil
from decimal import Decimal

import pytest

from evaluation.comparison.results import CaseResult, Results
from evaluation.experiments.experiment import Experiment
from evaluation.reports.answers import answers_path, find_answers
from evaluation.reports.approved import load_approved, replace_baseline
from evaluation.reports.recorded import RecordedRun, RecordedRuns
from evaluation.reports.report import Report
from evaluation.reports.report_files import ReportFile
from evaluation.scoring.answer import Answer


def written(folder, version, text):
    """Writes a report whose one answer names its version in its request's digest."""
    runs = RecordedRuns([RecordedRun("c", Answer(text), repeat=0, request_digest=version)])
    case = CaseResult("c", "i", "c", "PASSED", Decimal(100), 1, 1, 0, 0)
    results = Results("r", "1", "COMPLETED", [case])
    file = ReportFile(folder, "s")
    experiment = Experiment(version=version)
    file.write(Report("s", "1", experiment, results, answers_digest=runs.digest()), runs)
    return file.path


def pair(path):
    if not path.exists():
        return None
    report, answers = load_approved(path)
    return report.experiment.version, [run.request_digest for run in answers]


def states_during(monkeypatch, baseline, action):
    """Copies the folder before each change to it, which is what a kill there would leave."""
    states = []

    def watched(change):
        def changing(*arguments, **options):
            copy = baseline.parent.with_name(f"killed-{len(states)}")
            states.append(shutil.copytree(baseline.parent, copy) / baseline.name)
            return change(*arguments, **options)

        return changing

    with monkeypatch.context() as patch:
        for name in ("replace", "unlink", "fsync"):
            patch.setattr(os, name, watched(getattr(os, name)))
        action()
    return states


@pytest.mark.parametrize("had", ["nothing", "a report", "a pair", "the same pair"])
@pytest.mark.parametrize("with_answers", [True, False])
@pytest.mark.parametrize("new_text", ["yes", "no"])
def test_a_kill_leaves_the_old_pair_or_the_new(tmp_path, monkeypatch, had, with_answers, new_text):
    new = written(tmp_path, "new", new_text)
    old = new if had == "the same pair" else written(tmp_path, "old", "yes")
    baseline = tmp_path / "baselines" / "s.json"
    baseline.parent.mkdir()
    if had != "nothing":
        replace_baseline(baseline, old, answers_path(old) if "pair" in had else None)
    answers = answers_path(new) if with_answers else None
    before, after = pair(baseline), ("new", ["new"] if with_answers else [])

    states = states_during(monkeypatch, baseline, lambda: replace_baseline(baseline, new, answers))

    assert len(states) >= 3
    for killed in states:
        assert pair(killed) in (before, after)
        replace_baseline(killed, new, answers)
        assert pair(killed) == after
        assert find_answers(killed) == (answers_path(killed) if with_answers else None)
        assert not list(killed.parent.glob("*.aside"))
    assert pair(baseline) == after
