import io

import pytest
from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from PIL import Image

from registry.admin.shared.pages import page_of, url
from registry.services import attachments
from tests.attachments import PDF, RED, reference
from tests.factories import CaseFactory
from tests.registry.admin.support import Form, text_of


def address(name, content):
    return url("attachment", attachments.upload(name=name, stream=io.BytesIO(content)).digest)


def test_only_a_user_who_may_read_gets_a_file(login, settings):
    image = address("a.png", RED)
    assert Client().get(image).status_code == 302
    (stranger := Client()).force_login(
        User.objects.create(username="stranger", is_staff=True), settings.AUTHENTICATION_BACKENDS[1]
    )
    assert stranger.get(image).status_code == 403
    reply = login("viewer").get(image)
    assert (reply.content, reply["Content-Type"]) == (RED, "image/png")
    assert reply["Content-Security-Policy"].startswith("sandbox")
    assert reply["Cache-Control"].startswith("private")


def test_a_pdf_is_shown_as_a_picture_and_is_otherwise_saved(root):
    pdf = address("a.pdf", PDF)
    assert root.get(pdf)["Content-Disposition"].startswith("attachment")
    drawn = Image.open(io.BytesIO(root.get(f"{pdf}?as=picture").content))
    red, green, _ = drawn.getpixel((500, 500))
    assert (drawn.format, red > 240, green < 20) == ("PNG", True, True)
    assert root.get(f"{address('b.pdf', PDF[:40])}?as=picture").status_code == 404


@pytest.mark.parametrize(
    ("sent", "fault"),
    [
        ({"uploads": [SimpleUploadedFile("b.png", b"text")]}, "'b.png' is not a PNG"),
        ({"has_uploads": "1"}, "The files did not arrive"),
    ],
)
def test_a_case_is_not_saved_without_the_file_that_was_chosen(root, sent, fault):
    case = CaseFactory()
    form = Form(root.get(page_of(case, "edit")), "name")
    assert fault in text_of(form.send(name="Renamed", **sent))
    case.refresh_from_db()
    assert case.name != "Renamed"

    form.send(uploads=[SimpleUploadedFile("a.png", RED)])
    case.refresh_from_db()
    assert case.current.content["attachments"] == [reference("a.png", RED)]
