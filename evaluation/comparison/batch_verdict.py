"""The one verdict of a stored batch, made of the rulings on all that it was held to."""

from collections.abc import Mapping, Sequence
from typing import Any

from evaluation.common.phrases import counted, listing
from evaluation.comparison.gate import Verdict
from evaluation.comparison.results import Results
from evaluation.comparison.ruling import Policy, Refreshed, Ruling
from evaluation.comparison.verdict import decide, severity

NOT_GATED = Ruling(None, "NOT COMPARED: it was held to no baseline and no threshold.")
LACKS_BASELINE = Ruling(
    Verdict.NO_VERDICT,
    "NO VERDICT: its baseline is a file that the registry has not seen. Run the suite again, or "
    "give the run's report to evalreg view or evalreg push.",
)


def worst_of(rulings: Sequence[Ruling]) -> Ruling:
    """A ruling that gated nothing counts only if none did, and then the last one explains."""
    return min([each for each in rulings if each.verdict] or rulings[-1:], key=severity)


def of_comparison(ruling: Ruling) -> Ruling:
    """Lets go of the two sides. As in the command, a partial run that holds gates nothing."""
    if ruling.compared.held_in_part:
        return Ruling(None, "PARTIAL: no case that it ran got worse.", ruling.reasons)
    return Ruling(ruling.verdict, ruling.headline, ruling.reasons)


def of_thresholds(results: Results, stop_reasons: Sequence[str]) -> Ruling:
    """The ruling on a batch that has thresholds, and is compared with nothing."""
    ruling = decide(None, results, Policy(stop_reasons=stop_reasons))
    if ruling.verdict is None and ruling.thresholds and not results.partial_of:
        met = "HOLDS: it met its thresholds, and was compared with no baseline."
        return Ruling(Verdict.HOLDS, met, ruling.reasons)
    return ruling


def of_broken_cases(results: Results, names: Sequence[str]) -> Ruling:
    ruling = decide(None, results, Policy(Refreshed(kept=0, asked=0, worse=names)))
    return Ruling(ruling.verdict, ruling.headline, ruling.reasons[:1])


def of_doubtful_cases(names: Sequence[str]) -> Ruling:
    doubt = f"{counted(len(names), 'case')} did worse when asked again, which may be chance."
    advice = "Approve this batch only if the model or the application is as it was."
    return Ruling(
        Verdict.NO_VERDICT, f"NO VERDICT: {doubt}", [*listing("did worse", names), advice]
    )


def of_command(said: Mapping[str, Any]) -> Ruling:
    """The ruling that a run's command gave, from the fields that its journal ends with."""
    return Ruling(said["verdict"] and Verdict(said["verdict"]), said["headline"], said["reasons"])


def not_worked_out(reason: str) -> Ruling:
    return Ruling(Verdict.NO_VERDICT, "NO VERDICT: it could not be worked out.", [reason])
