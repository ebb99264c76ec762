"""An observed application's calls through a baseline's life, and `--replay` on them."""

import json
import subprocess

import pytest

from evaluation.reports.answers import answers_path
from tests.registry.cli.shop import Shop, follow
from tests.registry.cli.test_replay import YES, said

pytestmark = pytest.mark.files_only
TRUE = {"type": "judge", "criterion": "It fits the results.", "show": "transcript"}
CLOCK = "{time.time_ns()}"


@pytest.fixture
def shop(deployment, model):
    project = Shop(deployment, model)
    project.change(CLOCK, "noon")
    model.answer = lambda call: YES if call.body["model"] == "judge" else follow(call)
    project.edit(checks=[*project.suite["checks"], TRUE], judge={"modelName": "judge"})
    return project


def committed(project):
    return {file.name: file.read_text() for file in project.baseline.parent.glob("*.jsonl")}


def add_case(shop, name):
    shop.edit(
        cases=[*shop.suite["cases"], {"name": name, "inputPayload": {"order": 3, "text": name}}]
    )


def test_a_baseline_holds_no_reason_of_a_judge_that_saw_the_results(shop, model):
    def judge(call):
        reason = "Ada's parcel came." if "was delivered" in call.prompt else "It is short."
        return json.dumps({"verdict": "no" if "saddle" in call.prompt else "yes", "reason": reason})

    model.answer = lambda call: judge(call) if call.body["model"] == "judge" else follow(call)
    shop.edit(checks=[*shop.suite["checks"], {"type": "judge", "criterion": "It is brief."}])
    shop.approved()
    before = committed(shop)

    assert "parcel came" in answers_path(shop.folder / shop.report).read_text()
    assert "parcel came" not in str(before) + shop.baseline.read_text()
    assert "It is short." in str(before)
    assert not shop.run("--replay").calls
    shop.evalreg("approve", shop.report)
    assert committed(shop) == before


def test_a_baseline_holds_no_result_and_still_replays_with_its_judge(shop, model):
    shop.run()
    done = shop.evalreg("approve", shop.report)
    before = committed(shop)
    assert "baselines/orders.calls.jsonl" in done.stdout
    assert "Order 1 was" not in str(before)
    assert committed(shop.approved()) == before
    model.close()

    done = shop.run("--replay")
    assert "Replayed 12 of 12 model calls" in said(done)
    assert "Replayed 4 judgements" in said(done)
    shop.evalreg("approve", shop.report)
    assert committed(shop) == before

    shop.change('was delivered."\n\n', 'was lost."\n\n')
    assert "the result of the tool find differs" in said(shop.run("--replay", exits=3))


def test_a_suite_may_commit_its_tools_results(shop):
    shop.edit(commitToolResults=True)
    assert ["Order 1 was" in text for text in committed(shop.approved()).values()] == [True, True]
    assert not shop.run("--replay").calls
    shop.evalreg("approve", shop.report, "--no-answers")
    assert not committed(shop)


def test_kept_answers_keep_their_calls(shop):
    add_case(shop.approved(), "new")

    assert len(shop.evalreg("refresh", "suite.yaml").calls) == 4
    assert not shop.run("--resume", shop.report, "--no-compare").calls
    assert not shop.evalreg("rescore", shop.report, "--suite", "suite.yaml").calls
    shop.evalreg("approve", shop.report)
    assert not shop.run("--replay").calls


def test_a_new_question_about_withheld_results_needs_a_new_answer(shop):
    shop.approved().edit(checks=[TRUE | {"criterion": "It is true."}])

    done = shop.evalreg("rescore", shop.baseline, "--suite", "suite.yaml", exits=3)
    assert (done.calls, "which the baseline withholds" in said(done)) == ([], True)

    asked = shop.evalreg("refresh", "suite.yaml").calls
    assert ["was delivered" in c.prompt for c in asked if c.body["model"] == "judge"] == [True] * 4


def test_both_sides_of_a_merge_keep_their_calls(shop):
    shop.approved().git("init", "-b", "main")
    shop.git("add", "baselines")
    shop.git("commit", "-m", "base")
    first = shop.suite["cases"]
    for name in ("theirs", "ours"):
        shop.git("checkout", "-b", name, "main")
        shop.edit(cases=first)
        add_case(shop, name)
        shop.approved().git("commit", "-am", name)
    with pytest.raises(subprocess.CalledProcessError):
        shop.git("merge", "theirs")
    add_case(shop, "theirs")

    assert not shop.evalreg("refresh", "suite.yaml").calls
    shop.evalreg("approve", shop.report)

    assert "<<<<" not in str(committed(shop))
    assert "Replayed 18 of 18" in said(shop.run("--replay"))


def test_a_clock_is_named_and_is_no_change_of_the_prompt(shop):
    shop.change("noon", CLOCK)

    done = shop.approved().run("--replay")

    assert "Replayed 4 of 12" in said(done)
    assert "4 runs went live because the system's text differs" in said(done)
    assert "The time is 1" in said(done)
    assert "changed" not in done.stdout


def test_the_comparison_says_how_the_application_changed(shop):
    shop.approved().change("Never refund an order that was delivered. ", "")
    shop.change("Looks an order up", "Finds an order")

    run, approval = shop.run(exits=1), shop.evalreg("approve", shop.report)

    for done in (run, approval):
        assert 'prompt lost "Never refund an order that was delivered."' in said(done)
        assert "tool find edited" in said(done)


def test_a_key_in_the_application_s_own_file_is_not_replaced_by_a_made_up_one(shop):
    shop.change('    return said["content"]', '    return os.environ["OPENAI_API_KEY"] or "fine"')
    shop.evalreg("run", "suite.yaml", OPENAI_API_KEY="")
    shop.evalreg("approve", shop.report)
    assert "replay-no-key" in shop.run("--replay", exits=1, OPENAI_API_KEY="").stdout

    (shop.folder / ".env").write_text("OPENAI_API_KEY=mine\n")
    assert not shop.run("--replay", OPENAI_API_KEY="").calls
