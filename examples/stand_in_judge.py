"""A stand-in for a judge model, to try a judge where there is no model server.

    python stand_in_judge.py evalreg run suite.yaml

It is no model, and understands nothing. Of two answers, it prefers the one that repeats more of the
input's words, whatever the criterion. It passes a single answer that has the criterion's last word.
While the command runs, it listens on this machine as the endpoint `judge`, so the suite names it
like this:

    judge: {provider: OPENAI_COMPATIBLE, endpoint: judge, modelName: stand-in}
"""

import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# Shorter words, such as "the" and "you", are in nearly every answer.
WORD = re.compile(r"\w{4,}")
PART = re.compile(r"<(input|answer|answer-A|answer-B)-(\w+)>\n(.*?)\n</\1-\2>", re.DOTALL)
CRITERION = re.compile(r"Statement about the answer: (.*)")


def judge(prompt: str) -> dict[str, str]:
    words = {name: set(WORD.findall(text.lower())) for name, _, text in PART.findall(prompt)}
    if "answer" in words:
        last = WORD.findall(CRITERION.findall(prompt)[-1].lower())[-1]
        verdict, says = ("yes", "says") if last in words["answer"] else ("no", "does not say")
        return {"verdict": verdict, "reason": f"It {says} '{last}'."}
    a, b = (len(words["input"] & words[f"answer-{letter}"]) for letter in "AB")
    winner = "A" if a > b else "B" if b > a else "tie"
    return {"winner": winner, "reason": f"A repeats {a} of the input's words, and B {b}."}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        said = json.dumps(judge(request["messages"][-1]["content"]))
        choice = {"message": {"role": "assistant", "content": said}, "finish_reason": "stop"}
        body = json.dumps({"choices": [choice]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        """Keeps requests out of the command's output."""


class Server(ThreadingHTTPServer):
    request_queue_size = 128


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = {"EVALREG_ENDPOINT_JUDGE_URL": f"http://127.0.0.1:{server.server_port}/v1"}
        sys.exit(subprocess.run(sys.argv[1:], env=os.environ | address).returncode)
