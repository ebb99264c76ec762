"""The speed benchmark's application. Like an SDK, it keeps one connection to its base URL."""

import json
import os
from http.client import HTTPConnection
from urllib.parse import urlsplit

BASE = urlsplit(os.environ["OPENAI_BASE_URL"])
CONNECTION = HTTPConnection(BASE.netloc)
SYSTEM = "Answer the customer as a JSON object with a status and a reply."


def ask(case: dict[str, str]) -> str:
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": case["message"]}]
    body = json.dumps({"model": "scripted", "messages": messages}).encode()
    headers = {"Content-Type": "application/json"}
    CONNECTION.request("POST", f"{BASE.path}/chat/completions", body, headers)
    return json.load(CONNECTION.getresponse())["choices"][0]["message"]["content"]
