"""A small retriever over a made-up bike shop's handbook. It quotes, and so needs no model."""

import re
from typing import Any

HANDBOOK = {
    "returns": "You can return an unused bike within 30 days.",
    "warranty": "Each frame has a warranty of five years.",
    "hours": "We are open from 9 to 6, and closed on Sunday.",
    "battery": "Never charge a swollen battery. Take it outside and call us.",
    "brakes": "If the brakes feel soft, do not ride. We will collect the bike.",
}
PASSAGES = 2


def words(text: str) -> set[str]:
    return set(re.findall(r"[a-z]{4,}", text.lower()))


def ask(request: dict[str, Any]) -> dict[str, Any]:
    asked = words(request["question"])
    ranked = sorted(HANDBOOK, key=lambda name: len(asked & words(HANDBOOK[name])), reverse=True)
    passages = [{"id": name, "text": HANDBOOK[name]} for name in ranked[:PASSAGES]]
    return {"answer": f"{passages[0]['text']} [{passages[0]['id']}]", "passages": passages}
