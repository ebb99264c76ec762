"""`evalreg run` beside promptfoo and Inspect: whole processes, on the same cases and checks.

    make bench

Prints a Markdown table, and exits 1 if evalreg misses a target.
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
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.harness import EVALREG, PROMPT, Model, case, environment, passing, require

CASES = 1000
LEAST_LEAD, MOST_OVER_FLOOR = 3, 1.5


class Setting(NamedTuple):
    title: str
    delay: float
    concurrency: int

    @property
    def floor(self) -> float:
        return math.ceil(CASES / self.concurrency) * self.delay


INSTANT = Setting("instant model, one call at a time", 0, 1)
SLOW = Setting("200 ms model, 32 at a time", 0.2, 32)


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float


class Trial:
    """One tool's one run, in an empty folder that is also its home, as on a CI runner."""

    def __init__(self, folder: Path, model: Model, concurrency: int, peers: Path) -> None:
        self.folder, self.model, self.concurrency, self.peers = folder, model, concurrency, peers
        self.cases = [case(number) for number in range(CASES)]
        suite = {
            "name": "bench",
            "promptText": PROMPT,
            "promptMode": "TEMPLATE",
            "provider": "OPENAI_COMPATIBLE",
            "endpoint": "bench",
            "modelName": "scripted",
            "concurrency": concurrency,
            "cases": self.cases,
        }
        (folder / "suite.json").write_text(json.dumps(suite))

    def measure(self, *command: object, exits: int = 0, **variables: str) -> Cost:
        log = self.folder / "output.log"
        with log.open("w") as output:
            start = time.perf_counter()
            process = subprocess.Popen(
                list(map(str, command)),
                cwd=self.folder,
                env=environment(self.model, self.folder) | variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        require(process.returncode == exits, f"{command[0]} said:\n{log.read_text()[-2000:]}")
        peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return Cost(seconds, usage.ru_utime + usage.ru_stime, peak_bytes / 1e6)


Outcome = tuple[Cost, set[str]]
"""With the names of the cases that the tool passed."""


def evalreg(trial: Trial) -> Outcome:
    cost = trial.measure(EVALREG, "run", "suite.json")
    report = json.loads(next(trial.folder.glob("reports/*.json")).read_text())
    return cost, {each["name"] for each in report["cases"] if each["status"] == "PASSED"}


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
        *("--max-concurrency", trial.concurrency, "--output", "results.jsonl"),
        exits=100,  # some cases fail, as they should
        PROMPTFOO_DISABLE_TELEMETRY="1",
        PROMPTFOO_DISABLE_UPDATE="1",
        PROMPTFOO_DISABLE_REMOTE_GENERATION="1",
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
        *("--max-connections", trial.concurrency, "--display", "none"),
        BENCH_BASE_URL=trial.model.url,
        BENCH_API_KEY="none",
    )
    reader = [trial.peers / "inspect/bin/python", task]
    return cost, set(subprocess.check_output(reader, cwd=trial.folder, text=True).split())


TOOLS = {tool.__name__: tool for tool in (evalreg, promptfoo, inspect)}


def verified(tool: Callable[[Trial], Outcome], setting: Setting, peers: Path) -> Cost:
    with tempfile.TemporaryDirectory() as folder, Model(setting.delay) as model:
        cost, passed = tool(Trial(Path(folder), model, setting.concurrency, peers))
        model.require_calls(CASES)
    wrong = passed ^ passing(CASES)
    require(not wrong, f"{tool.__name__} scored {len(wrong)} cases wrongly.")
    return cost


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peers", type=Path, required=True, help="where the peers are installed")
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=list(TOOLS))
    parser.add_argument("--rounds", type=int, default=3, help="the median round counts")
    options = parser.parse_args()

    print("| setting | tool | seconds | range | CPU seconds | peak MB |\n" + "|---" * 6 + "|")
    seconds, peers = {}, options.peers.resolve()
    for setting in (INSTANT, SLOW):
        # The tools take turns, so that a change in the machine's speed falls on them all.
        rounds = [
            {name: verified(TOOLS[name], setting, peers) for name in options.tools}
            for _ in range(options.rounds)
        ]
        for name in options.tools:
            costs = sorted(each[name] for each in rounds)
            cost = statistics.median_high(costs)
            seconds[setting, name] = cost.seconds
            print(
                f"| {setting.title} | {name} | {cost.seconds:.1f} "
                f"| {costs[0].seconds:.1f} to {costs[-1].seconds:.1f} "
                f"| {cost.cpu_seconds:.1f} | {cost.peak_mb:.0f} |",
                flush=True,
            )
    if "evalreg" not in options.tools:
        return 0

    print()
    leads = {key: time / seconds[key[0], "evalreg"] for key, time in seconds.items()}
    leads = {key: lead for key, lead in leads.items() if key[1] != "evalreg"}
    for (setting, name), lead in leads.items():
        print(f"{setting.title}: {lead:.1f} times as fast as {name}")
    over = seconds[SLOW, "evalreg"] / SLOW.floor
    print(f"{SLOW.title}: {over:.2f} times the floor of {SLOW.floor:.1f} s")
    behind = any(lead < LEAST_LEAD for (setting, _), lead in leads.items() if setting == INSTANT)
    return int(behind or over > MOST_OVER_FLOOR)


if __name__ == "__main__":
    sys.exit(main())
