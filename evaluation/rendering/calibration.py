"""A calibration as text and as JSON, and the sentences that the admin shares with both."""

from collections.abc import Iterator, Sequence
from typing import Any

from evaluation.calibration.figures import Calibration, Figures
from evaluation.calibration.rate import Rates, Stratum
from evaluation.common.phrases import counted, listing, percent
from evaluation.common.specs import camel
from evaluation.common.text import clip
from evaluation.rendering.wrapping import labelled, text_table, wrap

MOST_LISTED, MOST_CRITERIA = 20, 3
STRATA = {
    Stratum.PASSED: "the judge passed",
    Stratum.FAILED: "the judge failed",
    Stratum.UNDECIDED: "the judge could not decide",
    Stratum.OTHER_CHECKS: "other checks failed",
}


def calibration_json(found: Calibration, more_notes: Sequence[str] = ()) -> dict[str, Any]:
    rates = found.rates
    return {
        **_figures_json(found.today),
        "judgedRate": rates and rates.judged,
        "correctedRate": rates and rates.corrected,
        "low": rates and rates.low,
        "high": rates and rates.high,
        "strata": [tally._asdict() for tally in (rates.tallies if rates else ())],
        "previous": _figures_json(found.earlier[0]) if found.earlier else None,
        "leftOut": {camel(why.name.lower()): len(cases) for why, cases in found.left_out.items()},
        "notes": [*label_notes(found), *rate_notes(found), *more_notes],
        "disagreements": [
            {
                "caseName": each.case_name,
                "rawOutput": each.raw_output,
                "passed": each.passed,
                "judgePassed": not each.passed,
                "reason": each.reason,
            }
            for each in found.disagreements
        ],
    }


def _figures_json(figures: Figures) -> dict[str, Any]:
    return {camel(name): value for name, value in figures._asdict().items()}


def headline(today: Figures) -> str:
    if not today.labelled:
        return "Today's judge has decided no labelled answer."
    agreed = today.labelled - today.false_passes - today.false_fails
    return f"The judge agrees with {agreed:,} of {counted(today.labelled, 'label')}."


def figure_cells(figures: Figures) -> dict[str, str]:
    return {
        "labelled": f"{figures.labelled:,}",
        "agreement": "-" if figures.agreement is None else percent(figures.agreement),
        "false passes": f"{figures.false_passes:,}",
        "false fails": f"{figures.false_fails:,}",
        "kappa": "-" if figures.kappa is None else f"{figures.kappa:.2f}",
    }


def own_criteria(figures: Figures, other: Figures | None) -> list[str]:
    """The first few criteria that the other wording lacks, and how many more there are."""
    shared = set(other.criteria if other else ())
    own = [f'"{clip(each, 300)}"' for each in figures.criteria if each not in shared]
    more = [f"and {len(own) - MOST_CRITERIA:,} more"] if own[MOST_CRITERIA:] else []
    return own[:MOST_CRITERIA] + more


def rate_cells(rates: Rates) -> dict[str, str]:
    return {
        "judged": percent(rates.judged),
        "corrected": "unknown" if rates.corrected is None else percent(rates.corrected),
        "interval": f"{percent(rates.low)} to {percent(rates.high)}",
    }


def label_notes(found: Calibration) -> Iterator[str]:
    for why, cases in found.left_out.items():
        yield f"Left out of the agreement: {listing(why.value, list(dict.fromkeys(cases)))[0]}"
    if found.judge_error:
        yield found.judge_error
    if count := found.placed.repeated:
        yield f"Skipped {counted(count, 'label')} that only repeated another."
    if count := found.placed.blank:
        yield f"Skipped {counted(count, 'label')} with nothing under `passed`."


def rate_notes(found: Calibration) -> Iterator[str]:
    if not found.rates:
        return
    for stratum, answers, count, _ in found.rates.tallies:
        if not count and stratum is not Stratum.OTHER_CHECKS:
            yield (
                f"No random label is among the {counted(answers, 'answer')} that "
                f"{STRATA[stratum]}, so the interval allows for anything there."
            )
    if found.assumes_random:
        yield (
            "The file's labels count as drawn at random from the judge's passes and from its "
            "failures. If you chose their answers in any other way, the corrected rate is biased."
        )
    placed = found.placed.answers.values()
    if count := sum(None in each.marks and not each.stratum for each in placed):
        yield (
            f"Left out of the rate: {counted(count, 'label')} of no judged answer in this run. If "
            "the file was drawn from another run, the rest cover only the answers that stayed the "
            "same, so draw new ones."
        )


def render_calibration(found: Calibration, run: str, more_notes: Sequence[str]) -> str:
    """`run` names the report whose rate is corrected."""
    blocks = [headline(found.today), *_agreement(found), *_notes(list(label_notes(found)))]
    for each in found.disagreements[:MOST_LISTED]:
        kind = "false fail" if each.passed else "false pass"
        lines = [wrap(f"{each.case_name}: {kind}", "* ", "  ")]
        lines.append(labelled("answer", f'"{clip(each.raw_output, 300)}"'))
        blocks.append(
            "\n".join([*lines, *([labelled("judge", each.reason)] if each.reason else [])])
        )
    if more := found.disagreements[MOST_LISTED:]:
        blocks.append(f"... and {len(more):,} more, which --json lists.")
    if rates := found.rates:
        cells = rate_cells(rates)
        rows = [
            ("judged", f"{cells['judged']} of {counted(rates.answers, 'answer')}"),
            ("corrected", f"{cells['corrected']}, with a 95% interval of {cells['interval']}"),
        ]
        blocks += [f"The pass rate of {run}:", "\n".join(labelled(*row) for row in rows)]
    return "\n\n".join([*blocks, *_notes([*rate_notes(found), *more_notes])])


def _agreement(found: Calibration) -> Iterator[str]:
    today, previous = found.today, next(iter(found.earlier), None)
    columns = [figure_cells(each) for each in (today, previous) if each]
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    yield text_table([["", "today", "previous"], *rows] if previous else rows)
    if previous:
        lines = []
        for name, one, other in (("today", today, previous), ("previous", previous, today)):
            parts = own_criteria(one, other) + ([one.judge] if one.judge != other.judge else [])
            lines += [labelled("" if at else name, part) for at, part in enumerate(parts)]
        yield from ["\n".join(lines)] if lines else ()


def _notes(notes: Sequence[str]) -> list[str]:
    return ["\n".join(wrap(note, "  ", "    ") for note in notes)] if notes else []
