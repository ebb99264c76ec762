"""A router and two agents, whose prompts hold a name, a clock and retrieved text.

The tests copy this file and edit it. It needs no library, so it starts at once.
"""

import json
import os
import time
import urllib.request

ROUTER = "Sort the message. Reply with one word, money or parcel."
SHARED = "You work for a bicycle shop. Write plainly. Use no jargon. "
MONEY = SHARED + (
    "You handle payments. Never refund an order that was delivered. Sign with your name."
)
PARCEL = SHARED + "You trace parcels. Give the day of delivery."
NAMES = {1: "Ada", 2: "Bo", 3: "Cy", 4: "Di"}
NOTES = {
    1: "This buyer paid by card. The saddle came boxed.",
    2: "A voucher covered half. Two tyres were sent apart.",
    3: "The courier is Swift. Nobody was home at first.",
    4: "It goes abroad. Customs may hold things.",
}
TOOLS = [
    {"name": "find", "description": "Looks an order up."},
    {"name": "pay", "description": "Sends money to a customer."},
]


def find(order):
    return f"Order {order} was delivered."


def ask(system, turns, **more):
    body = {"model": "big", "messages": [{"role": "system", "content": system}, *turns]} | more
    url, data = f"{os.environ['OPENAI_BASE_URL']}/chat/completions", json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"})
    with urllib.request.urlopen(request) as reply:
        return json.load(reply)["choices"][0]["message"]


def answer(case):
    order, turns = case["order"], [{"role": "user", "content": case["text"]}]
    topic = ask(ROUTER, turns)["content"]
    system = f"""{ {"money": MONEY, "parcel": PARCEL}[topic] }
The time is {time.time_ns()}. Be kind to {NAMES[order]} throughout.
{NOTES[order]}
The topic is {topic}."""
    tools = [{"type": "function", "function": tool} for tool in TOOLS]
    while (said := ask(system, turns, tools=tools, temperature=0)).get("tool_calls"):
        result = {"role": "tool", "tool_call_id": said["tool_calls"][0]["id"]}
        turns += [said, result | {"content": find(order)}]
    return said["content"]
