import re
from typing import Any


def cites_source(answer: dict[str, Any], case: dict[str, Any]) -> tuple[bool, str]:
    cited = set(re.findall(r"\[(\w+)\]", answer["answer"]))
    retrieved = {passage["id"] for passage in answer["passages"]}
    return bool(cited) and cited <= retrieved, f"It cites {sorted(cited)} of {sorted(retrieved)}."
