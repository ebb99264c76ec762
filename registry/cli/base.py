"""What commands share: safe output, turning refusals into exit 2, and starting Django."""

import atexit
import errno
import gc
import io
import os
import sys
from typing import Any

import click

from evaluation.casefiles import CaseFileError
from evaluation.common.errors import BadSetting, InvalidInput
from evaluation.reports.report import ReportError
from registry.errors import Refusal


class Refused(click.ClickException):
    exit_code = 2


class Commands(click.Group):
    def main(self, *arguments: Any, **options: Any) -> Any:
        _protect_streams()
        return super().main(*arguments, **options)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, MemoryError):
            raise
        except (KeyboardInterrupt, click.Abort):
            click.echo("Interrupted.", err=True)
            raise click.exceptions.Exit(130) from None
        except Exception as error:
            # Python's own exit code for a crash is 1, which CI would read as a regression.
            if os.environ.get("EVALREG_TRACEBACK"):
                import traceback

                traceback.print_exc()
            raise Refused(describe(error)) from error


class _Pipe(io.FileIO):
    """A reader that leaves early, as `head` does, changes neither the run nor its exit code."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            # Windows reports a closed pipe as EINVAL.
            if error.errno not in (errno.EPIPE, errno.ECONNRESET, errno.EINVAL):
                raise
            return len(data)


def _protect_streams() -> None:
    """Makes stdout and stderr safe to write to, whatever happens at their other end."""
    for name in ("stdout", "stderr"):
        if not isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            continue
        # A model's text must not crash a terminal whose encoding lacks its characters.
        stream.reconfigure(errors="backslashreplace")
        if not stream.isatty() and not stream.seekable():
            pipe = io.BufferedWriter(_Pipe(stream.fileno(), "w", closefd=False))
            setattr(sys, name, io.TextIOWrapper(pipe, stream.encoding, stream.errors, None, True))


def describe(error: Exception) -> str:
    if isinstance(error, Refusal | BadSetting | InvalidInput | CaseFileError | ReportError):
        return str(error)
    if "django" in sys.modules:
        from django.db import Error as DatabaseError

        if isinstance(error, DatabaseError):
            return f"Cannot use the database (EVALREG_DATABASE_URL, EVALREG_HOME): {error}"
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}." if error.filename else str(error)
    return f"evalreg broke: {error!r}. Set EVALREG_TRACEBACK=1 to see where."


def start_django() -> None:
    import django
    from django.db import connections

    django.setup()
    gc.freeze()  # modules never become garbage
    # Closing the database folds SQLite's log into its file.
    atexit.register(connections.close_all)


def open_registry() -> int:
    """Starts Django on an up-to-date database, and returns how many runs it had to ingest."""
    start_django()
    from registry.services.database import migrate, with_retries
    from registry.services.ingest.inbox import ingest_inbox

    migrate()
    return with_retries(ingest_inbox)
