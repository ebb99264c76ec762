import base64
import json
import traceback
from urllib.parse import quote

import pytest

from providers import Environment, Failure, ModelSettings, connect
from tests.model_server import ModelServer, Raw, Status
from tests.providers.helpers import KEY, QUESTION, failure

pytestmark = pytest.mark.usefixtures("quick_backoff")

NAMED_PAIRS = [
    ("OPENAI", None, "OPENAI_BASE_URL", "OPENAI_API_KEY"),
    ("ANTHROPIC", None, "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"),
    ("OLLAMA", "box", "EVALREG_ENDPOINT_BOX_URL", "EVALREG_ENDPOINT_BOX_KEY"),
]


def as_logged(error):
    return repr(error) + "".join(traceback.format_exception(error))


@pytest.mark.parametrize(
    "echo",
    [
        Status(401, f"Bad key {KEY}"),
        Status(500, f"{'x' * 285}{KEY}"),
        Status(400, quote(KEY, safe="")),
        Status(400, json.dumps(KEY).replace("/", r"\/")),
        Raw(f"HTTP/1.1 {KEY}\r\n\r\n".encode()),
        Raw(f"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n{KEY}\r\n".encode()),
    ],
    ids=["plain", "at the cut", "url", "json", "status line", "chunk size"],
)
def test_an_echoed_key_is_not_in_the_error(server, client_for, provider, echo):
    server.answer = echo
    assert "sk-test" not in as_logged(failure(client_for(provider)))


def test_an_echoed_key_is_not_in_the_answer(server, client_for, provider):
    server.answer = f"Your key is {KEY}."
    assert client_for(provider).complete(QUESTION).text == "Your key is [redacted]."


def test_a_placeholder_key_is_masked_in_errors_and_leaves_answers_alone(server, client_for):
    client = client_for("OPENAI", key="EMPTY")
    server.answer = '{"status": "EMPTY"}'
    assert client.complete(QUESTION).text == server.answer
    server.answer = Status(401, "Bad key EMPTY")
    assert "EMPTY" not in str(failure(client))


def test_credentials_in_the_address_are_sent_and_never_shown(server, client_for, closed_url):
    def client_at(url):
        url = url.replace("://", "://ann:p%40ssword1@") + "/app?token=t0ken-value"
        return client_for("HTTP", url=url, key="")

    basic = base64.b64encode(b"ann:p@ssword1").decode()
    server.answer = lambda call: Status(401, f"{call.headers} {call.query} p@ssword1")
    shown = as_logged(failure(client_at(server.url))) + as_logged(failure(client_at(closed_url)))
    assert server.calls[0].headers["Authorization"] == f"Basic {basic}"
    assert [secret for secret in (basic, "ssword1", "t0ken") if secret in shown] == []


def test_an_ordinary_parameter_of_the_address_is_not_masked_in_answers(server, client_for):
    server.answer = "It was delivered by Margaret."
    url = f"{server.url}/app?keyword=delivered&author=Margaret"
    assert client_for("HTTP", url=url).complete(QUESTION).text == server.answer


@pytest.mark.parametrize("key", ["sk-test\nX-Extra: 1", "sk-test…"])
def test_a_mangled_key_is_neither_sent_nor_shown(server, client_for, key):
    error = failure(client_for("OPENAI", key=key))
    assert (error.kind, server.calls) == (Failure.SETUP, [])
    assert "sk-test" not in as_logged(error)


def test_an_error_is_one_short_printable_line(server, client_for):
    server.answer = Status(400, "\x00\x1b[2J\ud800\n" + "long " * 10_000)
    message = str(failure(client_for("OPENAI")))
    assert message.isprintable()
    assert len(message) < 500


@pytest.mark.parametrize(("provider", "endpoint", "url_name", "key_name"), NAMED_PAIRS)
def test_a_shell_key_never_goes_to_an_address_from_dotenv(
    server, provider, endpoint, url_name, key_name
):
    settings = ModelSettings(provider, "tiny", endpoint=endpoint)
    url, key = {url_name: server.url}, {key_name: KEY}
    with connect(settings, Environment(shell=key | {url_name: " "}, dotenv=url)) as client:
        error = failure(client)
    assert (error.kind, server.calls) == (Failure.SETUP, [])
    assert f"{key_name} comes from your shell and {url_name} from .env" in str(error)

    for shell, dotenv in [(url | key, {}), ({}, url | key), (url, key)]:
        with connect(settings, Environment(shell, dotenv)) as client:
            client.complete(QUESTION)
    assert len(server.calls) == 3


def test_a_redirect_is_not_followed(server, client_for, provider):
    with ModelServer() as elsewhere:
        server.answer = Status(307, headers={"Location": f"{elsewhere.url}/app"})
        error = failure(client_for(provider))
    assert (error.kind, elsewhere.calls) == (Failure.SETUP, [])


def test_netrc_is_not_read(server, client_for, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login ann password secret\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    client_for("OLLAMA", key="").complete(QUESTION)
    assert "Authorization" not in server.calls[0].headers
