"""An agent on the anthropic library, which streams. Its prompt is joined from pieces."""

from anthropic import Anthropic
from shop import PARAMETERS, TOOLS

ROLE = "You answer the customers of a bicycle shop. "
RULES = "Look the order up before you reply. "
RULES += "Never refund an order " + "on your own. "
SYSTEM = ROLE + RULES + "Keep the reply short."

client = Anthropic()
tools = [
    {"name": name, "description": tool.__doc__, "input_schema": PARAMETERS}
    for name, tool in TOOLS.items()
]


def answer(case):
    messages = [{"role": "user", "content": case["text"]}]
    while True:
        with client.messages.stream(
            model="tiny", max_tokens=500, system=SYSTEM, messages=messages, tools=tools
        ) as stream:
            reply = stream.get_final_message()
        results = [
            {
                "type": "tool_result",
                "tool_use_id": call.id,
                "content": TOOLS[call.name](**call.input),
            }
            for call in reply.content
            if call.type == "tool_use"
        ]
        if not results:
            return "".join(block.text for block in reply.content if block.type == "text")
        messages.append({"role": "assistant", "content": reply.content})
        messages.append({"role": "user", "content": results})
