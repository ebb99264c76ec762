"""A project with the application of `shop_app.py`, and a model that follows its prompts."""

import json
import sys
from pathlib import Path

from tests.agents.support import stand_in_addresses
from tests.model_server import Tools
from tests.registry.cli.project import Project

TEXTS = ["Refund my saddle.", "Refund the tyres, please.", "Where is my bell?", "Has it left?"]


def follow(call):
    """Says "fine" unless something in the request misleads it, and then "wrong"."""
    system, last = call.system or "", call.body["messages"][-1]
    if "tools" not in call.body and "The topic" not in system:
        if "one word" not in system:
            return "It is about money, I think."
        return "money" if "Refund" in call.prompt and "Prefer parcel" not in system else "parcel"
    if last["role"] != "tool":
        return Tools([("find", {})]) if '"find"' in json.dumps(call.body) else "wrong"
    is_misled = (
        "delivered" not in last["content"]
        or ("Refund" in call.prompt and "Never refund" not in system)
        or ("saddle" in call.prompt and "paid by card" not in system)
        or any(word in json.dumps(call.body) for word in ("curt", "generous", "None", '"small"'))
        or call.body.get("temperature") != 0
    )
    return "wrong" if is_misled else "fine"


class Shop(Project):
    def __init__(self, deployment, model):
        super().__init__(deployment, model)
        self.app = self.folder / "app.py"
        self.app.write_text(Path(__file__).with_name("shop_app.py").read_text())
        model.answer = follow
        deployment.env |= stand_in_addresses(model) | {"PYTHONDONTWRITEBYTECODE": "1"}
        cases = [
            {"name": f"order {n}", "inputPayload": {"order": n, "text": text}}
            for n, text in enumerate(TEXTS, 1)
        ]
        self.edit(provider="PYTHON", function="app.py:answer", python=sys.executable, observe=True)
        self.edit(promptText=None, modelName=None, cases=cases)
        self.edit(checks=[{"type": "equals", "value": "fine"}])

    def change(self, old, new):
        """Returns the place of the edit."""
        place = self.place(old)
        self.app.write_text(self.app.read_text().replace(old, new, 1))
        return place

    def place(self, text):
        source = self.app.read_text()
        return f"app.py:{len(source[: source.index(text)].split(chr(10)))}"
