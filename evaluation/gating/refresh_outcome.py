"""What a refresh changed, in words, with the command to type next."""

from collections.abc import Iterator
from dataclasses import replace

from evaluation.common.phrases import counted, listing
from evaluation.comparison.gate import Verdict
from evaluation.comparison.results import run_fault
from evaluation.gating.refresh_plan import Refresh
from evaluation.gating.shell import command
from evaluation.gating.steps import differences
from evaluation.rendering.findings import Findings, Step
from evaluation.rendering.text import error_blocks, steps_text, totals_rows
from evaluation.rendering.wrapping import labelled, wrap
from evaluation.reports.report import Report
from evaluation.suites.refreshing import approved_cases, case_changes, unchanged_and_worse
from evaluation.suites.reuse import differs_from_suite
from evaluation.suites.running import Finished


def refresh_findings(refresh: Refresh, finished: Finished) -> Findings:
    (report, runs, path), options = finished, refresh.options
    results, kept = report.results, len(refresh.kept)
    old = approved_cases([side.results for side in refresh.sides], refresh.base, results)
    notes = [*case_changes(old, results), *_notes(refresh, report)]
    counts = f"{counted(kept, 'answer')} kept, {len(runs) - kept:,} asked for"
    found = Findings(
        report,
        None,
        f"REFRESHED: {counted(len(results.cases), 'case')}; {counts}.",
        [*report.failure_reasons, *(notes or ["No case changed."])],
        baseline=refresh.sides[0],
        runs=runs,
        paths={"report": path},
        steps=[Step("To make this report the baseline:", command("approve", path))],
    )

    def again(*more: object) -> Step:
        outputs = ["--outputs", options.outputs] if options.outputs else more
        line = options.again(refresh.today, *["--afresh"] * options.afresh, *outputs)
        return Step("Fix the cause, then:", line)

    if fault := run_fault(results):
        headline, steps = f"NO VERDICT: the refreshed report {fault}.", [again("--resume", path)]
        return replace(found, verdict=Verdict.NO_VERDICT, headline=headline, steps=steps)
    worse = set(unchanged_and_worse(old, results)).intersection(refresh.unapproved)
    if worse and not refresh.plan.experiment.calls_model:
        intended = "Or, if that is intended or chance, make this report the baseline:"
        return replace(
            found,
            verdict=Verdict.REGRESSED,
            headline=f"REGRESSED: today's application does worse on {counted(len(worse), 'case')}.",
            reasons=[*listing("unchanged, asked again and worse", sorted(worse)), *found.reasons],
            steps=[again(), Step(intended, command("approve", path))],
        )
    return found


def refresh_text(found: Findings) -> str:
    blocks = [
        found.headline,
        "\n".join(wrap(note, "  ", "    ") for note in found.reasons),
        "\n".join(labelled(*row) for row in totals_rows(found.baseline, found.candidate)[:2]),
        *error_blocks(found),
        f"Report:   {found.paths['report']}",
        steps_text(found.steps),
    ]
    return "\n\n".join(blocks) + "\n"


def _notes(refresh: Refresh, report: Report) -> Iterator[str]:
    if len(refresh.sides) > 1:
        yield "It draws on both sides of the merge."
    if differences(refresh.sides[0], report).judge_differs:
        yield "The judge changed, so it judged the answers again."
    if not refresh.plan.experiment.calls_model:
        yield from listing("answered by today's application, and so not gated", refresh.unapproved)
    if differs_from_suite(report, refresh.today):
        yield "The suite's prompt or settings differ. After the approval, run it to gate them."
    if (earlier := len(refresh.kept) - refresh.approved) and not refresh.options.outputs:
        yield f"{earlier:,} of the kept answers are from earlier reports."
