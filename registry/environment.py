"""Where the registry keeps its files. It is found without Django."""

from pathlib import Path

from evaluation.common.errors import BadSetting
from providers import Environment

DATABASE_FILE = "registry.sqlite3"


def home(environment: Environment) -> Path:
    if given := environment.get("EVALREG_HOME"):
        path = Path(given).expanduser()
    else:
        import platformdirs

        path = platformdirs.user_data_path("evalreg", False)
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise BadSetting(f"Cannot use {path} as EVALREG_HOME: {error}") from error
    return path.resolve()
