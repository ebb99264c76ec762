"""Images and PDFs, each stored once, in the database so that its backup holds them."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import Error as DatabaseError
from django.db import connection, models
from django.utils import timezone

from providers import Attachment, AttachmentError, Failure, ProviderError


class StoredFile(models.Model):
    digest = models.CharField(max_length=64, unique=True)
    media_type = models.CharField(max_length=20)
    size = models.PositiveIntegerField()
    sent_at = models.DateTimeField(
        default=timezone.now, help_text="A prune spares a new file that no case has yet."
    )
    # It is last, because SQLite reads through a long value to reach the columns after it.
    content = models.BinaryField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"File {self.digest[:16]}"


class StoredFiles:
    """The registry's files, for the cases that it runs."""

    def read(self, attachment: Attachment) -> bytes:
        return bytes(_column("content", attachment))

    def size(self, attachment: Attachment) -> int:
        return int(_column("size", attachment))


def _column(name: str, attachment: Attachment) -> bytes:
    with _on_any_thread():
        found = StoredFile.objects.filter(digest=attachment.digest).values_list(name, flat=True)
        if (value := found.first()) is None:
            raise AttachmentError(f"The registry does not have {attachment.name!r:.200}.")
        return value


@contextmanager
def _on_any_thread() -> Iterator[None]:
    """The engine's threads come and go, so none may keep a connection that it opened."""
    had_one = connection.connection is not None
    try:
        yield
    except DatabaseError:
        cause = "An attachment could not be read from the database. Check that it is up."
        raise ProviderError(cause, Failure.UNREACHABLE) from None
    finally:
        if not had_one:
            connection.close()
