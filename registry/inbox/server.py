"""Where the server of an inbox's database listens, if one runs from this home."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from filelock import FileLock, Timeout

from evaluation.common.files import replace_files
from registry.inbox.folder import Inbox


@contextmanager
def announced(inbox: Inbox, address: str) -> Iterator[None]:
    """The lock tells a live server from the address that a killed one left. The first keeps it."""
    with ExitStack() as stack:
        with inbox.locked(), suppress(Timeout):
            stack.enter_context(FileLock(inbox.path / "serving").acquire(blocking=False))
            replace_files({inbox.path / "address": address.encode()})
        yield


def server_address(inbox: Inbox) -> str | None:
    with inbox.locked():
        try:
            with FileLock(inbox.path / "serving").acquire(blocking=False):
                return None
        except Timeout:
            return (inbox.path / "address").read_text()
