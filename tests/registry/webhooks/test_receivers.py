"""Reading the receivers' variables, signing, and one request to a real receiver."""

import pytest

from evaluation.common.errors import BadSetting
from providers import Environment, ModelSettings, setup_fault
from providers.http.redaction import secrets_in
from registry.services.webhooks import receivers
from registry.services.webhooks.receivers import read_receivers
from tests.webhook_server import PATH, SECRET, WebhookServer

URL, KEY = "EVALREG_WEBHOOK_TEAM_URL", "EVALREG_WEBHOOK_TEAM_SECRET"


def receiver_of(variables):
    (receiver,) = read_receivers(Environment(variables, {}))
    return receiver


@pytest.fixture
def server():
    with WebhookServer() as made:
        yield made


def test_the_standards_own_example_gets_its_published_signature(server):
    receiver = receiver_of({URL: server.url, KEY: "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"})

    signed = receiver.signature("msg_p5jXN8AQM9LWM0D4loKWxJek", 1614265330, b'{"test": 2432232314}')

    assert signed == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="


@pytest.mark.parametrize(
    ("ours", "theirs", "verifies"),
    [
        (SECRET, SECRET, True),
        (SECRET.rstrip("="), SECRET, True),
        ("a plain secret, é", "a plain secret, é".encode(), True),
        ("0123456789abcdef" * 3, "0123456789abcdef" * 3, True),
        ("0123456789abcdef" * 3, b"0123456789abcdef" * 3, True),
        (SECRET, "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", False),
    ],
)
def test_the_reference_library_verifies_a_request(server, ours, theirs, verifies):
    server.secret = theirs

    outcome = receiver_of({URL: f"{server.url}?to=a%2Fb", KEY: ours}).post("msg_1", b'{"a": 1}')

    (post,) = server.posts
    assert (outcome, post.is_signed, post.target) == ((200, ""), verifies, f"{PATH}?to=a%2Fb")


def test_receivers_come_from_the_shell_and_the_file_and_a_blank_is_unset(server):
    other = {"EVALREG_WEBHOOK_ON_CALL_URL": server.url, "EVALREG_WEBHOOK_ON_CALL_SECRET": SECRET}
    blank = {"EVALREG_WEBHOOK_OFF_URL": " ", "EVALREG_WEBHOOK_OFF_SECRET": ""}

    found = read_receivers(Environment(server.variables | blank, other))

    assert [each.name for each in found] == ["ON_CALL", "TEAM"]
    assert PATH not in repr(found)


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({URL: "http://127.0.0.1/hidden"}, f"needs a secret in {KEY}"),
        ({KEY: "hidden"}, f"{URL} is not"),
        ({"EVALREG_WEBHOOK_URL": "http://127.0.0.1/hidden"}, "need a name"),
        ({URL: "http://127.0.0.1/", KEY: "whsec_hidden!"}, "not base64"),
        ({URL: "http://127.0.0.1/", KEY: "whsec_"}, "not base64"),
        *(
            ({URL: url, KEY: SECRET}, f"{URL} is not an address")
            for url in (
                "127.0.0.1/hidden",
                "127.0.0.1/hidden?next=http://127.0.0.1",
                "ftp://127.0.0.1/hidden",
                "http:///hidden",
                "http://127.0.0.1:hidden/",
                "http://127.0.0.1/hidden part",
            )
        ),
    ],
)
def test_a_receiver_that_could_never_work_is_refused_without_its_values(variables, words):
    with pytest.raises(BadSetting) as refusal:
        read_receivers(Environment(variables, {}))

    assert words in str(refusal.value)
    assert "hidden" not in str(refusal.value)


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (307, "A redirect is not followed"),
        (404, f"answered 404. Check {URL}"),
        (503, "answered 503"),
        (None, "did not answer within"),
        (f"no HTTP, but {PATH}\r\n\r\n".encode(), "broke before a whole reply"),
        (f"HTTP/1.0 500 No\r\nnot a header {PATH}\r\n\r\n".encode(), "answered 500"),
        ("stopped", f"Cannot connect to the receiver. Start the server, or check {URL}"),
    ],
)
def test_a_failure_has_a_cause_that_holds_no_part_of_the_address(
    server, monkeypatch, caplog, answer, words
):
    server.answer = answer
    if answer is None:
        monkeypatch.setattr(receivers, "WAIT_SECONDS", 0.2)
    elif answer == "stopped":
        server.stop()

    cause = receiver_of(server.variables).post("msg_1", b"{}").cause

    assert words in cause
    assert [part for part in ("127.0.0.1", PATH) if part in cause + caplog.text] == []
    assert len(server.posts) <= 1


def test_the_body_of_a_reply_is_not_waited_for(server):
    server.answer = b"HTTP/1.1 200 OK\r\nContent-Length: 99999999999\r\n\r\nand no more"

    assert receiver_of(server.variables).post("msg_1", b"{}") == (200, "")


@pytest.mark.parametrize("endpoint", ["team", "webhook_team", "EVALREG_WEBHOOK_TEAM", "../TEAM"])
def test_no_run_can_name_a_receiver_as_its_endpoint(server, endpoint):
    settings = ModelSettings("OPENAI_COMPATIBLE", "m", endpoint=endpoint)

    assert "endpoint" in setup_fault(settings, Environment(server.variables, {}))


def test_an_application_that_prints_the_variables_has_both_masked(server):
    assert secrets_in(server.variables) == [server.url, SECRET]
