"""Settings for tests, which never touch the developer's own registry.

EVALREG_TEST_DATABASE_URL and EVALREG_TEST_BROKER_URL move them to PostgreSQL and Redis.
"""

import atexit
import os
import shutil
import tempfile

_home = tempfile.mkdtemp(prefix="evalreg-tests-")
atexit.register(shutil.rmtree, _home, ignore_errors=True)
for _name in list(os.environ):
    if _name.startswith("EVALREG_") and not _name.startswith(("EVALREG_TEST_", "EVALREG_LIVE_")):
        del os.environ[_name]
os.environ["EVALREG_HOME"] = _home
os.environ["EVALREG_DATABASE_URL"] = os.environ.get("EVALREG_TEST_DATABASE_URL", "")
os.environ["EVALREG_BROKER_URL"] = os.environ.get("EVALREG_TEST_BROKER_URL", "")

_checkout = os.getcwd()
os.chdir(_home)  # away from any .env
from config.settings import *  # noqa: E402, F403

os.chdir(_checkout)

if not os.environ["EVALREG_DATABASE_URL"]:
    # A file, so that threads get connections of their own as they do in use.
    DATABASES["default"]["TEST"] = {"NAME": os.path.join(_home, "test.sqlite3")}  # noqa: F405
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# Or each new test client lists every static file before its first request.
WHITENOISE_AUTOREFRESH = True
