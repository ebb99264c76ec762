"""`evalreg blame`, on a scripted model."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from evaluation.blame.blaming import Blame, BlamedCase
from evaluation.blame.edits import Edit
from evaluation.blame.search import Cause
from evaluation.comparison.ruling import Ruling
from evaluation.rendering.blame import render_blame
from evaluation.rendering.findings import Findings
from evaluation.rendering.markdown import render_markdown
from evaluation.reports.format import dump_report, load_report
from tests.model_server import ModelServer, Status, Tools
from tests.registry.cli.project import BAD, CASES, GOOD

pytestmark = pytest.mark.files_only


def blame(project, *options, exits=0):
    done = project.evalreg("blame", "suite.yaml", "--json", *options, exits=exits)
    done.json = json.loads(done.stdout)
    done.causes = {case["name"]: case["cause"] for case in done.json["cases"]}
    done.changes = {
        case["name"]: [(c["field"], c["before"], c["after"]) for c in case["changes"]]
        for case in done.json["cases"]
    }
    return done


def test_one_sentence_among_16_hunks_is_named_in_at_most_40_calls(project):
    def prompt(rule):
        return "\n\n".join(f"Section {n}\n{rule(n)}\nEnd of {n}" for n in range(16))

    project.edit(promptText=prompt(lambda n: f"Rule {n} holds."))
    project.approved()
    project.edit(
        promptText=prompt(lambda n: f"Rule {n} stands.{' Be careless.' * (n == 11)} Mind {n}.")
    )
    project.run(exits=1)
    report = project.report
    (project.folder / "reports" / "orders-eu-29990101T000000Z.json").write_text("another suite's")

    done = blame(project)

    assert done.changes == {"late": [("promptText", "", "Be careless.")]}
    assert done.json["calls"] == len(done.calls) <= 40
    [place] = done.json["cases"][0]["changes"][0]["places"]
    lines = (project.folder / "suite.yaml").read_text().splitlines()
    assert "Be careless" in lines[int(place.removeprefix("suite.yaml:")) - 1]
    assert all('"late"' in call.prompt for call in done.calls)
    assert done.stderr.startswith("Expecting about 33 calls")
    assert "    + Be careless.\n  Undoing only this fixes it." in done.stderr

    short = blame(project, "--max-calls", 13, exits=3)
    assert (short.causes, len(short.calls)) == ({"late": "UNKNOWN"}, 13)
    assert f"--report {report} --max-calls 200" in short.stderr


def test_the_suite_s_own_files_give_the_places(project):
    def answer(call):
        sent, is_hot = json.dumps(call.body), call.body["options"].get("temperature") == 1
        faults = {"early": "Rush" in sent, "late": "careless" in sent, "lost": is_hot}
        return BAD if any(faults[name] for name in faults if name in call.prompt) else GOOD

    def write(system, description):
        (project.folder / "system.md").write_text(system)
        (project.folder / "tools.yaml").write_text(f"- name: a\n- name: b\n  {description}")

    write("Greet.", "description: Finds.")
    project.edit(systemPromptFile="system.md", tools="tools.yaml", temperature=0)
    project.model.answer = answer
    project.approved()
    write("Greet.\n\nBe careless.", "description: Finds. Rush it.")
    project.edit(temperature=1)
    project.run(exits=1)

    done = blame(project)

    line = (project.folder / "suite.yaml").read_text().splitlines().index("temperature: 1") + 1
    places = [case["changes"][0]["places"] for case in done.json["cases"]]
    assert places == [["tools.yaml:3"], ["system.md:3"], [f"suite.yaml:{line}"]]


def test_with_100_cases_the_proved_culprit_leads_and_another_is_still_found(project):
    def answer(call):
        fault = "Rush." if '"case 50"' in call.prompt else "Be careless."
        return BAD if fault in call.prompt else GOOD

    names = [f"case {n:02}" for n in range(100)]
    project.edit(cases=[CASES[0] | {"name": n, "inputPayload": {"id": n}} for n in names])
    project.model.answer = answer
    project.approved().edit(promptText="Be careful. Smile. Be careless. Rush.")
    project.run(exits=1)

    done, short = blame(project, exits=0), blame(project, "--max-calls", 60, exits=3)

    text = " ".join(done.stderr.split())
    assert "CULPRIT FOUND: proved for 4 of 100 cases and likely for 96 more" in text
    assert text.index("+ Be careless.") < text.index("+ Rush.")
    assert done.changes["case 50"] == [("promptText", "", "Rush.")]
    unasked = [case["name"] for case in short.json["cases"] if not case["asked"]]
    assert unasked == [n for n in names if not any(n in call.prompt for call in short.calls)]
    assert f"NOT ASKED: {len(unasked)} cases: '{unasked[0]}'" in short.stderr


def test_each_case_gets_its_own_cause_and_those_that_break_alike_share_the_search(project):
    names = ("a", "b", "drift", "flaky", "model", "noise", "outage")
    case = CASES[0] | {"requiredFacts": ["never said"]}  # so every case fails anyway
    project.edit(cases=[case | {"name": name, "inputPayload": {"id": name}} for name in names])
    project.approved()
    project.edit(systemPrompt="Hurry. Smile.", temperature=1, runConfig={"seed": 1, "topK": 3})
    project.edit(provider="OPENAI_COMPATIBLE", endpoint="gateway", modelName="n")
    project.model.answer = BAD
    project.run(exits=1)
    flips = iter([BAD, GOOD] * 100)

    def answer(call):
        name = next(name for name in names if f'"{name}"' in call.prompt)
        is_hot = call.body.get("options", call.body).get("temperature") == 1
        pair = BAD if is_hot and "Hurry." in (call.system or "") else GOOD
        model = BAD if call.body["model"] == "n" else GOOD
        fixed = {"a": pair, "b": pair, "drift": BAD, "model": model, "noise": GOOD}
        return next(flips) if name == "flaky" else fixed.get(name, Status(400, "no such luck"))

    project.model.answer = answer
    done = blame(project, "--max-calls", 300, exits=3)

    assert " ".join(done.causes.values()) == "CHANGE CHANGE DRIFT UNKNOWN CHANGE NOISE UNKNOWN"
    pair = [("temperature", None, 1), ("systemPrompt", "", "Hurry.")]
    assert done.changes["a"] == done.changes["b"] == pair
    assert ("modelName", "m", "n") in done.changes["model"]
    assert "no such luck" in done.json["cases"][-1]["reason"]
    first, second = (sum(f'"{name}"' in call.prompt for call in done.calls) for name in "ab")
    assert second < first / 2
    seeds = [seed for call in done.calls if (seed := call.body.get("seed"))]
    assert len(set(seeds)) == len(seeds) > 0


def test_with_nothing_changed_it_is_drift_or_noise_and_new_weights_are_named(project):
    project.model.models = {"m": "a" * 64}
    project.approved()
    project.model.models, project.model.answer = {"m": "b" * 64}, BAD
    project.run(exits=1)
    project.model.answer = lambda call: GOOD if '"early"' in call.prompt else BAD

    done = blame(project)

    assert done.causes == {"early": "NOISE", "late": "DRIFT", "lost": "DRIFT"}
    assert "weights under the model's name changed" in done.json["notes"][0]


def test_no_mixture_hides_the_input_when_a_placeholder_moves(project):
    project.edit(promptMode="TEMPLATE", promptText='Take "{{order}}".\nA.\nB.\nC.\nD {{zone}}.')
    project.approved()
    project.edit(promptText='A.\nB.\nBe careless.\nC.\nD {{zone}}.\nThe order is "{{order}}".')
    project.run(exits=1)

    done = blame(project)

    assert done.changes == {"late": [("promptText", "", "Be careless.")]}
    assert all('"late"' in call.prompt for call in done.calls)


def test_tools_the_judge_and_python_checks_work_as_in_a_run_and_all_calls_count(project):
    def answer(call):
        if call.body["model"] == "judge":
            return json.dumps({"reason": "So it is.", "verdict": "yes"})
        if call.body["messages"][-1]["role"] != "tool":
            return Tools([("find", {})])
        return "wrong" if "Avoid" in json.dumps(call.body["tools"]) else "right"

    (project.folder / "checks.py").write_text("def check(text, case):\n    return text == 'right'")
    checks = [
        {"type": "python", "function": "checks.py:check"},
        {"type": "judge", "criterion": "It is polite."},
    ]
    case = {"name": "late", "inputPayload": {"id": 1}, "toolResults": {"find": "here"}}
    project.edit(cases=[case], checks=checks, judge={"modelName": "judge"}, python=sys.executable)
    project.edit(tools=[{"name": "find"}, {"name": "old"}])
    project.model.answer = answer
    project.approved()
    project.edit(tools=[{"name": "new"}, {"name": "find", "description": "Avoid it."}])
    project.run(exits=1)

    done, short = blame(project), blame(project, "--max-calls", 20, exits=3)

    assert [change[0] for change in done.changes["late"]] == ["tools.find"]
    assert done.json["calls"] == len(done.calls)
    assert 0 < len(short.calls) <= 20


def test_what_cannot_be_asked_again_costs_no_call(project):
    def refused(exits, *options):
        done = project.evalreg("blame", "suite.yaml", *options, exits=exits)
        assert done.calls == []
        return " ".join((done.stdout + done.stderr).split())

    assert "has no run yet" in refused(2)
    project.approved()
    assert "NOTHING TO BLAME" in refused(0)
    project.edit(promptText="Be careless.")
    project.run(exits=1)
    regressed = project.report

    with ModelServer() as other:
        old = load_report(project.baseline)
        named = old.experiment.replace(provider="OPENAI", endpoint=other.url)
        (project.folder / "old.json").write_text(dump_report(replace(old, experiment=named)))
        assert "not an address" in refused(3, "--baseline", "old.json")
        assert other.calls == []

    project.model.answer = Status(400)
    project.run(exits=3)
    assert "The gate did not hold" in refused(3)
    project.edit(cases=[case | {"requiredFacts": ["new"]} for case in CASES])
    assert "no longer has this case" in refused(3, "--report", regressed)


def test_the_bisect_lines_find_the_commit_past_one_that_cannot_be_judged(project):
    def commit(message, code):
        (project.folder / "app.py").write_text(f"# {message}\ndef ask(case):\n    {code}\n")
        project.git("add", ".")
        project.git("commit", "-m", message)

    project.edit(provider="PYTHON", function="app.py:ask", promptText=None, modelName=None)
    project.edit(python=sys.executable)
    project.git("init")
    commit("first", f"return {GOOD}")
    project.approved()
    commit("approved", f"return {GOOD}")
    commit("crashes", "raise OSError")
    commit("crashes still", "raise OSError")
    commit("mended", f"return {GOOD}")
    commit("guilty", f"return {BAD}")
    project.run(exits=1)

    done = project.evalreg("blame", "suite.yaml", exits=3)

    assert "cannot look inside" in done.stdout
    lines = [line for line in done.stdout.splitlines() if line.startswith("  git bisect")]
    env = project.deployment.env
    env = env | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"}
    subprocess.run("\n".join(lines), shell=True, cwd=project.folder, env=env, check=True)
    assert "# skip:" in (log := project.git("bisect", "log"))
    assert log.splitlines()[-1].startswith("# first bad commit")
    assert log.endswith("] guilty\n")


def test_a_prompt_stays_text_in_the_summary(project):
    edit = Edit("promptText", "", "```\n::error @everyone \x1b[2J")
    blame = Blame([BlamedCase("a", Cause.CHANGE, changes=[edit])], 8)
    project.run()

    found = Findings(load_report(project.reports[-1]), Ruling(None, ""), blame=render_blame(blame))
    text = render_markdown(found).partition("### Blame\n\n````text\n")[2].partition("\n````\n")[0]

    assert "+ ```\\n::error @everyone \\x1b[2J" in text
