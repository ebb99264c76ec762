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

    from registry.cli import evalreg

    evalreg(prog_name="evalreg")
