"""The `evalreg` entry point."""

import os

from registry.cli import evalreg


def main() -> None:
    # Overwritten, not defaulted: inside a user's Django project it names their settings.
    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
    evalreg(prog_name="evalreg")
