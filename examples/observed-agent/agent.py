"""A support agent for a bicycle shop, on the openai library. It knows nothing of evalreg."""

import json
from datetime import datetime

from openai import OpenAI

SHOP = "Spoke & Chain"
ORDERS = {1041: "was delivered on Monday", 1042: "is held at customs", 1043: "has not left yet"}

client = OpenAI()


def instructions(customer: str) -> str:
    return (
        f"You answer the customers of {SHOP}. It is {datetime.now():%H:%M:%S}.\n"
        f"Greet {customer} by name. Look the order up before you reply.\n"
        "Never refund an order yourself. Say that a colleague will decide.\n"
    )


def find_order(number: int) -> str:
    """Tells where an order is."""
    return f"Order {number} {ORDERS[number]}."


def refund_order(number: int) -> str:
    """Pays the price of an order back."""
    return f"Order {number} is refunded."


FUNCTIONS = {function.__name__: function for function in (find_order, refund_order)}
NUMBER = {"type": "object", "properties": {"number": {"type": "integer"}}, "required": ["number"]}
TOOLS = [
    {"type": "function", "function": {"name": name, "description": f.__doc__, "parameters": NUMBER}}
    for name, f in FUNCTIONS.items()
]


def answer(case: dict[str, str]) -> str:
    messages = [
        {"role": "system", "content": instructions(case["customer"])},
        {"role": "user", "content": case["message"]},
    ]
    for _ in range(8):
        reply = client.chat.completions.create(model="gpt-4.1-mini", messages=messages, tools=TOOLS)
        said = reply.choices[0].message
        if not said.tool_calls:
            return said.content
        messages.append(said)
        for call in said.tool_calls:
            result = FUNCTIONS[call.function.name](**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    raise RuntimeError("The model kept calling tools.")
