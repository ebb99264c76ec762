import io

import pytest
from django.core.management import call_command

from tests.model_server import Status


@pytest.mark.parametrize("provider", ["OPENAI", "ANTHROPIC"])
@pytest.mark.parametrize("echo", [str, lambda text: Status(401, text)], ids=["answer", "error"])
def test_a_key_that_is_echoed_reaches_no_reply_row_or_log(
    flow, model, settings, caplog, provider, echo
):
    key = settings.EVALREG_ENVIRONMENT.get(f"{provider}_API_KEY")
    model.answer = echo(f"Your key is {key}")
    run, batch = flow.execute(flow.run(provider=provider)), flow.batch(provider=provider)
    assert key in str(model.calls[0].headers)

    rows = io.StringIO()
    call_command("dumpdata", "registry", stdout=rows)
    report = flow.get(f"/evaluation-batches/{batch['id']}/report")
    assert "[redacted]" in rows.getvalue()
    assert key not in str([run, batch, flow.runs(batch), report, rows.getvalue(), caplog.text])


def test_a_request_cannot_choose_where_a_call_goes(flow, model):
    flow.execute(flow.run(runConfig={"baseUrl": f"{model.url}/app", "url": f"{model.url}/app"}))
    assert [call.path for call in model.calls] == ["/api/chat"]
    run = flow.execute(flow.run(provider="HTTP", endpoint="unheard-of"))
    assert "EVALREG_ENDPOINT_UNHEARD_OF_URL" in run["failureReasons"][0]


def test_a_key_among_the_settings_reaches_no_reply_or_row(flow):
    config = {"apiKey": "do-not-store", "more": [{"headers": {"Authorization": "do-not-store"}}]}
    judge = {"modelName": "judge", "runConfig": config}
    batch = flow.batch(runConfig=config, judge=judge)
    rescored = flow.create(f"/evaluation-batches/{batch['id']}/rescore", {"judge": judge})
    run = flow.run(runConfig=config, judge=judge)

    rows = io.StringIO()
    call_command("dumpdata", "registry", stdout=rows)
    assert batch["judge"]["runConfig"]["apiKey"] == "[redacted]"
    assert "do-not-store" not in str([batch, rescored, run, rows.getvalue()])
