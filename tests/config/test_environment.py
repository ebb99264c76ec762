import runpy
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from config import environment
from evaluation.common.errors import BadSetting
from evaluation.engine.environment import read_environment
from providers import Environment
from tests.registry.api.support import part


@pytest.fixture
def load(tmp_path, monkeypatch):
    """The settings that a shell and a `.env` give."""
    monkeypatch.chdir(tmp_path)

    def settings(dotenv=b"", **shell):
        (tmp_path / ".env").write_bytes(dotenv)
        shell = {"EVALREG_HOME": str(tmp_path / "home"), **shell}
        given = Environment(shell=shell, dotenv=read_environment().dotenv)
        monkeypatch.setattr(environment, "environment", given)
        return runpy.run_path(environment.__file__.replace("environment.py", "settings.py"))

    return settings


def test_the_defaults_are_embedded_and_leave_the_user_s_own_settings_alone(load, tmp_path):
    settings = load(b"DATABASE_URL=postgresql://theirs/app\nDEBUG=true\nSECRET_KEY=theirs\n")
    assert settings["DATABASES"]["default"]["NAME"] == str(tmp_path / "home" / "registry.sqlite3")
    assert settings["EVALREG_BROKER_URL"] == "filesystem://localhost"
    assert part(settings, "DEBUG", "EVALREG_REQUIRE_AUTH") == (False, None)
    assert settings["SECRET_KEY"] == (tmp_path / "home" / "secret_key").read_text()


def test_the_shell_wins_and_a_blank_value_is_unset(load):
    dotenv = "\ufeffEVALREG_STALL_SECONDS=8\r\nEVALREG_LEASE_SECONDS=7\r\nEVALREG_REQUIRE_AUTH=\r\n"
    settings = load(dotenv.encode(), EVALREG_LEASE_SECONDS="9", EVALREG_STALL_SECONDS=" ")
    names = ("EVALREG_LEASE_SECONDS", "EVALREG_STALL_SECONDS", "EVALREG_REQUIRE_AUTH")
    assert part(settings, *names) == (9, 8, None)


def test_the_file_cannot_copy_a_value_from_the_shell(load, monkeypatch):
    monkeypatch.setenv("THEIR_KEY", "secret")
    given = load(b"OPENAI_API_KEY=${THEIR_KEY}")["EVALREG_ENVIRONMENT"]
    assert given.get("OPENAI_API_KEY") == "${THEIR_KEY}"


def test_a_file_that_is_not_utf8_is_named(load):
    with pytest.raises(BadSetting, match=r"\.env as UTF-8"):
        load("EVALREG_REQUIRE_AUTH=true".encode("utf-16"))


def test_an_https_origin_is_spelt_as_browsers_do_and_secures_the_cookies(load):
    settings = load(EVALREG_TRUSTED_ORIGINS="https://Evals.example/")
    assert settings["CSRF_TRUSTED_ORIGINS"] == ["https://evals.example"]
    assert settings["SESSION_COOKIE_SECURE"]
    assert settings["EVALREG_HTTPS_ONLY"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("EVALREG_REQUIRE_AUTH", "maybe"),
        ("EVALREG_LEASE_SECONDS", "0"),
        ("EVALREG_STALL_SECONDS", "ten"),
        ("EVALREG_TRUSTED_ORIGINS", "evals.example"),
        ("EVALREG_TRUSTED_PROXIES", "*"),
        ("EVALREG_HOME", ".env/inside-a-file"),
        ("EVALREG_DATABASE_URL", "mysql://user:hush@localhost/app"),
        ("EVALREG_DATABASE_URL", "postgresql://user:hush/hush@localhost/app"),
        ("EVALREG_DATABASE_URL", "postgresql://user:hush@localhost"),
        ("EVALREG_DATABASE_URL", "sqlite://"),
        ("EVALREG_DATABASE_URL", "sqlite://:memory:"),
        ("EVALREG_BROKER_URL", "amqp://user:hush@localhost"),
        ("EVALREG_BROKER_URL", "redis://:hush/hush@localhost/0"),
        ("EVALREG_BROKER_URL", "redis://:hush@localhost/first"),
    ],
)
def test_a_bad_setting_is_named_without_its_password(load, name, value):
    with pytest.raises(BadSetting, match=name) as error:
        load(**{name: value})
    assert "hush" not in str(error.value)


def test_processes_that_start_together_agree_on_one_private_secret_key(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(environment.secret_key, [tmp_path] * 8))) == 1
    assert stat.S_IMODE((tmp_path / "secret_key").stat().st_mode) == 0o600
