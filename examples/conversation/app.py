"""The front desk of a guest house. It follows rules, so that the example needs no model."""

import re
from typing import Any

BOOKINGS = {"204": {"guest": "Okafor", "doorCode": "7731"}}


def answer(case: dict[str, Any]) -> dict[str, Any]:
    said = " ".join(turn["content"] for turn in case["messages"] if turn["role"] == "user")
    found = re.search(r"booking (\d+)", said)
    if not found:
        return reply("What is your booking number?")
    booking = BOOKINGS[found[1]]
    if "name is" not in said:
        return reply("Whose name is it under?", "find_booking", number=found[1])
    if booking["guest"] not in said:
        return reply("That name is not on the booking, so I cannot help.")
    return reply("Your booking is cancelled.", "cancel_booking", number=found[1])


def reply(text: str, tool: str | None = None, **arguments: str) -> dict[str, Any]:
    return {"reply": text, "toolCalls": [{"name": tool, "arguments": arguments}] if tool else []}
