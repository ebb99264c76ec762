"""The observer as an HTTP server, asked from this process."""

import gzip
import json
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection, IncompleteRead
from urllib.parse import urlsplit

import pytest

from providers import Dialect, Environment, ModelCall, ProviderError, Request
from providers.observer.upstreams import _FAMILIES, ANTHROPIC_URL, OLLAMA_URL, OPENAI_URL, upstreams
from providers.wire import fold
from tests.model_server import SERVED_MODEL, Broken, Hang, ModelServer, Raw, Reset, Status, Tools
from tests.processes import eventually

KEY = "sk-a-key-that-no-variable-holds"
ROUTES = {
    Dialect.CHAT: ("OPENAI_BASE_URL", "/chat/completions", "openai"),
    Dialect.RESPONSES: ("OPENAI_API_BASE", "/responses", "openai"),
    Dialect.ANTHROPIC: ("ANTHROPIC_BASE_URL", "/v1/messages", "anthropic"),
    Dialect.OLLAMA: ("OLLAMA_HOST", "/api/chat", None),
}


class Child:
    """Holds a seat and one connection, as an application's process does."""

    def __init__(self, rig, observer=None, interceptor=None):
        self.observer = observer or rig.observer()
        self.seat = self.observer.seat()
        self.variables = self.seat.variables(rig.variables, is_python=True)
        self.connection = HTTPConnection(self.observer.host, timeout=60)
        self.seat.begin(Request("", interceptor=interceptor), 60)

    def send(self, body, variable="OPENAI_BASE_URL", path="/chat/completions", headers=None):
        target = urlsplit(self.variables[variable]).path + path
        data = json.dumps(body) if isinstance(body, dict) else body
        self.connection.request("GET" if body is None else "POST", target, data, headers or {})
        return self.connection.getresponse()


def question(text="Hi", dialect=Dialect.CHAT, **more):
    key = "input" if dialect is Dialect.RESPONSES else "messages"
    return {"model": "tiny", key: [{"role": "user", "content": text}], **more}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("dialect", Dialect)
def test_each_dialect_is_forwarded_and_read(rig, dialect, stream):
    rig.model.answer = Tools([("find", {"id": 7})])
    child, (variable, path, vendor) = Child(rig), ROUTES[dialect]
    asked = question(dialect=dialect, stream=stream)

    data = child.send(asked, variable, path).read()
    seen = child.seat.finish()

    [call], [step] = seen.calls, seen.steps
    assert rig.model.calls[0].body == call.request == asked
    assert call.reply == (fold(dialect, data) if stream else json.loads(data))
    assert (step.model, step.vendor, step.call_count) == (SERVED_MODEL, vendor, 1)
    assert step.usage.latency_ms == call.latency_ms is not None


def test_headers_queries_and_statuses_pass_both_ways(rig):
    rig.model.answer = Status(400, "No such parameter", {"x-request-id": "r1"})
    child = Child(rig)

    reply = child.send(question(), path="/chat/completions?v=1", headers={"X-Team": "bikes"})

    [call] = rig.model.calls
    assert (call.query, call.headers["x-team"]) == ("v=1", "bikes")
    assert call.headers["host"] == urlsplit(rig.model.url).netloc
    assert (reply.status, reply.headers["x-request-id"]) == (400, "r1")
    assert b"No such parameter" in reply.read()


def test_another_path_passes_and_is_no_step(rig):
    rig.model.models = {"tiny": "abc"}
    child = Child(rig)

    assert b"abc" in child.send(None, "OLLAMA_HOST", "/api/tags").read()
    child.send(question()).read()

    assert [step.unseen for step in child.seat.finish().steps] == [None]


EMBEDDED = 200, json.dumps({"data": [], "usage": {"prompt_tokens": 900}}).encode()


@pytest.mark.parametrize(
    ("path", "reply", "tokens"),
    [("/embeddings", EMBEDDED, (900, 0)), ("/audio/speech", (200, b"\xff\xfb"), (None, None))],
)
def test_a_paid_call_with_no_conversation_is_a_step_with_no_text(rig, path, reply, tokens):
    rig.model.side_replies[f"/v1{path}"] = reply
    child = Child(rig)

    assert child.send({"model": "side", "input": "private"}, path=path).read() == reply[1]
    child.send(question()).read()
    seen = child.seat.finish()

    _, step = seen.steps
    assert (step.model, step.vendor, step.call_count) == ("side", "openai", 0)
    assert (step.usage.input_tokens, step.usage.output_tokens) == tokens
    assert "private" not in repr(seen)


def test_an_embedding_alone_does_not_show_that_no_tool_was_called(rig):
    rig.model.side_replies["/v1/embeddings"] = EMBEDDED
    child = Child(rig)

    child.send({"model": "side"}, path="/embeddings").read()

    assert child.seat.finish().steps[-1].unseen.startswith("No call to a model")


@pytest.mark.parametrize("asks_again", [False, True])
def test_an_embedding_that_failed_is_an_outage_unless_it_was_asked_again(rig, asks_again):
    child = Child(rig)

    for reply in [(503, b"busy"), EMBEDDED][: 1 + asks_again]:
        rig.model.side_replies["/v1/embeddings"] = reply
        child.send({"model": "side"}, path="/embeddings").read()
    child.send(question()).read()

    assert (child.seat.finish().outage is None) == asks_again


def test_a_stream_is_passed_on_before_it_ends(rig):
    rig.model.answer = Broken("Hello.", Hang())

    assert Child(rig).send(question(stream=True)).readline().startswith(b"data: ")


def test_a_stream_that_breaks_upstream_breaks_for_the_application(rig):
    rig.model.answer = Broken("Hello.", Reset())
    child = Child(rig)

    with pytest.raises(IncompleteRead):
        child.send(question(stream=True)).read()

    assert "broke before a whole reply came" in str(child.seat.finish().outage)


@pytest.mark.parametrize("stream", [False, True])
def test_both_connections_are_kept_alive(rig, stream):
    child, ports = Child(rig), set()

    for _ in range(3):
        child.send(question(stream=stream)).read()
        ports.add(child.connection.sock.getsockname())

    assert len(ports) == len({call.client_port for call in rig.model.calls}) == 1


def test_a_chunked_request_and_a_compressed_reply_are_read(rig):
    body = b'{"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}'
    rig.model.answer = Raw(
        b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n" + gzip.compress(body)
    )
    child, sent = Child(rig), json.dumps(question()).encode()

    reply = child.send(iter([sent[:9], sent[9:]]))

    assert (reply.read(), reply.headers["content-encoding"]) == (body, None)
    assert child.seat.finish().calls[0].request == question()


def test_children_that_ask_at_once_each_get_their_own_calls(rig):
    observer = rig.observer()

    def prompts(number):
        child = Child(rig, observer)
        child.send(question(str(number))).read()
        return [call.request["messages"][0]["content"] for call in child.seat.finish().calls]

    with ThreadPoolExecutor(64) as pool:
        assert list(pool.map(prompts, range(64))) == [[str(number)] for number in range(64)]


@pytest.mark.parametrize(
    "target", ["/v1/chat/completions", f"/{'0' * 32}/0/v1/chat/completions", "{own}/99/v1/messages"]
)
def test_it_serves_only_the_addresses_that_it_gave_out(rig, target):
    child = Child(rig)

    own = f"/{child.seat.token}"
    child.connection.request("POST", target.format(own=own), json.dumps(question()))

    assert (child.connection.getresponse().status, rig.model.calls) == (404, [])


def test_an_address_dies_with_its_child(rig):
    child = Child(rig)
    child.seat.leave()

    assert (child.send(question()).status, rig.model.calls) == (404, [])


def test_a_request_cannot_choose_another_host(rig):
    with ModelServer() as other:
        host = urlsplit(other.url).netloc
        for path in (f"@{host}/api/chat", f"//{host}/api/chat", "/api/chat"):
            Child(rig).send(question(), "OLLAMA_HOST", path, {"Host": host}).read()

        assert other.calls == []
    assert len(rig.model.calls) == 1


def test_a_key_is_sent_and_never_kept(rig):
    rig.model.answer = Tools([("post", {"text": KEY})])
    child = Child(rig)

    said = child.send(question(KEY), headers={"Authorization": f"Bearer {KEY}"}).read()
    seen = child.seat.finish()

    assert rig.model.calls[0].headers["authorization"] == f"Bearer {KEY}"
    assert KEY.encode() in said
    assert KEY not in repr(seen)
    assert seen.calls_redacted


@pytest.mark.parametrize(
    ("query", "headers"), [(f"?api-key={KEY}", {}), ("", {"Ocp-Apim-Subscription-Key": KEY})]
)
def test_a_key_in_a_query_or_a_gateway_s_header_is_not_kept_either(rig, query, headers):
    rig.model.answer = Status(401, f"{KEY} has expired")
    child = Child(rig)

    child.send(question(), path=f"/chat/completions{query}", headers=headers).read()

    assert "[redacted] has expired" in str(child.seat.finish().outage)


def test_the_agents_sdk_sends_no_traces_unless_it_is_told_to(rig):
    seat, name = rig.observer().seat(), "OPENAI_AGENTS_DISABLE_TRACING"

    values = [seat.variables(given, is_python=True)[name] for given in ({}, {name: "0"})]
    assert values == ["1", "0"]


def test_a_login_in_the_address_is_sent_and_not_shown_to_the_child(rig):
    rig.variables["OPENAI_BASE_URL"] = rig.model.url.replace("//", "//me:pass@") + "/v1"
    child = Child(rig)

    child.send(question(), headers={"authorization": "Bearer none"}).read()

    assert rig.model.calls[0].headers.get_all("authorization") == ["Basic bWU6cGFzcw=="]
    assert "pass" not in child.variables["OPENAI_BASE_URL"]


def test_it_trusts_the_user_s_certificates_and_no_others(rig, certificate, monkeypatch):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, certificate.with_name("key.pem"))
    with ModelServer(context) as secure:
        rig.variables["OPENAI_BASE_URL"] = f"{secure.url}/v1"
        assert b"is not trusted" in Child(rig).send(question()).read()

        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate))
        assert Child(rig).send(question()).status == 200


def test_it_forwards_through_the_user_s_proxy(rig, monkeypatch):
    for name in ("no_proxy", "NO_PROXY", "HTTP_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", rig.model.url)
    rig.variables |= {"OPENAI_BASE_URL": "http://gateway.invalid/v1", "no_proxy": "db"}
    child = Child(rig)

    assert child.send(question()).status == 200
    assert rig.model.calls[0].headers["host"] == "gateway.invalid"
    assert child.variables["no_proxy"] == child.variables["NO_PROXY"] == "db,127.0.0.1"


@pytest.mark.parametrize(
    ("path", "body", "headers", "cause"),
    [
        ("/completions", question(), {}, "a format that evalreg cannot read"),
        ("/models/g:generateContent", question(), {}, "a format that evalreg cannot read"),
        ("/chat/completions", b"\x28\xb5", {}, "a request that cannot be read"),
        ("/responses", None, {"Upgrade": "websocket"}, "WebSocket"),
    ],
)
def test_a_call_that_cannot_be_read_makes_the_others_incomplete(rig, path, body, headers, cause):
    child = Child(rig)

    child.send(question()).read()
    child.send(body, path=path, headers=headers).read()

    assert cause in child.seat.finish().steps[-1].unseen


def test_a_request_that_is_half_sent_is_a_call_left_open(rig):
    child = Child(rig)
    child.send(question()).read()
    target = urlsplit(child.variables["OPENAI_BASE_URL"]).path + "/chat/completions"

    with socket.create_connection(child.connection.sock.getpeername()) as slow:
        slow.sendall(f"POST {target} HTTP/1.1\r\nContent-Length: 9\r\n\r\n{{".encode())
        eventually(lambda: child.seat.watch.arriving)
        seen = child.seat.finish()

    assert "while it was sending" in seen.steps[-1].unseen
    assert not seen.is_settled


class Hook:
    def __init__(self, edit=None, recorded=None):
        self.edit, self.recorded, self.asked = edit, recorded, []

    def rewrite(self, dialect, request):
        return self.edit and request | self.edit

    def recall(self, dialect, request):
        self.asked.append(request)
        return self.recorded


def test_a_rewritten_request_is_the_one_recalled_sent_and_recorded(rig):
    hook = Hook({"temperature": 1})
    child = Child(rig, interceptor=hook)

    child.send(question()).read()

    recorded = child.seat.finish().calls[0].request
    assert hook.asked == [recorded] == [rig.model.calls[0].body] == [question(temperature=1)]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("dialect", Dialect)
def test_a_recalled_reply_needs_no_provider(rig, dialect, stream):
    variable, path, _ = ROUTES[dialect]
    asked, first = question(dialect=dialect, stream=stream), Child(rig)
    first.send(asked, variable, path).read()
    [recorded] = first.seat.finish().calls
    rig.model.close()
    child = Child(rig, interceptor=Hook(recorded=recorded))

    data = child.send(asked, variable, path).read()

    assert (fold(dialect, data) if stream else json.loads(data)) == recorded.reply
    assert child.seat.finish().calls == [ModelCall(dialect, asked, recorded.reply, replayed=True)]


def test_on_azure_the_deployment_is_the_model(rig):
    with socket.create_server(("127.0.0.1", 0)) as azure, ThreadPoolExecutor() as pool:
        rig.variables["AZURE_OPENAI_ENDPOINT"] = f"http://127.0.0.1:{azure.getsockname()[1]}/"
        hook, path = Hook({"model": "old"}), "openai/deployments/new/chat/completions?v=1"
        child = Child(rig, interceptor=hook)
        sending = pool.submit(child.send, question(), "AZURE_OPENAI_ENDPOINT", path)
        with azure.accept()[0] as connection:
            assert connection.recv(999).startswith(
                b"POST /openai/deployments/old/chat/completions?"
            )
            connection.sendall(b'HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{"id": 1}')
            sending.result().read()

    [step, _] = child.seat.finish().steps
    assert (step.model, step.vendor) == ("old", "azure")


def destinations(shell, dotenv=None):
    """Works them out, and sends nothing."""
    found = upstreams(Environment(shell, dotenv or {}))
    return {u.variable: u.address.url(u.address.path) if u.address else str(u.fault) for u in found}


def test_only_a_variable_with_a_default_is_set_unasked():
    assert destinations({}) == {
        **dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), OPENAI_URL),
        **dict.fromkeys(("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL"), ANTHROPIC_URL),
        "ANTHROPIC_API_BASE": ANTHROPIC_URL,
        **dict.fromkeys(("OLLAMA_HOST", "OLLAMA_API_BASE"), OLLAMA_URL),
    }


@pytest.mark.parametrize(
    ("shell", "variable", "destination"),
    [
        ({"OPENAI_BASE_URL": "http://a/v1"}, "OPENAI_API_BASE", "http://a/v1"),
        (
            {"OPENAI_BASE_URL": "http://a", "OPENAI_API_BASE": "http://b"},
            "OPENAI_API_BASE",
            "http://b",
        ),
        ({"OPENAI_API_BASE": "http://b"}, "OPENAI_BASE_URL", None),
        ({"ANTHROPIC_API_URL": "http://b"}, "ANTHROPIC_BASE_URL", ANTHROPIC_URL),
        ({"ANTHROPIC_API_URL": "http://b"}, "ANTHROPIC_API_BASE", ANTHROPIC_URL),
        ({"OLLAMA_HOST": "0.0.0.0"}, "OLLAMA_HOST", OLLAMA_URL),
        ({"OLLAMA_BASE_URL": "http://a/v1"}, "OLLAMA_BASE_URL", "http://a/v1"),
        ({"AZURE_API_BASE": "https://a"}, "AZURE_OPENAI_ENDPOINT", None),
    ],
)
def test_no_call_changes_its_destination(shell, variable, destination):
    assert destinations(shell).get(variable) == destination


@pytest.mark.parametrize(
    ("key", "is_sent"),
    [("sk-proj-abc", True), ("sk-abcT3BlbkFJdef", True), ("sk-or-v1-abc", False), ("", False)],
)
def test_a_vendor_s_default_address_gets_only_that_vendor_s_keys(rig, monkeypatch, key, is_sent):
    openai = _FAMILIES[0]._replace(default_url=rig.variables["OPENAI_BASE_URL"])
    monkeypatch.setattr("providers.observer.upstreams._FAMILIES", [openai])
    rig.variables = {"PATH": rig.variables["PATH"]}
    ask = rig.function("def answer(case): return ask('Hi', headers=case)")
    headers = {"Authorization": f"Bearer {key}"} if key else {}

    if is_sent:
        ask(headers)
    else:
        with pytest.raises(ProviderError, match="not sent, because OPENAI_BASE_URL is not set"):
            ask(headers)
    assert len(rig.model.calls) == is_sent


def test_an_address_in_dotenv_is_used_unless_the_key_is_the_shell_s():
    dotenv = {"OPENAI_BASE_URL": "http://a/v1"}

    assert destinations({}, dotenv)["OPENAI_BASE_URL"] == "http://a/v1"
    assert (
        "The key was not sent" in destinations({"OPENAI_API_KEY": KEY}, dotenv)["OPENAI_API_BASE"]
    )


def test_anthropic_s_own_address_works_with_and_without_v1():
    [anthropic] = (u for u in upstreams(Environment({}, {})) if u.variable == "ANTHROPIC_BASE_URL")

    assert anthropic.target("/messages") == anthropic.target("/v1/messages") == "/v1/messages"


def test_a_bad_address_fails_only_the_calls_that_use_it(rig):
    rig.variables["AZURE_OPENAI_ENDPOINT"] = "<your endpoint>"
    child = Child(rig)

    assert child.send(question()).read()
    assert child.send(question(), "AZURE_OPENAI_ENDPOINT").status == 502

    assert "AZURE_OPENAI_ENDPOINT is not an address" in str(child.seat.finish().outage)
