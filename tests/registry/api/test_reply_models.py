"""The API and the admin name an alias that moved to another snapshot."""

from registry.admin.shared.pages import url
from tests import model_server
from tests.registry.admin.conftest import login, root  # noqa: F401
from tests.registry.admin.support import text_of


def test_a_comparison_names_the_change_as_text(flow, root, monkeypatch):  # noqa: F811
    change = f"The model that the replies name changed: {model_server.SERVED_MODEL} -> <b>next."
    old = flow.batch(provider="OPENAI")
    flow.create("/baselines", {"name": "production", "batchId": old["id"]})
    monkeypatch.setattr(model_server, "SERVED_MODEL", "<b>next")
    new = flow.batch(provider="OPENAI")

    compared = flow.get(f"/baselines/production/compare?candidateBatchId={new['id']}")
    assert compared["verdict"] == "HOLDS"
    assert change in compared["verdictReasons"]
    root.defaults["HTTP_HOST"] = "localhost"
    page = root.get(url("compare", baselineBatchId=old["id"], candidateBatchId=new["id"]))
    assert change in text_of(page)
    assert b"<b>next" not in page.content
