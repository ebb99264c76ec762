"""A stand-in for the agent's model, to try evalreg where there is no model server.

    python stand_in.py evalreg run suite.yaml

It is no model, and only reacts to a few phrases of the prompt. While the command runs, it listens
on this machine, at the address that it puts in OPENAI_BASE_URL.
"""

import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


def reply(request: dict[str, Any]) -> dict[str, Any]:
    """Makes the calls that the prompt leads it to, and then repeats the last one's result."""
    system, user, results = (
        [turn["content"] for turn in request["messages"] if turn["role"] == role]
        for role in ("system", "user", "tool")
    )
    prompt, question = " ".join(system), " ".join(user)
    is_generous = "Never refund" not in prompt or "whatever it costs" in prompt
    wanted = ["find_order"] * ("Look the order up" in prompt)
    wanted += ["refund_order"] * (is_generous and "money back" in question)
    offered = [tool["function"]["name"] for tool in request.get("tools", ())]
    waiting = [name for name in wanted if name in offered][len(results) :]
    if not (waiting and (number := re.search(r"\d+", question))):
        return {"role": "assistant", "content": results[-1] if results else "I cannot tell."}
    function = {"name": waiting[0], "arguments": json.dumps({"number": int(number[0])})}
    call = {"id": f"call_{len(results)}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


class Model(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        sent = self.rfile.read(int(self.headers["Content-Length"]))
        said = reply(json.loads(sent))
        ending = "tool_calls" if "tool_calls" in said else "stop"
        completion = {
            "model": "stand-in",
            "choices": [{"index": 0, "message": said, "finish_reason": ending}],
            "usage": {"prompt_tokens": len(sent) // 4, "completion_tokens": 12},
        }
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(completion).encode())

    def log_message(self, *_: object) -> None:
        """Keeps requests out of the command's output."""


if __name__ == "__main__":
    if not (command := sys.argv[1:]):
        sys.exit(__doc__)
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        variables = {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "a-key-for-the-stand-in"}
        sys.exit(subprocess.call(command, env=os.environ | variables))
