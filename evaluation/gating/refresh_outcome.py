"""What a refresh changed, in words, with the command to type next."""

from collections.abc import Iterator

from evaluation.common.phrases import listing
from evaluation.comparison.differences import version_differences
from evaluation.comparison.ruling import Action, NextStep, Policy, Refreshed
from evaluation.comparison.verdict import decide
from evaluation.gating.refresh_plan import Refresh
from evaluation.gating.shell import command
from evaluation.gating.steps import spelt
from evaluation.rendering.findings import Findings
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
    worse: list[str] = []
    if not refresh.plan.experiment.calls_model:
        worse = [*set(unchanged_and_worse(old, results)).intersection(refresh.unapproved)]
    occasion = Refreshed(kept, len(runs) - kept, notes, worse)
    ruling = decide(None, results, Policy(occasion, stop_reasons=report.failure_reasons))

    def line(step: NextStep) -> str:
        if step.action is Action.APPROVE:
            return command("approve", path)
        flags: list[object] = ["--afresh"] if options.afresh else []
        if options.outputs:
            flags += ["--outputs", options.outputs]
        elif step.arguments.get("resume"):
            flags += ["--resume", path]
        return options.again(refresh.today, *flags)

    steps = [spelt(step, line(step)) for step in ruling.steps]
    return Findings(report, ruling, refresh.sides[0], runs, {"report": path}, steps)


def refresh_text(found: Findings) -> str:
    blocks = [
        found.ruling.headline,
        "\n".join(wrap(note, "  ", "    ") for note in found.ruling.reasons),
        "\n".join(labelled(*row) for row in totals_rows(found.baseline, found.candidate)[:2]),
        *error_blocks(found),
        f"Report:   {found.paths['report']}",
        steps_text(found.steps),
    ]
    return "\n\n".join(blocks) + "\n"


def _notes(refresh: Refresh, report: Report) -> Iterator[str]:
    if len(refresh.sides) > 1:
        yield "It draws on both sides of the merge."
    if version_differences(refresh.sides[0].results, report.results).judge_differs:
        yield "The judge changed, so it judged the answers again."
    if not refresh.plan.experiment.calls_model:
        yield from listing("answered by today's application, and so not gated", refresh.unapproved)
    if differs_from_suite(report, refresh.today):
        yield "The suite's prompt or settings differ. After the approval, run it to gate them."
    if (earlier := len(refresh.kept) - refresh.approved) and not refresh.options.outputs:
        yield f"{earlier:,} of the kept answers are from earlier reports."
