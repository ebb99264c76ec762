"""A rule-based shipping-support application to evaluate with the HTTP provider.

    python examples/http-app/app.py --port 8090

POST /answer takes {"question": "Where is order A100?"} and returns
{"answer": {"intent": ..., "orderId": ..., "status": ..., "reply": ...}}.
"""

import argparse
import contextlib
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

ORDERS = {"A100": "IN_TRANSIT", "A200": "DELIVERED", "A300": "DELAYED"}

# The first match wins: a question about a broken parcel often asks for a refund too.
INTENTS = {
    "DAMAGE": r"damaged|broken|crushed",
    "RETURN": r"return|refund",
    "ADDRESS_CHANGE": r"address",
    "TRACKING": r"where|when|track|arrive|status|late\b",
}

REPLIES = {
    "DAMAGE": "We are sorry. Send us a photo of the damage and we will replace the item.",
    "RETURN": "You can return any item within 30 days for a full refund.",
    "ADDRESS_CHANGE": "We can change the address until the parcel leaves our warehouse.",
    "OTHER": "A member of our team will get back to you.",
}


def answer(question: str) -> dict[str, str | None]:
    intent = next(
        (name for name, words in INTENTS.items() if re.search(rf"\b({words})", question.lower())),
        "OTHER",
    )
    order = re.search(r"\b[A-Z]\d{3,}\b", question.upper())
    order_id = order[0] if order else None
    status = ORDERS.get(order_id or "")
    if intent != "TRACKING":
        reply = REPLIES[intent]
    elif status:
        reply = f"Order {order_id} is {status.lower().replace('_', ' ')}."
    elif order_id:
        reply = f"We cannot find order {order_id}. Please check the number."
    else:
        reply = "Please tell us your order number."
    return {"intent": intent, "orderId": order_id, "status": status, "reply": reply}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        try:
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        except ValueError:
            body = None
        if self.path != "/answer":
            self.send_json(404, {"error": "Post to /answer."})
        elif isinstance(body, dict) and isinstance(body.get("question"), str):
            self.send_json(200, {"answer": answer(body["question"])})
        else:
            self.send_json(400, {"error": "Send a JSON object with a question."})

    def send_json(self, status: int, document: dict[str, Any]) -> None:
        body = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def main() -> None:
    parser = argparse.ArgumentParser(description="A rule-based shipping-support application.")
    parser.add_argument("--port", type=int, default=8090, help="0 picks a free port")
    with ThreadingHTTPServer(("127.0.0.1", parser.parse_args().port), Handler) as server:
        print(f"Listening on http://127.0.0.1:{server.server_port}/answer", flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            server.serve_forever()


if __name__ == "__main__":
    main()
