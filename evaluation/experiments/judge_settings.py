"""How a judge's settings enter the digests, so that another judge means another rubric."""

from collections.abc import Mapping
from typing import Any, Protocol

from evaluation.checks.judge import judge_digest, judged_checks_digest

DEFAULT_PROVIDER = "OLLAMA"


class Checked(Protocol):
    @property
    def checks_digest(self) -> str: ...

    @property
    def needs_judge(self) -> bool: ...


def judge_version(judge: Mapping[str, Any] | None) -> str:
    """The default provider spelt out, a longer wait or another price is the same judge."""
    given = {key: value for key, value in (judge or {}).items() if key != "pricing"}
    given["provider"] = given.get("provider") or DEFAULT_PROVIDER
    given["modelName"] = str(given.get("modelName") or "").strip()
    options = given.get("runConfig")
    if isinstance(options, Mapping):
        given["runConfig"] = {
            k: v for k, v in options.items() if k != "timeoutSeconds" and v is not None
        }
    return judge_digest({k: v for k, v in given.items() if v not in (None, "", {})})


def checks_under_judge(case: Checked, version: str) -> str:
    if not case.needs_judge:
        return case.checks_digest
    return judged_checks_digest(case.checks_digest, version)
