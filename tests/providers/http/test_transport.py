import gzip
import os
import socket
import ssl
from urllib.parse import urlsplit

import pytest

from providers import Failure
from providers.http.pools import Route
from tests.model_server import Drip, Hang, ModelServer, Raw
from tests.providers.helpers import QUESTION, failure, in_turn

pytestmark = pytest.mark.usefixtures("quick_backoff")


@pytest.fixture(autouse=True)
def no_network_settings(monkeypatch):
    for name in list(os.environ):
        if name.upper().endswith(("_PROXY", "_CA_BUNDLE")):
            monkeypatch.delenv(name)


@pytest.fixture
def tls_server(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, certificate.with_name("key.pem"))
    with ModelServer(tls=context) as server:
        yield server


def test_an_untrusted_certificate_gets_no_key(tls_server, client_for):
    error = failure(client_for("OPENAI", url=tls_server.url))
    assert (error.kind, tls_server.calls) == (Failure.SETUP, [])
    assert "not trusted" in str(error)


def test_tls_with_a_private_authority(tls_server, client_for, certificate, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate))
    tls_server.answer = in_turn("fine", Drip())
    assert client_for("OPENAI", url=tls_server.url).complete(QUESTION).text == "fine"
    error = failure(client_for("OPENAI", url=tls_server.url, timeoutSeconds=0.3))
    assert "timeoutSeconds" in str(error)


def test_a_missing_certificate_file_is_named(tls_server, client_for, tmp_path, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "missing.pem"))
    error = failure(client_for("OPENAI", url=tls_server.url))
    assert error.kind is Failure.SETUP
    assert "not found" in str(error)


def test_the_proxy_is_chosen_once(server, client_for, closed_url, monkeypatch):
    """The scripted server plays the proxy, so the `.invalid` name is never looked up."""
    monkeypatch.setenv("HTTP_PROXY", server.url.replace("http://", "me:p%40ss@"))
    client = client_for("OLLAMA", url="http://model.invalid")
    monkeypatch.setenv("HTTP_PROXY", closed_url)
    client.complete(QUESTION)
    assert server.calls[0].headers["Host"] == "model.invalid"
    assert server.calls[0].headers["Proxy-Authorization"] == "Basic bWU6cEBzcw=="


def test_a_proxy_that_cannot_be_used_is_a_setup_fault(client_for, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "gopher://127.0.0.1:1")
    error = failure(client_for("OLLAMA", url="http://model.invalid"))
    assert (error.kind, "HTTP_PROXY" in str(error)) == (Failure.SETUP, True)


def test_a_compressed_reply_is_read(server, client_for):
    head = b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nConnection: close\r\n\r\n"
    server.answer = Raw(head + gzip.compress(b"fine"))
    assert client_for("HTTP").complete(QUESTION).text == "fine"


def test_a_dead_proxy_is_named_and_loopback_skips_it(server, client_for, closed_url, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", closed_url.replace("://", "://ann:hunter2@"))
    error = failure(client_for("OLLAMA", url="http://model.invalid"))
    assert error.kind is Failure.UNREACHABLE
    assert "HTTP_PROXY" in str(error)
    assert "hunter2" not in str(error)
    assert client_for("OLLAMA").complete(QUESTION).text == server.answer


def test_one_cases_cookies_do_not_reach_the_next(server, client_for):
    server.answer = Raw(b"HTTP/1.1 200 OK\r\nSet-Cookie: a=1\r\nConnection: close\r\n\r\nfine")
    client = client_for("HTTP")
    assert [client.complete(QUESTION).text for _ in range(2)] == ["fine", "fine"]
    assert "Cookie" not in server.calls[1].headers


def test_a_connection_that_timed_out_is_not_used_again(server, client_for):
    server.answer = in_turn(Hang(), "fine")
    client = client_for("OLLAMA", timeoutSeconds=0.5)
    failure(client)
    assert client.complete(QUESTION).text == "fine"


def test_a_server_that_goes_down_between_calls_is_unreachable(server, client_for):
    client = client_for("OLLAMA")
    client.complete(QUESTION)
    server.close()
    with socket.socket() as reserved:  # so that no other program can take the port
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", urlsplit(server.url).port))
        assert failure(client).kind is Failure.UNREACHABLE


def test_the_systems_own_setting_adds_an_authority(
    tls_server, client_for, certificate, monkeypatch
):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert client_for("OPENAI", url=tls_server.url).complete(QUESTION).text == tls_server.answer


def test_the_docker_host_is_not_reached_through_a_proxy(closed_url, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", closed_url)
    assert Route.to("http://host.docker.internal:11434").proxy is None
    assert Route.to("http://model.invalid").proxy == closed_url
