"""The secrets that a release stored are scrubbed, and its batches still compare."""

import gzip
from pathlib import Path

import pytest

from tests.registry.api.support import Api
from tests.releases import model as script
from tests.releases.database import restore
from tests.releases.test_registry import finish

SECRET = "do-not-store-this"
CONFIG = {"seed": 7, "apiKey": SECRET, "proxies": [{"headers": {"Authorization": SECRET}}]}
JUDGE = {"modelName": "judge", "runConfig": CONFIG}


@pytest.mark.files_only
def test_the_database_loses_its_secrets_and_keeps_its_digests(deployment, model):
    model.models, model.answer = script.MODELS, script.usual
    sql = gzip.decompress(Path(__file__).with_name("secrets-9413a54.sql.gz").read_bytes())
    for table in (b"evaluationbatch", b"evaluationrun", b"snapshot"):
        rows = [row for row in sql.splitlines() if b'INTO "registry_%s"' % table in row]
        assert SECRET.encode() in b"".join(rows)
    deployment.start_afresh(empty=True, sqlite=True)
    restore(deployment, sql.decode())

    api = Api(url=deployment.serve().url, base="/api/workflows/1")

    def verdict(batch):
        return api.get(f"/baselines/production/compare?candidateBatchId={batch['id']}")["verdict"]

    old = api.get("/evaluation-batches/2")
    assert (old["runConfig"]["seed"], old["runConfig"]["apiKey"]) == (7, "[redacted]")
    assert verdict(old) == "HOLDS"
    assert verdict(finish(api, api.create("/evaluation-batches/2/rescore"))) == "HOLDS"
    assert model.calls == [], "the judge's verdicts are still its own"
    for judge in (JUDGE, old["judge"]):
        body = {"promptVersionId": 1, "modelName": "scripted", "runConfig": CONFIG, "judge": judge}
        assert verdict(finish(api, api.create("/evaluation-batches", body))) == "HOLDS"
    files = [file for file in Path(deployment.env["EVALREG_HOME"]).rglob("*") if file.is_file()]
    assert [file.name for file in files if SECRET.encode() in file.read_bytes()] == []
