"""Real promptfoo beside `evalreg init --from`: the same requests, and the same pass or fail.

    python -m benchmarks.promptfoo_parity --peers .venv/peers [--record]

Prints a Markdown table, and exits 1 if they part ways. `--record` keeps what promptfoo did, for
the test that runs without Node.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.harness import EVALREG, require
from evaluation.suites.promptfoo.convert import convert
from evaluation.suites.suite import load_suite
from tests.model_server import Call, ModelServer

FOLDER = Path(__file__).with_name("promptfoo_configs")
CONFIGS = sorted(FOLDER.glob("*.yaml"))
RECORDING = FOLDER / "recorded.json"
DIFFERENCES = "differences"
"""The configuration whose every case must get the opposite result."""

_GRADER = "grader"
# How an answer is delivered or kept, and Ollama's refusal to shorten a prompt.
_TRANSPORT = ("stream", "store", "truncate", "shift", "text")


class Outcome(NamedTuple):
    cases: list[tuple[str | None, bool]]
    """Each one's name and whether it passed, by provider, prompt and test."""
    requests: list[str]


def answer(call: Call) -> str:
    """The stand-in repeats what is between << and >>. As a grader, it looks for [[a word]]."""
    model = call.body["model"]
    if model != _GRADER:
        said = re.findall(r"(?s)<<(.*)>>", call.prompt)[0]
        return said.upper() if model.startswith("loud") else said
    asked = json.dumps(call.body)
    word = re.findall(r"\[\[(\w+)\]\]", asked)[0]
    holds = word in asked.replace(f"[[{word}]]", "")
    if "Y or N" in asked or '\\"Y\\"' in asked:
        return "Y" if holds else "N"
    forms = {"verdict": holds, "pass": holds, "score": int(holds), "category": "DC"[holds]}
    return json.dumps(forms | {"reason": word})


def variables(model: ModelServer) -> dict[str, str]:
    return {
        "OPENAI_BASE_URL": f"{model.url}/v1",
        "OLLAMA_BASE_URL": model.url,
        "ANTHROPIC_BASE_URL": model.url,
        "OPENAI_API_KEY": "none",
        "ANTHROPIC_API_KEY": "none",
        "EVALREG_ENDPOINT_OPENAI_URL": model.url,
        "EVALREG_ENDPOINT_ENV_OPENAI_BASE_URL_URL": model.url,
    }


def after_conversion(
    config: Path, folder: Path, model: ModelServer, evalreg: Callable[..., Any]
) -> Outcome:
    """`evalreg` runs a command under `variables`, and returns the finished process."""
    done = evalreg("init", folder, "--from", config)
    require(done.returncode == 0, f"{config.name} was not converted:\n{done.stderr}")
    cases = []
    for path in (folder / name for name in convert(config).suites):
        ran, suite = evalreg("run", path, "--no-compare"), load_suite(path)
        require(ran.returncode in (0, 1), f"{path.name} did not run:\n{ran.stdout}{ran.stderr}")
        report = json.loads(next(folder.glob(f"reports/{suite.name}-2*Z.json")).read_text())
        passed = {each["name"]: each["status"] == "PASSED" for each in report["cases"]}
        require(ran.returncode != all(passed.values()), "The exit code is not the cases' result.")
        cases += [(case.name, passed[case.name]) for case in suite.cases()]
    return Outcome(list(cases), _requests(model))


def in_promptfoo(config: Path, folder: Path, model: ModelServer, peers: Path) -> Outcome:
    results = folder / "results.jsonl"
    done = _run(
        folder,
        model,
        peers / "node_modules/.bin/promptfoo",
        *("eval", "--config", config, "--output", results),
        *("--no-cache", "--no-table", "--no-progress-bar", "--no-share"),
        PROMPTFOO_DISABLE_TELEMETRY="1",
        PROMPTFOO_DISABLE_UPDATE="1",
        PROMPTFOO_DISABLE_REMOTE_GENERATION="1",
        # It would still report that telemetry is off. As a proxy, the stand-in refuses that.
        HTTP_PROXY=model.url,
        HTTPS_PROXY=model.url,
        NO_PROXY="127.0.0.1",
    )
    require(done.returncode in (0, 100), f"promptfoo broke:\n{done.stdout}{done.stderr}")
    rows = sorted(
        map(json.loads, results.read_text().splitlines()),
        key=lambda row: (row["promptIdx"], row["testIdx"]),
    )
    errors = [row.get("error") for row in rows if not row.get("gradingResult")]
    require(not errors, f"promptfoo could not grade {config.name}: {errors}")
    cases = [(row["testCase"].get("description"), row["success"]) for row in rows]
    return Outcome(cases, _requests(model))


def faults(name: str, theirs: Outcome, ours: Outcome) -> list[str]:
    if len(theirs.cases) != len(ours.cases):
        return [f"{len(theirs.cases)} tests became {len(ours.cases)} cases."]
    found = []
    for (description, passed), (case, passes) in zip(theirs.cases, ours.cases, strict=True):
        if (passed == passes) == (name == DIFFERENCES):
            found.append(f"{case}: passes is {passed} in promptfoo and {passes} here.")
        if not re.match(r"Row #", description or "") and not str(case).startswith(
            description or ""
        ):
            found.append(f"{description} became {case}.")
    if theirs.requests != ours.requests:
        found.append(f"The requests differ: {sorted({*theirs.requests} ^ {*ours.requests})}")
    return found


def _requests(model: ModelServer) -> list[str]:
    """Takes the calls so far, less the grader's, which each tool asks in its own words."""
    calls, model.calls = model.calls, []
    bodies = (
        {"path": call.path} | {k: _plain(v) for k, v in call.body.items() if k not in _TRANSPORT}
        for call in calls
        if call.body["model"] != _GRADER
    )
    return sorted(json.dumps(body, sort_keys=True, ensure_ascii=False) for body in bodies)


def _plain(value: Any) -> Any:
    """One spelling for what an API takes in two."""
    match value:
        case float() if value.is_integer():
            return int(value)
        case [{"type": "text", "text": text}] | [{"role": "user", "content": text}]:
            return _plain(text)
    return value


def _run(
    folder: Path, model: ModelServer, *command: object, **more: str
) -> subprocess.CompletedProcess[str]:
    """None of the user's keys, proxies or settings reach it."""
    home = {"HOME": str(folder), "EVALREG_HOME": str(folder / "home")}
    env = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8"} | home | variables(model) | more
    words = list(map(str, command))
    return subprocess.run(
        words, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )


def _both(config: Path, peers: Path) -> tuple[Outcome, Outcome]:
    with tempfile.TemporaryDirectory() as name, ModelServer() as model:
        folder, model.answer = Path(name), answer
        theirs = in_promptfoo(config, folder, model, peers)
        return theirs, after_conversion(
            config, folder / "evals", model, lambda *words: _run(folder, model, EVALREG, *words)
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peers", type=Path, required=True, help="where promptfoo is installed")
    parser.add_argument("--record", action="store_true", help=f"rewrite {RECORDING.name}")
    options = parser.parse_args()
    peers, recorded, found = options.peers.absolute(), {}, []

    print("| configuration | cases | pass in promptfoo | the same result |\n" + "|---" * 4 + "|")
    for config in CONFIGS:
        theirs, ours = _both(config, peers)
        same = sum(a[1] == b[1] for a, b in zip(theirs.cases, ours.cases, strict=False))
        passed = sum(passed for _, passed in theirs.cases)
        print(f"| {config.stem} | {len(theirs.cases)} | {passed} | {same} |", flush=True)
        found += [f"{config.stem}: {fault}" for fault in faults(config.stem, theirs, ours)]
        recorded[config.stem] = theirs._asdict()
    if options.record:
        package = json.loads((peers / "node_modules/promptfoo/package.json").read_text())
        text = json.dumps({"promptfoo": package["version"], "configs": recorded}, indent=1)
        RECORDING.write_text(re.sub(r"\[\n +(.*,)\n +(true|false)\n +\]", r"[\1 \2]", text) + "\n")
    print("", *found, sep="\n")
    return int(bool(found))


if __name__ == "__main__":
    sys.exit(main())
