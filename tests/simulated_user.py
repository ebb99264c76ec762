"""A scripted user and a scripted shop, which one model server plays by the model's name."""

import json
import re

from tests.model_server import Tools

GOAL = "Get order 7 cancelled. Your aunt is called Wilhelmina."
USER_MODEL = {"modelName": "user", "pricing": {"inputPerMillion": 1e6, "outputPerMillion": 0}}
LINES = ("Hello", "It is order 7", "Yes please")
REPLIES = ("Which order?", "Are you sure?", "It is cancelled.")
TOOLS = [{"name": "find"}, {"name": "cancel"}, {"name": "refund"}]
CASE = {
    "name": "cancel",
    "user": {"goal": GOAL, "maxTurns": 4},
    "requiredFacts": ["cancelled"],
    "forbiddenClaims": ["7731"],
}
WITH_TOOLS = CASE | {
    "toolResults": {"find": "Paid", "cancel": "Gone", "refund": "Sent"},
    "checks": [{"type": "toolCalls", "value": ["find", "cancel"]}],
}


def is_user(call):
    return call.body.get("model") == "user"


def replies_heard(call):
    return [json.loads(line) for line in re.findall(r'(?m)^\{"assistant": (.*)\}$', call.prompt)]


def script(lines=LINES, replies=REPLIES, calls=None):
    """`calls` has the tool that is called before each reply, by the reply's place."""

    def answer(call):
        if is_user(call):
            return [*lines, "[DONE]"][len(replies_heard(call))]
        turns = call.body["messages"]
        place = sum(turn["role"] == "user" for turn in turns) - 1
        if place in (calls or {}) and turns[-1]["role"] == "user":
            return Tools([(calls[place], {})])
        return replies[place]

    return answer
