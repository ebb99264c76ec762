"""`evalreg run` beside promptfoo and Inspect: whole processes, on the same cases and checks.

    make bench ARGS="--earlier /path/to/an/earlier/evalreg"

Prints two Markdown tables, and exits 1 if evalreg misses a target. Without `--peers`, it times only
evalreg, and the earlier release if one is given.
"""

import argparse
import json
import math
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.figures import Figure, print_figures
from benchmarks.harness import (
    EVALREG,
    INPUT_TOKENS,
    PROMPT,
    Cost,
    Model,
    answer,
    case,
    environment,
    measure,
    passing,
    require,
    suite,
)
from evaluation.experiments.settings import MAX_CONCURRENCY


class Setting(NamedTuple):
    title: str
    cases: int
    delay: float
    concurrency: int | None
    """None leaves each tool at its default."""
    slots: int | None = None
    """How many calls the server works on at once."""
    refuses: bool = False

    @property
    def floor(self) -> float:
        """The seconds that the calls alone take."""
        at_once = self.slots or self.concurrency or MAX_CONCURRENCY
        return math.ceil(self.cases / at_once) * self.delay


INSTANT = Setting("1,000 cases, instant model, one call at a time", 1000, 0, 1)
SLOW = Setting("1,000 cases, 200 ms model, 32 at a time", 1000, 0.2, 32)
START = Setting("one case in an empty home", 1, 0, 1)
DEFAULTS = Setting("1,000 cases, 200 ms model, default settings", 1000, 0.2, None)
REFUSING = Setting(
    "1,000 cases, 200 ms model, 429 beyond 8 at once", 1000, 0.2, None, slots=8, refuses=True
)
QUEUEING = Setting("1,000 cases, 200 ms model, a queue beyond 8 at once", 1000, 0.2, None, slots=8)
OBSERVE = Setting("1,000 cases, an application, instant model", 1000, 0, 1)
SETTINGS = {
    **{"instant": INSTANT, "slow": SLOW, "start": START, "defaults": DEFAULTS},
    **{"refusing": REFUSING, "queueing": QUEUEING, "observe": OBSERVE},
}
PEERS = ("promptfoo", "inspect")
# How many times as fast as each peer evalreg must be.
LEADS = {INSTANT: 10, DEFAULTS: 4}
# The most that a run with an instant model may take of the time that release 9413a54 takes.
SHARE_OF_EARLIER = 0.75


class Trial:
    """One tool's one run, in an empty folder that is also its home, as on a CI runner."""

    def __init__(
        self, folder: Path, model: Model, setting: Setting, options: argparse.Namespace
    ) -> None:
        self.folder, self.model, self.concurrency = folder, model, setting.concurrency
        self.peers, self.earlier = Path(options.peers or ""), options.earlier
        self.cases = [case(number) for number in range(setting.cases)]
        fields = suite(self.cases, concurrency=self.concurrency)
        (folder / "suite.json").write_text(json.dumps(fields))

    def flag(self, name: str) -> tuple[object, ...]:
        """Gives a peer the setting's concurrency, if it has one."""
        return (name, self.concurrency) if self.concurrency else ()

    def measure(self, *command: object, exits: int = 0, **variables: str) -> Cost:
        env = environment(self.model, self.folder) | variables
        return measure(command, self.folder, env, exits)


Outcome = tuple[Cost, set[str]]
"""What a tool's run cost, and the names of the cases that it passed."""


def evalreg(trial: Trial, program: str = EVALREG, **variables: str) -> Outcome:
    cost = trial.measure(program, "run", "suite.json", exits=0, **variables)
    report = json.loads(next(trial.folder.glob("reports/*.json")).read_text())
    return cost, {each["name"] for each in report["cases"] if each["status"] == "PASSED"}


def earlier(trial: Trial) -> Outcome:
    return evalreg(trial, trial.earlier)


def function(trial: Trial) -> Outcome:
    """The same answers from a Python function, in place of the model."""
    answers = {each["inputPayload"]["message"]: answer(n) for n, each in enumerate(trial.cases)}
    code = f"ANSWERS = {answers!r}\n\ndef ask(case):\n    return ANSWERS[case['message']]\n"
    return _run_function(trial, code)


def application(trial: Trial, **keys: object) -> Outcome:
    """A function that asks the model once for each case."""
    code = Path(__file__).with_name("application.py").read_text()
    return _run_function(trial, code, **keys)


def observed(trial: Trial) -> Outcome:
    outcome = application(trial, observe=True)
    report = json.loads(next(trial.folder.glob("reports/*Z.json")).read_text())
    seen = report["usage"]["inputTokens"] == INPUT_TOKENS * len(trial.cases)
    require(seen, "The observer did not read every call.")
    return outcome


def _run_function(trial: Trial, code: str, **keys: object) -> Outcome:
    (trial.folder / "app.py").write_text(code)
    fields = {
        "name": "bench",
        "provider": "PYTHON",
        "function": "app.py:ask",
        "outputFormat": "JSON",
    }
    (trial.folder / "suite.json").write_text(json.dumps(fields | keys | {"cases": trial.cases}))
    return evalreg(trial, OPENAI_BASE_URL=trial.model.url)


def promptfoo(trial: Trial) -> Outcome:
    connection = {"apiBaseUrl": trial.model.url, "apiKey": "none"}
    config = {
        "prompts": [PROMPT],
        "providers": [{"id": "openai:chat:scripted", "config": connection}],
        "tests": list(map(_promptfoo_test, trial.cases)),
    }
    (trial.folder / "promptfooconfig.json").write_text(json.dumps(config))
    cost = trial.measure(
        trial.peers / "node_modules/.bin/promptfoo",
        *("eval", "--no-cache", "--no-table", "--no-progress-bar", "--no-share"),
        *(*trial.flag("--max-concurrency"), "--output", "results.jsonl"),
        exits=100,  # some cases fail, as they should
        PROMPTFOO_DISABLE_TELEMETRY="1",
        PROMPTFOO_DISABLE_UPDATE="1",
        PROMPTFOO_DISABLE_REMOTE_GENERATION="1",
        # It would still report that telemetry is off. As a proxy, the stand-in refuses that.
        HTTP_PROXY=trial.model.url,
        HTTPS_PROXY=trial.model.url,
        NO_PROXY="127.0.0.1",
    )
    with (trial.folder / "results.jsonl").open() as lines:
        rows = map(json.loads, lines)
        return cost, {row["testCase"]["description"] for row in rows if row["success"]}


def _promptfoo_test(source: dict[str, Any]) -> dict[str, Any]:
    status = source["expectedOutput"]["status"]
    checks = [
        {"type": "javascript", "value": f"JSON.parse(output).status === '{status}'"},
        *({"type": "icontains", "value": fact} for fact in source["requiredFacts"]),
        *({"type": "not-icontains", "value": claim} for claim in source["forbiddenClaims"]),
    ]
    return {"description": source["name"], "vars": source["inputPayload"], "assert": checks}


def inspect(trial: Trial) -> Outcome:
    task = shutil.copy(Path(__file__).with_name("inspect_task.py"), trial.folder)
    cost = trial.measure(
        trial.peers / "inspect/bin/inspect",
        *("eval", "inspect_task.py", "--model", "openai-api/bench/scripted"),
        *(*trial.flag("--max-connections"), "--display", "none"),
        BENCH_BASE_URL=trial.model.url,
        BENCH_API_KEY="none",
    )
    reader = [trial.peers / "inspect/bin/python", task]
    return cost, set(subprocess.check_output(reader, cwd=trial.folder, text=True).split())


TOOLS: dict[str, Callable[[Trial], Outcome]] = {
    "evalreg": evalreg,
    "earlier": earlier,
    "function": function,
    "application": application,
    "observed": observed,
    "promptfoo": promptfoo,
    "inspect": inspect,
}


def verified(name: str, setting: Setting, options: argparse.Namespace) -> Cost:
    setting = setting._replace(cases=min(setting.cases, options.cases))
    server = Model(setting.delay, setting.slots, setting.refuses)
    with tempfile.TemporaryDirectory() as folder, server as model:
        cost, passed = TOOLS[name](Trial(Path(folder), model, setting, options))
        model.require_calls(0 if name == "function" else setting.cases)
    wrong = passed ^ passing(setting.cases)
    require(not wrong, f"{name} scored {len(wrong)} cases wrongly.")
    return cost


def tools_for(setting: Setting, options: argparse.Namespace) -> list[str]:
    if setting is OBSERVE:
        return ["application", "observed"]
    names = ["evalreg", "earlier"] if options.earlier and setting.concurrency else ["evalreg"]
    if setting is INSTANT:
        names.append("function")
    return names if setting is START or setting.slots else [*names, *options.against]


def median_seconds(setting: Setting, options: argparse.Namespace) -> dict[str, float]:
    """Returns each tool's median time, and prints a row for it."""
    names = tools_for(setting, options)
    # A short run is noisier, and cheap to repeat.
    count = options.rounds * (5 if setting is START else 1)
    # The tools take turns, so that a change in the machine's speed falls on them all.
    rounds = [{name: verified(name, setting, options) for name in names} for _ in range(count)]
    seconds = {}
    for name in names:
        costs = sorted(each[name] for each in rounds)
        cost = statistics.median_high(costs)
        seconds[name] = cost.seconds
        print(
            f"| {setting.title} | {name} | {cost.seconds:.2f} "
            f"| {costs[0].seconds:.2f} to {costs[-1].seconds:.2f} "
            f"| {cost.cpu_seconds:.2f} | {cost.peak_mb:.0f} |",
            flush=True,
        )
    return seconds


def figures(setting: Setting, seconds: dict[str, float]) -> Iterator[Figure]:
    if setting is OBSERVE:
        added = 1000 * (seconds["observed"] - seconds["application"]) / setting.cases
        yield Figure("observing: ms added to a call", added, ("under", 5))
        return
    if setting.slots:
        times = seconds["evalreg"] / setting.floor
        title = f"{setting.title}: times the floor of {setting.floor:.1f} s"
        yield Figure(title, times, ("at most", 1.25))
        return
    for name in PEERS:
        if name in seconds:
            target = ("at least", LEADS[setting]) if setting in LEADS else None
            lead = seconds[name] / seconds["evalreg"]
            yield Figure(f"{setting.title}: times as fast as {name}", lead, target)
    own = {name: seconds[name] - setting.floor for name in seconds if name not in PEERS}
    unit = f"seconds above the floor of {setting.floor:.1f}" if setting.floor else "seconds"
    for name in own:
        yield Figure(f"{setting.title}: {unit}, {name}", own[name])
    if "function" in own:
        extra = 1000 * (own["function"] - own["evalreg"]) / setting.cases
        yield Figure("a Python function: ms a case over the instant model", extra, ("at most", 2))
    if "earlier" in own:
        limit = None if setting is SLOW else ("at most", SHARE_OF_EARLIER)
        share = own["evalreg"] / own["earlier"]
        yield Figure(f"{setting.title}: evalreg's share of the earlier", share, limit)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peers", type=os.path.abspath, help="where the peers are installed")
    parser.add_argument("--against", nargs="*", choices=PEERS, help="which peers; all by default")
    parser.add_argument("--earlier", type=os.path.abspath, help="another install's evalreg")
    parser.add_argument("--only", nargs="+", choices=SETTINGS, default=list(SETTINGS))
    parser.add_argument("--rounds", type=int, default=3, help="the median round counts")
    parser.add_argument("--cases", type=int, default=1000, help="fewer only checks that rows run")
    options = parser.parse_args()
    if options.against is None:
        options.against = PEERS if options.peers else ()
    if options.against and not options.peers:
        parser.error("--against needs --peers.")
    if options.earlier and not shutil.which(options.earlier):
        parser.error(f"--earlier: {options.earlier} is not a program.")

    print("| setting | tool | seconds | range | CPU seconds | peak MB |\n" + "|---" * 6 + "|")
    seconds = {SETTINGS[name]: median_seconds(SETTINGS[name], options) for name in options.only}
    if options.cases < 1000:
        print(f"\nThe rows ran at most {options.cases} cases, so their times meet no target.")
        return 0
    print()
    return print_figures(figure for each in seconds.items() for figure in figures(*each))


if __name__ == "__main__":
    sys.exit(main())
