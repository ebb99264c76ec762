"""The log names the batch and the run that a line is about."""

import pytest

from tests.model_server import Status
from tests.registry.api.support import GOOD


@pytest.mark.parametrize("broken", ["test-model", "judge"])
def test_an_error_from_the_model_or_the_judge_is_logged_with_its_ids(api, model, caplog, broken):
    model.answer = lambda call: Status(400, "too odd") if call.body["model"] == broken else GOOD
    flow = api.flow()
    flow.case("a", checks=[{"type": "judge", "criterion": "It is polite."}])
    flow.settings["judge"] = {"provider": "OLLAMA", "modelName": "judge"}

    batch, alone = flow.batch(), flow.execute(flow.run())

    (run,) = flow.runs(batch)
    assert [line.partition(" errored: ")[0] for line in caplog.messages if "too odd" in line] == [
        f"batch={batch['id']} run={run['id']}",
        f"batch=None run={alone['id']}",
    ]
    assert f"batch={batch['id']} started at 0 of 1" in caplog.messages
    assert f"batch={batch['id']} ended COMPLETED_WITH_FAILURES" in caplog.text
