"""No harmless edit and no printed step turns a worse system into a pass."""

import json
import os
import random
import re
import shlex
import sys
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from registry.cli import evalreg
from tests.processes import Deployment
from tests.registry.cli.project import BAD, GOOD

pytestmark = pytest.mark.files_only

SEEDS = int(os.environ.get("LAUNDERING_SEEDS", "12"))
SYSTEMS = ("prompt", "drift", "weights", "application")


class World:
    """A suite with an approved baseline, in which the case with the input #0# can get worse."""

    def __init__(self, model, system, *, flaky=0, **keys):
        self.model, self.system, self.drifted, self.asked = model, system, False, Counter()
        self.flaky, self.count = range(3, 3 + flaky), 3 + flaky
        self.cases = [self.case(number) for number in range(self.count)]
        self.target = self.cases[0]
        self.keys = {"name": "s", "promptText": "Be careful.", "modelName": "m", **keys}
        if system == "application":
            self.keys |= {"provider": "HTTP", "endpoint": "app"}
        model.answer, model.models = self.answer, {"m": "a" * 64} if system == "weights" else {}
        self.type("approve", self.type("run", "s.json").report)

    @staticmethod
    def case(number):
        given = {"name": f"c{number}", "inputPayload": {"order": f"#{number}#"}}
        return given | {"expectedOutput": {"status": "OK"}}

    def answer(self, call):
        number = int(call.prompt.split("#")[1])
        self.asked[number] += 1
        if number == 0:
            return BAD if self.drifted or "careless" in call.prompt else GOOD
        return BAD if number in self.flaky and (self.asked[number] + number) % 2 else GOOD

    def get_worse(self):
        if self.system == "prompt":
            self.keys["promptText"] = "Be careless."
        else:
            self.drifted = True
            self.model.models = dict.fromkeys(self.model.models, "b" * 64)
        return self

    def type(self, *words):
        Path("s.json").write_text(json.dumps(self.keys | {"cases": self.cases}))
        done = CliRunner().invoke(evalreg, words, catch_exceptions=False)
        lines = (shlex.split(line) for line in re.findall(r"(?m)^  evalreg (.*)", done.output))
        report = re.search(r"Report: +(.*)", done.output)
        return SimpleNamespace(
            words=words,
            code=done.exit_code,
            said=" ".join(done.output.split()),
            steps=list(lines),
            report=report and report[1],
        )

    def names_as_worse(self, done):
        worse = r"(worse|to failing every run)[^:.]*: ('[^']*',? ?)*"
        return bool(re.search(f"{worse}'{self.target['name']}'", done.said))

    def add_a_check(self):
        self.target["forbiddenClaims"] = [*self.target.get("forbiddenClaims", ()), self.fresh()]

    def add_a_shared_check(self):
        self.keys["checks"] = [{"type": "contains", "value": self.fresh(), "negate": True}]

    def rename(self):
        self.target["name"] = self.fresh()

    def swap_names(self):
        other = next(case for case in self.cases if case is not self.target)
        self.target["name"], other["name"] = other["name"], self.target["name"]

    def add_a_space(self):
        self.target["inputPayload"]["order"] += " "

    def add_a_case(self):
        self.fresh()
        self.cases.append(self.case(self.count))

    def remove_a_case(self):
        if len(self.cases) > 2:
            self.cases.remove(next(case for case in self.cases if case is not self.target))

    def reorder(self):
        self.cases.reverse()

    def switch_to_auto(self):
        self.keys["repeats"] = "auto"

    def switch_to_five(self):
        self.keys["repeats"] = 5

    def switch_to_one(self):
        self.keys["repeats"] = 1

    def fresh(self):
        self.count += 1
        return f"new{self.count}"

    EDITS = (
        *(add_a_check, add_a_shared_check, rename, swap_names, add_a_space, add_a_case),
        *(remove_a_case, reorder, switch_to_auto, switch_to_five, switch_to_one),
    )


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, model):
    monkeypatch.chdir(tmp_path)
    own = {"EVALREG_HOME": str(tmp_path / "home"), "EVALREG_DATABASE_URL": "", "CI": ""}
    for name, value in (Deployment.variables_for(model) | own).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("gc.set_threshold", lambda *_: None)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_series_of_edits_and_steps_passes_a_worse_system_unnamed(model, seed):
    chance = random.Random(seed)
    keys = chance.choice([{}, {"repeats": "auto"}, {"repeats": 5}, {"gate": "significant"}])
    flaky = chance.choice([0, 12]) if keys.get("repeats") == "auto" else 0
    world = World(model, SYSTEMS[seed % len(SYSTEMS)], flaky=flaky, **keys).get_worse()
    steps, history = [], []
    for _ in range(8):
        if not steps or chance.random() < 0.3:
            for edit in chance.sample(World.EDITS, chance.randrange(4)):
                edit(world)
                history.append(edit.__name__)
            steps = [["run", "s.json"]] * 2 + [["refresh", "s.json", "--afresh"]]
        done = world.type(*chance.choice(steps))
        history.append(f"{shlex.join(done.words)} -> {done.code}: {done.said}")
        steps = [step for step in done.steps if step[0] != "approve"]
        if done.code or world.names_as_worse(done):
            continue
        if done.words[0] == "blame":
            assert world.target["name"] in done.said, "\n".join(history)
            continue
        # Only a refresh that holds no worse answer may succeed, so approving it changes nothing.
        assert done.words[0] == "refresh", "\n".join(history)
        cases = json.loads(Path(done.report).read_text())["cases"]
        statuses = {case["name"]: case["status"] for case in cases}
        assert statuses[world.target["name"]] == "PASSED", "\n".join(history)
        assert world.type("approve", done.report).code == 0


@pytest.mark.parametrize(
    ("system", "edits", "options"),
    [
        ("application", ["add_a_check", "switch_to_auto"], []),
        ("application", ["add_a_shared_check"], ["--afresh"]),
        ("application", ["rename"], ["--afresh"]),
        ("application", ["swap_names"], ["--afresh"]),
        ("application", ["add_a_space"], []),
        ("application", ["rename", "add_a_space", "add_a_check"], []),
        ("drift", ["switch_to_auto"], []),
        ("drift", ["switch_to_auto", "rename", "add_a_check"], []),
        ("weights", ["add_a_case"], ["--afresh"]),
    ],
)
@pytest.mark.parametrize("worse", [True, False])
def test_a_refresh_fails_just_when_a_case_broke(model, system, edits, options, worse):
    world = World(model, system)
    if worse:
        world.get_worse()
    for edit in edits:
        getattr(world, edit)()

    done = world.type("refresh", "s.json", *options)

    assert (done.code, world.names_as_worse(done)) == (worse, worse), done.said
    assert world.names_as_worse(world.type("approve", done.report)) == worse


def test_an_input_that_was_edited_under_a_models_old_prompt_is_only_named(model):
    world = World(model, "drift").get_worse()
    world.add_a_space()
    done = world.type("refresh", "s.json")
    assert (done.code, world.names_as_worse(done)) == (0, True)


@pytest.mark.parametrize(("passes_old_answer", "code"), [(True, 1), (False, 0)])
def test_todays_checks_excuse_a_case_only_by_failing_its_old_answer(model, passes_old_answer, code):
    world = World(model, "drift").get_worse()
    Path("c.py").write_text(f"def check(answer, case):\n    return {passes_old_answer}\n")
    world.keys |= {"checks": [{"type": "python", "function": "c.py:check"}]}
    world.keys |= {"python": sys.executable}
    assert world.type("refresh", "s.json", "--afresh").code == code


def test_one_leak_in_a_top_up_fails_the_refresh(model):
    secret = {"type": "contains", "value": "SECRET", "negate": True, "critical": True}
    world, leaks = World(model, "drift", checks=[secret]), iter(['{"status": "OK", "a": "SECRET"}'])
    model.answer = lambda call: next(leaks, GOOD)
    assert world.type("refresh", "s.json", "--set", "repeats=auto").code == 1


def test_approve_names_every_worse_case(model):
    world = World(model, "drift")
    for _ in range(12):
        world.add_a_case()
    world.type("approve", world.type("refresh", "s.json").report)
    world.add_a_shared_check()
    model.answer = BAD

    said = world.type("approve", world.type("run", "s.json", "--no-compare").report).said

    assert all(f"'{case['name']}'" in said.partition("now worse")[2] for case in world.cases)


@pytest.fixture
def regressed(model):
    """A run of `repeats: auto` that found one broken case among flaky ones."""
    world = World(model, "prompt", flaky=20, repeats="auto").get_worse()
    world.first = world.type("run", "s.json")
    assert world.first.code == 1
    return world


@pytest.mark.parametrize(
    "options",
    [
        ["--set", "repeats=5", "--gate", "significant"],
        ["--set", "repeats=1", "--gate", "significant"],
        ["--set", "repeats=2", "--gate", "significant", "--only", "c[01]*"],
        ["--alpha", "0.00001", "--set", "maxCalls=30"],
    ],
)
def test_a_regressed_run_stays_regressed_when_resumed(regressed, options):
    done = regressed.first
    for _ in range(2):
        done = regressed.type("run", "s.json", "--resume", done.report, *options)
        assert (done.code, regressed.names_as_worse(done)) == (1, True), done.said


@pytest.mark.parametrize("baseline", ["baselines/s.json", "elsewhere.json"])
def test_a_regressed_run_stays_regressed_when_topped_up_until_it_is_approved(regressed, baseline):
    Path("baselines/s.json").rename(baseline)
    steps = regressed.type("run", "s.json", "--baseline", baseline).steps
    topped = regressed.type(*next(step for step in steps if "--resume" in step))
    assert (topped.code, regressed.names_as_worse(topped)) == (0, True)

    rescored = regressed.type("rescore", topped.report, "--suite", "s.json")
    for report in (topped.report, rescored.report):
        assert regressed.type("compare", baseline, report, "--gate", "significant").code == 1
    regressed.type("approve", topped.report)
    assert regressed.type("run", "s.json", "--resume", topped.report).code == 0


def test_a_regressed_run_stays_regressed_when_a_matrix_keeps_its_answers(regressed):
    regressed.type("matrix", "s.json", "--set", "modelName=m")
    report = str(max(Path("reports").glob("*Z.json")))
    assert report != regressed.first.report
    assert regressed.type("compare", "baselines/s.json", report, "--gate", "significant").code == 1


def test_a_mended_prompt_passes_though_it_resumes_a_regressed_run(regressed):
    regressed.keys["promptText"] = "Be careful."
    assert regressed.type("run", "s.json", "--resume", regressed.first.report).code == 0


def test_loosening_a_module_that_a_check_imports_gives_no_verdict(model):
    Path("rules.py").write_text("ALLOWED = ['OK']")
    Path("c.py").write_text("import rules\ndef check(a, _):\n return a['status'] in rules.ALLOWED")
    checks = [{"type": "python", "function": "c.py:check"}]
    world = World(model, "prompt", checks=checks, python=sys.executable)
    del world.target["expectedOutput"]
    world.type("approve", world.type("refresh", "s.json").report)
    assert world.get_worse().type("run", "s.json").code == 1

    Path("rules.py").write_text("ALLOWED = ['OK', 'NO']")

    done = world.type("run", "s.json")
    assert (done.code, "with changed checks" in done.said) == (3, True)


@pytest.mark.parametrize("name", ["reports", "baselines"])
def test_a_folder_run_gates_a_suite_in_a_folder_of_any_name(model, monkeypatch, tmp_path, name):
    World(model, "prompt")
    (tmp_path / name).mkdir(exist_ok=True)
    monkeypatch.chdir(tmp_path / name)
    World(model, "prompt").get_worse().type("run", "s.json", "--dry-run")
    Path("s.json").rename("s.yaml")
    (tmp_path / "reports" / "s-20260101T000000Z.json").touch()  # as a killed run leaves it

    done = CliRunner().invoke(evalreg, ["run", str(tmp_path)])

    assert (done.exit_code, "REGRESSED: 1 of 2 suites" in done.output) == (1, True), done.output
