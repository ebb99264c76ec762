"""Injects 124 faults for each seed into running work.

    python -m benchmarks.drill

Prints a Markdown table, and exits 1 if a guarantee was broken.
"""

import argparse
import random
import sys
import time
from concurrent.futures import ProcessPoolExecutor

from benchmarks.drill.checks import Evidence, violations
from benchmarks.drill.faults import FAULTS, Fault, strike
from benchmarks.drill.rig import Rig, deployed
from benchmarks.drill.servers import missing_programs
from benchmarks.drill.table import Outcome, table
from benchmarks.drill.waiting import Missed
from tests.forking.launcher import Launcher
from tests.processes import Shortcuts, plain_environment

RESUME_SECONDS = 30


def drill(faults: list[Fault], seed: int, team: bool) -> list[Outcome]:
    plan = [(f, n) for f in faults for n in range(f.team if team else f.embedded)]
    if not plan:
        return []
    random.Random(seed).shuffle(plan)
    place = f"Seed {seed}, {'PostgreSQL' if team else 'SQLite'}"
    with Launcher(plain_environment()) as launcher, deployed(Shortcuts(launcher), team=team) as rig:
        return [judge(rig, fault, f"{place}: {fault.name} #{n + 1}") for fault, n in plan]


def judge(rig: Rig, fault: Fault, label: str) -> Outcome:
    seen: list[Evidence] = []
    resumed_in, logs = None, rig.log_sizes()
    try:
        seen, resumed_in = strike(rig, fault, label)
        problems = [problem for evidence in seen for problem in violations(evidence)]
    except (Missed, OSError) as error:
        problems = [str(error)]
    if resumed_in and resumed_in > RESUME_SECONDS:
        problems.append(f"Work resumed after {resumed_in:.0f} s.")
    log = f"\n{rig.logged_since(logs)}" if problems else ""
    print(f"{label}: {' '.join(problems) or 'ok'}{log}", file=sys.stderr)
    return Outcome(fault.name, rig.team, seen, resumed_in, problems)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.drill", description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="the first seed")
    parser.add_argument("--seeds", type=int, default=1, help="how many seeds to run")
    parser.add_argument("--at-once", type=int, default=10, help="deployments side by side")
    parser.add_argument("--only", default="", help="only the faults whose name holds this text")
    options = parser.parse_args()
    if min(options.seeds, options.at_once) < 1:
        parser.error("--seeds and --at-once must be at least 1.")
    if missing := missing_programs():
        parser.error(f"Put {', '.join(missing)} on the PATH.")
    if not (faults := [fault for fault in FAULTS if options.only in fault.name]):
        parser.error(f"No fault's name holds {options.only!r}.")

    started, seeds = time.monotonic(), range(options.seed, options.seed + options.seeds)
    with ProcessPoolExecutor(min(options.at_once, 2 * len(seeds))) as pool:
        drills = [pool.submit(drill, faults, s, team) for team in (True, False) for s in seeds]
    outcomes = [outcome for each in drills for outcome in each.result()]
    print(table([fault.name for fault in faults], outcomes))
    named = f"Seeds {seeds[0]} to {seeds[-1]}" if len(seeds) > 1 else f"Seed {seeds[0]}"
    print(f"\n{named}, {time.monotonic() - started:.0f} s.")
    return int(any(outcome.problems for outcome in outcomes))


if __name__ == "__main__":
    sys.exit(main())
