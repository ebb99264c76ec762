"""What every provider promises about images and PDFs."""

import base64
import json
from dataclasses import replace

import pytest

from providers import Failure, Request, message_faults
from providers.attachments import digest_of, without_files
from tests.attachments import (
    BLUE,
    PDF,
    RED,
    Held,
    attachment,
    data_url,
    encoded,
    files_in,
    image_turn,
    picture,
    reference,
)
from tests.providers.helpers import failure

MODELS = ("OLLAMA", "OPENAI", "OPENAI_COMPATIBLE", "ANTHROPIC")
IMAGE, DOCUMENT = attachment("cats/secret.png", RED), attachment("secret.pdf", PDF)
PDF_URL = data_url(PDF, "application/pdf")
AS_A_FILE = {"filename": f"{digest_of(PDF)[:16]}.pdf", "file_data": PDF_URL}


def asking(*attachments):
    return Request("Read it.", input_payload={"q": 1}, attachments=attachments)


def source(media_type, content):
    return {"type": "base64", "media_type": media_type, "data": encoded(content)}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "OPENAI",
            [
                {"type": "input_image", "image_url": data_url(RED), "detail": "auto"},
                {"type": "input_file", **AS_A_FILE},
                {"type": "input_text", "text": "Read it."},
            ],
        ),
        (
            "OPENAI_COMPATIBLE",
            [
                {"type": "image_url", "image_url": {"url": data_url(RED)}},
                {"type": "file", "file": AS_A_FILE},
                {"type": "text", "text": "Read it."},
            ],
        ),
        (
            "ANTHROPIC",
            [
                {"type": "image", "source": source("image/png", RED)},
                {"type": "document", "source": source("application/pdf", PDF)},
                {"type": "text", "text": "Read it."},
            ],
        ),
    ],
)
def test_each_dialect_has_its_own_form(server, client_for, name, content):
    client_for(name).complete(asking(IMAGE, DOCUMENT))
    [call] = server.calls
    assert call.body.get("input", call.body.get("messages")) == [
        {"role": "user", "content": content}
    ]


def test_ollama_gets_images_beside_the_text(server, client_for):
    client_for("OLLAMA").complete(asking(IMAGE))
    assert server.calls[0].body["messages"] == [
        {"role": "user", "content": "Read it.", "images": [encoded(RED)]}
    ]


def test_an_application_gets_them_under_attachments(server, client_for):
    client_for("HTTP").complete(asking(IMAGE))
    file = {"name": f"{IMAGE.digest[:16]}.png", "mediaType": "image/png", "data": encoded(RED)}
    assert server.calls[0].body == {"q": 1, "attachments": [file]}


def test_files_in_messages_keep_their_turns_and_tell_no_name(server, client_for, provider):
    earlier = [image_turn(reference("secret.png", BLUE)), {"role": "assistant", "content": "Sky."}]
    client_for(provider).complete(replace(asking(IMAGE), messages=earlier, files=Held(BLUE)))
    [call] = server.calls
    assert files_in(call) == [BLUE, RED]
    assert "secret" not in json.dumps(call.body)


@pytest.mark.parametrize("name", ["OPENAI", "OPENAI_COMPATIBLE"])
def test_an_image_keeps_its_detail(server, client_for, name):
    turn = image_turn(reference("a.png", RED), detail="low")
    client_for(name).complete(Request("", messages=[turn], files=Held(RED)))
    assert '"detail": "low"' in json.dumps(server.calls[0].body)


@pytest.mark.parametrize("file", [DOCUMENT, attachment("a.gif", picture(kind="GIF"))])
def test_ollama_is_never_sent_what_it_cannot_show(server, client_for, file):
    assert "Ollama cannot show a model" in str(failure(client_for("OLLAMA"), asking(file)))
    assert server.calls == []


@pytest.mark.parametrize("name", MODELS)
def test_ollama_is_known_behind_every_dialect(server, client_for, name):
    server.capabilities = ["completion"]
    error = failure(client_for(name), asking(IMAGE))
    assert (error.kind, "tiny cannot see images" in str(error)) == (Failure.SETUP, True)

    server.capabilities = ["completion", "vision"]
    assert "a PDF" in str(failure(client_for(name), asking(DOCUMENT)))
    assert server.calls == []
    client_for(name).complete(asking(IMAGE))
    assert files_in(server.calls[0]) == [RED]


def test_a_request_is_recorded_with_digests(server, client_for, provider):
    client_for(provider).complete(asking(IMAGE))
    recorded = json.dumps(without_files(server.calls[0].body))
    assert encoded(RED) not in recorded
    assert f"[sha256:{digest_of(RED)}]" in recorded


def test_a_file_is_found_inside_text_and_across_lines():
    mark = f"[sha256:{digest_of(PDF)}]"
    assert without_files(f"See {encoded(PDF)}, please.") == f"See {mark}, please."
    assert without_files(base64.encodebytes(PDF).decode().strip()) == mark
    assert without_files("Go to /9j/help now") == "Go to /9j/help now"


@pytest.mark.parametrize(
    "turn",
    [
        image_turn("a.png") | {"role": "assistant"},
        {"role": "user", "content": [{"type": "file", "file": {"file_id": "file-1"}}]},
        {"role": "user", "content": [{"type": "input_audio", "input_audio": {"data": "x"}}]},
    ],
)
def test_a_part_that_could_not_be_sent_is_refused(turn):
    assert "Its content must be text" in message_faults([turn])[0]
