from tests.evaluation.logs.support import chat, lines

IMPORT = "/evaluation-cases/import"
LOG = lines(
    chat("Mail ann@example.com", "Sent", system="Be brief.", feedback="down"), chat("Hi", "Hello")
)
LINES = {"media_type": "application/x-ndjson"}


def test_a_log_adds_only_the_cases_that_are_new(flow):
    done = flow.post(f"{IMPORT}?log=true&sample=1", LOG, **LINES)
    assert (done["created"], done["systemPrompt"]) == (1, "Be brief.")
    assert "1 e-mail address" in done["logSummary"][-1]
    assert flow.get("/evaluation-cases")[0]["messages"][0]["content"] == "Mail [EMAIL_1]"

    done = flow.post(f"{IMPORT}?log=true&redact=false&dryRun=true", LOG, **LINES)
    assert (done["created"], done["updated"]) == (1, 0)
    assert "left as they are" in done["logSummary"][-1]


def test_what_is_no_log_or_is_not_called_one_is_refused(flow):
    assert "log=true" in str(flow.refused(400, "POST", f"{IMPORT}?sample=1", LOG, **LINES))
    assert "no usable line" in str(flow.refused(400, "POST", f"{IMPORT}?log=true", b"{}", **LINES))
