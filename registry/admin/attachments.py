"""A stored image or PDF, and a picture of a PDF's pages."""

import subprocess
import sys
from typing import Any

from django.http import Http404, HttpRequest, HttpResponseBase

from providers.attachments import PDF
from registry.admin import pdf_pages
from registry.admin.shared.pages import AdminView
from registry.downloads import served, stored_file
from registry.errors import NotFound

MOST_PAGES = 10
DRAWING_SECONDS = 20


class AttachmentFile(AdminView):
    """With `?as=picture` or `?as=thumbnail`, a PDF comes as a PNG."""

    def get(self, request: HttpRequest, digest: str, **_: Any) -> HttpResponseBase:
        try:
            file = stored_file(digest)
        except NotFound as error:
            raise Http404(str(error)) from None
        pages = {"picture": MOST_PAGES, "thumbnail": 1}.get(request.GET.get("as", ""))
        if pages and file.media_type == PDF:
            return served(_drawn(bytes(file.content), pages), "image/png", digest)
        return served(file.content, file.media_type, digest)


def _drawn(pdf: bytes, pages: int) -> bytes:
    line = [sys.executable, "-P", pdf_pages.__file__, str(pages)]
    try:
        return subprocess.run(
            line, input=pdf, capture_output=True, timeout=DRAWING_SECONDS, check=True
        ).stdout
    except subprocess.SubprocessError:
        raise Http404("This PDF cannot be drawn. It may be damaged or encrypted.") from None
