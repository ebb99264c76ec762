"""The system prompt that a suite means is the one that the model is sent."""

import pytest

from evaluation.casefiles import CaseFileError
from evaluation.suites.suite import load_suite
from tests.registry.cli.project import BAD, CASES, GOOD


def test_a_logged_system_turn_cannot_hide_a_worse_prompt(project, model):
    model.answer = lambda call: GOOD if "Be right." in str(call.body["messages"]) else BAD
    logged = CASES[0] | {"messages": [{"role": "system", "content": "Be right."}]}
    (project.folder / "system.txt").write_text("Be right.")
    project.edit(cases=[logged], systemPromptFile="system.txt")
    refused = project.run(exits=2)
    assert "systemFrom" in refused.stderr
    assert refused.calls == []

    project.edit(systemFrom="PROMPT")
    project.approved()
    (project.folder / "system.txt").write_text("Be wrong.")

    (call,) = project.run(exits=1).calls
    assert call.system == "Be wrong."


def suite(folder, own, shared="", **overrides):
    (folder / "shared").mkdir()
    (folder / "shared" / "system.txt").write_text("Shared.")
    (folder / "shared" / "base.yaml").write_text(f"modelName: m\n{shared}")
    (folder / "own.txt").write_text("Own.")
    (folder / "blank.txt").write_text("\n")
    keys = "name: s\nextends: shared/base.yaml\ncases: [{inputPayload: {q: 1}}]\n"
    (folder / "suite.yaml").write_text(keys + own)
    return load_suite(folder / "suite.yaml", overrides)


@pytest.mark.parametrize(
    ("own", "shared", "overrides", "sent"),
    [
        ("promptFile: own.txt", "systemPromptFile: system.txt", {}, "Shared."),
        ("systemPrompt: See own.txt", "systemPromptFile: system.txt", {}, "See own.txt"),
        ("systemPromptFile: own.txt", "systemPrompt: Text.", {}, "Own."),
        ("systemPrompt: Text.", "", {"systemPromptFile": "own.txt"}, "Own."),
        ("systemPromptFile: own.txt", "", {"systemPrompt": "Set."}, "Set."),
    ],
)
def test_a_file_and_a_text_replace_each_other(tmp_path, own, shared, overrides, sent):
    assert suite(tmp_path, own, shared, **overrides).experiment.prompt.system == sent


@pytest.mark.parametrize(
    ("own", "shared", "words"),
    [
        ("systemPrompt: own.txt", "", "`systemPromptFile: own.txt`"),
        ("promptText: ./own.txt", "", "`promptFile: ./own.txt`"),
        ("promptText: file://gone.txt", "", "`promptFile: gone.txt`"),
        ("", "systemPrompt: system.txt", "`systemPromptFile: system.txt`"),
        ("systemPrompt: a\nsystemPromptFile: own.txt", "", "not both"),
        ("systemPromptFile: blank.txt", "", "is blank"),
    ],
)
def test_a_prompt_that_is_not_the_text_meant_is_refused(tmp_path, own, shared, words):
    with pytest.raises(CaseFileError) as caught:
        suite(tmp_path, own, shared)

    assert words in caught.value.problems[0].message
