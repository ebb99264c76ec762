#!/usr/bin/env python
"""Django's command line. An installed copy has the same as `evalreg manage`."""

import os
import sys

from registry.cli.manage import run_django_command

if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
    run_django_command(sys.argv)
