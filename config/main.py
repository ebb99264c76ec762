"""The `evalreg` entry point."""

import atexit
import gc
import os


def main() -> None:
    # By default, the collector keeps rereading modules and rows that are all still in use. It
    # would also go through all of them once more at the exit.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
    # Overwritten, not defaulted: inside a user's Django project it names their settings.
    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"

    try:
        from registry.cli import evalreg

        evalreg(prog_name="evalreg")
    except MemoryError:
        _leave(b"Error: evalreg ran out of memory. A run that had begun can be resumed.\n")
    except Exception as error:  # with too little memory, even an import can fail
        _leave(f"Error: evalreg could not start: {error!r}\n".encode(errors="replace"))


def _leave(message: bytes) -> None:
    """Exits 2 without using memory. Python would exit 1, which CI reads as a regression."""
    try:
        os.write(2, message)
    finally:
        os._exit(2)
