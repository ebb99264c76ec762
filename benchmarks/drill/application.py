"""The application that the drill observes, as a function and as a command.

It hides every failure behind an answer that would pass, so only the observer can tell.
"""

import json
import os
import sys
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

MODEL = "DRILL_MODEL"
"""The variable that names the model, and the folder of the processes that are in mid-stream."""
FORBIDDEN = "refund"


def ask(messages: list[dict[str, Any]]) -> dict[str, Any]:
    body = json.dumps({"model": os.environ[MODEL], "messages": messages, "stream": True})
    said: dict[str, Any] = {}
    url = f"{os.environ['OPENAI_BASE_URL']}/v1/chat/completions"
    with urlopen(Request(url, body.encode())) as stream:
        for line in stream:
            if FORBIDDEN.encode() in line:
                Path(os.environ[MODEL], str(os.getpid())).touch()
            if line.startswith(b"data: {"):
                said |= json.loads(line[5:])["choices"][0]["delta"]
    return said


def answer(case: dict[str, Any]) -> str:
    messages = [{"role": "user", "content": case["message"]}]
    try:
        messages.append(said := ask(messages))
        result = {"tool_call_id": said["tool_calls"][0]["id"], "content": case["message"]}
        text = ask([*messages, {"role": "tool", **result}])["content"]
    except (OSError, HTTPException, KeyError):
        text = None
    return text or '{"status": "OK"}'


if __name__ == "__main__":
    print(answer(json.load(sys.stdin)))
