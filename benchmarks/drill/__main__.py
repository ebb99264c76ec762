"""Injects 100 faults into running batches.

    python -m benchmarks.drill

Prints a Markdown table, and exits 1 if a guarantee was broken.
"""

import argparse
import random
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from benchmarks.drill.checks import COMPLETE, Evidence, violations
from benchmarks.drill.faults import FAULTS, Fault, strike
from benchmarks.drill.rig import deployed
from benchmarks.drill.servers import missing_programs
from benchmarks.drill.trial import Missed

RESUME_SECONDS = 30


class Outcome(NamedTuple):
    fault: Fault
    team: bool
    seen: Evidence | None
    resumed_in: float | None
    problems: list[str]


def drill(faults: list[Fault], seed: int, team: bool) -> list[Outcome]:
    plan = [(f, n) for f in faults for n in range(f.team if team else f.embedded)]
    random.Random(seed).shuffle(plan)
    outcomes = []
    with deployed(team=team) as rig:
        for fault, number in plan:
            label = f"{'PostgreSQL' if team else 'SQLite'}: {fault.name} #{number + 1}"
            seen, resumed_in, worker = None, None, rig.worker
            try:
                seen, resumed_in = strike(rig, fault, f"{seed} {label}")
                problems = list(violations(seen))
            except (Missed, OSError) as error:
                problems = [str(error)]
            if resumed_in and resumed_in > RESUME_SECONDS:
                problems.append(f"Work resumed after {resumed_in:.0f} s.")
            log = f"\n{worker.output()[-2000:]}" if problems else ""
            print(f"{label}: {' '.join(problems) or 'ok'}{log}", file=sys.stderr)
            outcomes.append(Outcome(fault, team, seen, resumed_in, problems))
    return outcomes


def row(name: str, outcomes: list[Outcome]) -> str:
    seen = [outcome.seen for outcome in outcomes if outcome.seen]
    endings = Counter(e.after.status.replace(COMPLETE, "completed").lower() for e in seen)
    waits = [outcome.resumed_in for outcome in outcomes if outcome.resumed_in]
    cells = [
        name,
        sum(outcome.team for outcome in outcomes),
        sum(not outcome.team for outcome in outcomes),
        ", ".join(f"{count} {ending}" for ending, count in endings.most_common()),
        sum(evidence.wasted for evidence in seen),
        f"{max(waits):.1f} s" if waits else "",
        sum(bool(outcome.problems) for outcome in outcomes),
    ]
    return f"| {' | '.join(map(str, cells))} |"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.drill", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="", help="only the faults whose name holds this text")
    options = parser.parse_args()
    if missing := missing_programs():
        parser.error(f"Put {', '.join(missing)} on the PATH.")
    if not (faults := [fault for fault in FAULTS if options.only in fault.name]):
        parser.error(f"No fault's name holds {options.only!r}.")

    started = time.monotonic()
    with ThreadPoolExecutor() as pool:
        team, embedded = pool.map(lambda team: drill(faults, options.seed, team), (True, False))
    outcomes = team + embedded
    print("| Fault | PostgreSQL | SQLite | Batches | Answers repeated | Slowest resume | Broken |")
    print("|---|--:|--:|---|--:|--:|--:|")
    for fault in faults:
        print(row(fault.name, [outcome for outcome in outcomes if outcome.fault == fault]))
    print(row("all", outcomes))
    print(f"\nSeed {options.seed}, {time.monotonic() - started:.0f} s.")
    return int(any(outcome.problems for outcome in outcomes))


if __name__ == "__main__":
    sys.exit(main())
