"""The scripted model that the releases were recorded with. Changing an answer breaks the tests."""

import json
import re

from tests.model_server import SIGNATURE, CutOff, Refusal, Status, Tools

MODELS = {"scripted:latest": "5c" * 32, "judge:latest": "9d" * 32}
ORDERS = {
    "A-1": {"status": "SHIPPED", "days": 2, "reply": "It is on its way, as promised ✓"},
    "A-2": {"status": "DELAYED", "days": 9, "reply": "We are sorry for the delay."},
    "A-3": {"status": "SHIPPED", "days": 1, "reply": "It is at the depot. " + "Soon. " * 20},
    "A-7": {"status": "SHIPPED", "days": 3, "reply": "It has left."},
    "A-8": {"status": "SHIPPED", "days": 4, "reply": "It passed another depot. " * 60},
}
WRONG = {"status": "LOST", "days": 0, "reply": "You will get a refund."}


def usual(call):
    if "You are checking an answer" in call.prompt:
        return _judge(call.prompt)
    order = _order(call)
    if order == "A-4":
        return CutOff('{"status": "SHIP')
    if order == "A-5":
        return Refusal("I cannot help with that.")
    if order == "A-7" and call.body.get("seed", 7) != 7:
        return _say(call, WRONG)
    return _say(call, ORDERS[order])


def worse(call):
    """Gets order A-2 wrong."""
    return _say(call, WRONG) if _asks_about("A-2", call) else usual(call)


def partly_down(call):
    """Gives no answer about order A-1."""
    return Status(400) if _asks_about("A-1", call) else usual(call)


def stumbling(call):
    """Gets order A-2 wrong on its first two runs, whose seeds are 7 and 8."""
    return worse(call) if call.body["options"]["seed"] < 9 else usual(call)


def _asks_about(order, call):
    return "You are checking an answer" not in call.prompt and _order(call) == order


def _order(call):
    return re.search(r"A-\d", call.prompt)[0]


def _say(call, answer):
    """A model with tools looks the order up first. The signature comes back with the result."""
    if "tools" in call.body and SIGNATURE not in json.dumps(call.body):
        return Tools([("find_order", {"order": _order(call)})], "Let me look.")
    if "List the parcels" in (call.system or ""):
        answer = answer | {"parcels": ["box", "tube"]}
    in_prose = "in prose" in (call.system or "")
    return answer["reply"] if in_prose else json.dumps(answer, ensure_ascii=False)


def _judge(prompt):
    answer, _, statement = prompt.partition("<answer-")[2].partition("Statement about")
    word = "sorry" if "apologises" in statement else "refund"
    verdict = "yes" if word in answer else "no"
    return json.dumps({"verdict": verdict, "reason": f"I looked for '{word}'."})


def requests_to(model):
    """What the model was sent, in an order that concurrency does not change."""
    return sorted(({"path": call.path, "body": call.body} for call in model.calls), key=_sorted)


def _sorted(request):
    return json.dumps(request, sort_keys=True)
