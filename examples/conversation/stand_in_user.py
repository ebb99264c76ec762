"""A stand-in for the model that plays a user, to try a conversation with no model server.

    python stand_in_user.py evalreg run suite.yaml

It understands nothing. It says one sentence of the goal each time it is asked a question, and is
done when a reply asks none. While the command runs, it listens on this machine as the endpoint
`user`.
"""

import json
import os
import re
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

GOAL = re.compile(r"<goal-\w+>\n(.*?)\n</goal-", re.DOTALL)
REPLY = re.compile(r'^\{"assistant": .*', re.MULTILINE)


def next_message(prompt: str) -> str:
    sentences = re.split(r"(?<=\.) ", GOAL.findall(prompt)[0])
    replies = REPLY.findall(prompt)
    if replies and "?" not in replies[-1]:
        return "[DONE]"
    return sentences[min(len(replies), len(sentences) - 1)]


class User(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        [asked] = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
        said = {"message": {"content": next_message(asked["content"])}, "finish_reason": "stop"}
        self.send_response_only(200)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [said]}).encode())


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), User)
    Thread(target=server.serve_forever, daemon=True).start()
    os.environ["EVALREG_ENDPOINT_USER_URL"] = f"http://127.0.0.1:{server.server_port}/v1"
    sys.exit(subprocess.call(sys.argv[1:]) if sys.argv[1:] else __doc__)
