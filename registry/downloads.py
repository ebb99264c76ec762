"""Serves a stored image or PDF so that it cannot act in the registry's name."""

from django.http import HttpResponse
from django.utils.http import content_disposition_header

from providers.attachments import PDF, neutral_name
from registry.errors import NotFound
from registry.models import StoredFile

# In a sandbox a document has an origin of its own, and runs no script.
POLICY = "sandbox; default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"


def stored_file(digest: str) -> StoredFile:
    if (file := StoredFile.objects.filter(digest=digest).first()) is None:
        raise NotFound("The registry has no such file.")
    return file


def served(content: bytes | memoryview, media_type: str, digest: str) -> HttpResponse:
    """`media_type` was read from the bytes. A PDF is saved, and never opened in the page."""
    name = neutral_name(digest, media_type)
    headers = {
        "Content-Disposition": content_disposition_header(media_type == PDF, name),
        "Content-Security-Policy": POLICY,
        "X-Content-Type-Options": "nosniff",
        "Cross-Origin-Resource-Policy": "same-origin",
        "Cache-Control": "private, max-age=600",
    }
    return HttpResponse(bytes(content), media_type, headers=headers)
