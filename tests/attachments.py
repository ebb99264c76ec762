"""Small real files of each kind, and a reader of the files in any request."""

import base64
import io
import json
import re

from PIL import Image

from providers import Attachment
from providers.attachments import digest_of


def picture(colour="red", kind="PNG", size=(16, 16)):
    """`kind` is PNG, JPEG, WEBP, GIF or PDF."""
    Image.new("RGB", size, colour).save(file := io.BytesIO(), kind)
    return file.getvalue()


RED, BLUE, PDF = picture(), picture("blue"), picture(kind="PDF")


def encoded(content):
    return base64.b64encode(content).decode()


def data_url(content, media_type="image/png"):
    return f"data:{media_type};base64,{encoded(content)}"


def reference(name, content):
    return f"{name}@sha256:{digest_of(content)}"


def image_turn(url, text="What is it?", **options):
    image = {"type": "image_url", "image_url": {"url": url, **options}}
    return {"role": "user", "content": [{"type": "text", "text": text}, image]}


def files_in(call):
    """The bytes of each file that the model server was sent, in order."""
    found = re.findall(r'[",]([A-Za-z0-9+/]{60,}=*)"', json.dumps(call.body))
    return list(map(base64.b64decode, found))


class Held:
    """Files that are held in memory."""

    def __init__(self, *contents):
        self.contents = {digest_of(content): content for content in contents}

    def read(self, attachment):
        return self.contents[attachment.digest]

    def size(self, attachment):
        return len(self.read(attachment))


def attachment(name, content):
    return Attachment.of(reference(name, content), Held(content))
