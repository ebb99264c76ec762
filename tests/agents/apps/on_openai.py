"""An agent on the openai library's Chat Completions. Its prompt is one constant."""

import json

from openai import OpenAI
from shop import PARAMETERS, TOOLS

SYSTEM = """You answer the customers of a bicycle shop.
Look the order up before you reply.
Never refund an order on your own.
Keep the reply short."""

client = OpenAI()
tools = [
    {
        "type": "function",
        "function": {"name": name, "description": tool.__doc__, "parameters": PARAMETERS},
    }
    for name, tool in TOOLS.items()
]


def answer(case):
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": case["text"]}]
    while True:
        reply = client.chat.completions.create(model="tiny", messages=messages, tools=tools)
        message = reply.choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message)
        for call in message.tool_calls:
            result = TOOLS[call.function.name](**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
