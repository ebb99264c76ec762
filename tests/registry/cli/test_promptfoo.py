"""`evalreg init --from`, against what real promptfoo did with the same configurations."""

import json
import shlex

import pytest

from benchmarks import promptfoo_parity as parity
from evaluation.suites.keys import SCHEMA_LINE, schema_bytes

pytestmark = pytest.mark.files_only

RECORDED = json.loads(parity.RECORDING.read_text())["configs"]
CONFIG = """
prompts: ["Say {{word}}"]
providers: [{id: "ollama:chat:m", config: {think: false}}]
tests:
  - description: greets
    vars: {word: hello}
    assert: [{type: contains, value: OK}, {type: javascript, value: output.length < 3}]
"""


@pytest.mark.parametrize("config", parity.CONFIGS, ids=lambda path: path.stem)
def test_it_sends_and_decides_what_promptfoo_did(config, deployment, model):
    model.answer = parity.answer
    deployment.env |= parity.variables(model)

    ours = parity.after_conversion(config, deployment.folder / "evals", model, deployment.run)

    assert parity.faults(config.stem, parity.Outcome(**RECORDED[config.stem]), ours) == []


def test_the_messages_lead_from_a_configuration_to_a_run(deployment):
    def follow(done, exits):
        output = done.stdout + done.stderr
        line = output.split("`")[1] if "`" in output else output.splitlines()[-1]
        done = deployment.run(*shlex.split(line)[1:])
        assert done.returncode == exits, done.stdout + done.stderr
        return done

    (deployment.folder / "my config.yaml").write_text(CONFIG)
    evals = deployment.folder / "evals"

    refused = follow(deployment.run("run", "my config.yaml"), exits=2)
    assert "'javascript'" in refused.stderr
    assert not evals.exists()

    written = follow(refused, exits=0)
    for text in (written.stdout, (evals / "promptfoo.conversion.txt").read_text()):
        assert "In: test 'greets'." in text.partition("Left out:")[2].partition("Differences")[0]
    assert "It leaves parts out" in (evals / "promptfoo.yaml").read_text()
    follow(written, exits=0)

    follow(follow(refused, exits=2), exits=0)
    assert (deployment.folder / "evals2" / "promptfoo.yaml").exists()


def test_every_new_suite_points_at_the_schema_beside_it(deployment):
    deployment.run("init")
    deployment.run("init", "--from", parity.FOLDER / "lists.yaml")

    suites = [deployment.folder / name for name in ("suite.yaml", "promptfoo.yaml")]
    assert all(path.read_text().startswith(SCHEMA_LINE) for path in suites)
    assert (deployment.folder / SCHEMA_LINE.split("=")[1].strip()).read_bytes() == schema_bytes()


def test_the_schema_can_be_renewed_alone(deployment):
    suite, schema = (deployment.folder / name for name in ("suite.yaml", "suite.schema.json"))
    suite.write_text("name: mine")
    schema.write_text("{}")

    done = deployment.run("init", "--schema-only")

    assert SCHEMA_LINE in done.stdout
    assert (suite.read_text(), schema.read_bytes()) == ("name: mine", schema_bytes())
    assert not (deployment.folder / "cases.csv").exists()


def test_a_suite_whose_provider_is_left_out_scores_given_answers(deployment):
    (deployment.folder / "c.yaml").write_text(CONFIG.replace("ollama:chat:m", "file://app.js"))

    written = deployment.run("init", "--from", "c.yaml", "--skip-unsupported")

    assert "--outputs" in written.stdout
    for answer, exits in (("OK", 0), ("ok", 1)):
        line = json.dumps({"caseName": "greets", "rawOutput": answer})
        (deployment.folder / "answers.jsonl").write_text(line)
        done = deployment.run("run", "promptfoo.yaml", "--no-compare", "--outputs", "answers.jsonl")
        assert done.returncode == exits, done.stdout + done.stderr
