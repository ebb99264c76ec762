"""The keys of `runConfig` that mean something. Any other key is the user's metadata."""

import difflib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from providers.http.redaction import MASK

DEFAULT_TIMEOUT_SECONDS = 300
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
# With these, the answer would not be that model's to that prompt, or the provider would keep it.
_OURS_TO_SET = {
    *("model", "models", "messages", "input", "prompt", "system", "instructions"),
    *("previousresponseid", "conversation", "tools", "functions"),
    *("stream", "background", "store"),
}
_KEY_OWNERS = "api|secret|access|private|subscription|auth|license|master|account|app|service"
_TOKEN_OWNERS = "access|auth|api|bearer|session|refresh|security|secret|private|hf|github|jwt"
_SECRET_NAME = re.compile(
    rf".*(({_KEY_OWNERS}|openai|anthropic|azure|gemini)keys?|({_TOKEN_OWNERS})tokens?)"
    r"|.*(secrets?|password|passwd|passphrase|headers|authorization|credentials?|cookies?)"
    r"|key|token|auth|authentication|bearer|jwt|pwd"
)
# Whatever their name: a login or a key in an address, a Bearer token, and a vendor's key.
_SECRET_TEXT = re.compile(
    r"(?<=://)[^/\s:@]*+:[^/\s@]++(?=@)"
    r"|(?P<kept>[?&](?i:(?:api[-_]?)?key|(?:access_)?token|sig)=)[^&#\s]+"
    r"|\bBearer [\w.~+/=-]{16,}|\bsk-[\w-]{20,}"
)


@dataclass(frozen=True)
class Key:
    expects: str
    accepts: Callable[[Any], bool]
    other_names: tuple[str, ...] = ()
    shapes_answer: bool = True


def _whole_number(low: int, high: int, *other_names: str) -> Key:
    return Key(
        f"a whole number from {low} to {high}",
        lambda value: type(value) is int and low <= value <= high,
        other_names,
    )


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


KEYS = {
    "numPredict": _whole_number(
        1, 10_000_000, "maxTokens", "maxOutputTokens", "maxCompletionTokens", "maxNewTokens"
    ),
    "contextWindow": _whole_number(1, 100_000_000, "numCtx", "contextLength", "contextSize"),
    "topP": Key("a number from 0 to 1", lambda value: _is_number(value) and 0 <= value <= 1),
    "topK": _whole_number(0, 1_000_000),
    "seed": _whole_number(0, 2**32 - 1, "randomSeed"),
    "think": Key(
        "true, false, low, medium, high or max",
        lambda value: isinstance(value, bool) or value in ("low", "medium", "high", "max"),
        ("thinking",),
    ),
    "reasoningEffort": Key(
        f"one of {', '.join(EFFORTS)}", lambda value: value in EFFORTS, ("reasoning", "effort")
    ),
    "extraBody": Key("an object", lambda value: isinstance(value, Mapping)),
    "answerPath": Key(
        "a dotted path such as choices[0].text",
        lambda value: isinstance(value, str) and all(value.split(".")),
        ("responsePath", "outputPath", "jsonPath"),
    ),
    "timeoutSeconds": Key(
        "a number above 0 and at most 86400",
        lambda value: _is_number(value) and 0 < value <= 86_400,
        ("timeout", "timeoutMs", "timeoutSecs", "requestTimeout"),
        shapes_answer=False,
    ),
}


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


_SPELLINGS = {
    _letters(spelling): name
    for name, key in KEYS.items()
    for spelling in (name, *key.other_names)
    if name != "extraBody"  # suites may hold its near misses as metadata, so those only warn
} | {"temperature": "temperature", "temp": "temperature"}

# Short names are too close to ordinary words ("seed", "speed") to guess at typos.
_LONG_SPELLINGS = [spelling for spelling in _SPELLINGS if len(spelling) >= 10]


def run_config_faults(run_config: Any) -> list[str]:
    """Near misses are faults: as metadata, they would look applied and do nothing."""
    if run_config is None:
        return []
    if not isinstance(run_config, Mapping):
        return ['runConfig must be an object, such as {"numPredict": 128}.']
    return [fault for name, value in run_config.items() if (fault := _fault(str(name), value))]


def _fault(name: str, value: Any) -> str | None:
    if name == "extraBody" and isinstance(value, Mapping):
        return _extra_body_fault(value)
    if key := KEYS.get(name):
        return None if value is None or key.accepts(value) else f"{name} must be {key.expects}."
    meant = _meant(name)
    if meant == "temperature":
        return f"{name} is not a runConfig key. Set temperature beside runConfig."
    return f"{name} is not a runConfig key. Use {meant}." if meant else None


def _extra_body_fault(body: Mapping[str, Any]) -> str | None:
    if taken := [name for name in body if _letters(str(name)) in _OURS_TO_SET]:
        return f"extraBody may not set {taken[0]}, which evalreg sets itself."
    if without_secrets(body) != body:
        return "extraBody holds a key or a header. Put it in EVALREG_ENDPOINT_<NAME>_HEADERS."
    return None


def without_secrets(value: Any) -> Any:
    """Copies settings so that they can be stored, with no value of a key such as apiKey."""
    if isinstance(value, str):
        return _SECRET_TEXT.sub(rf"\g<kept>{MASK}", value)
    if isinstance(value, list):
        return list(map(without_secrets, value))
    if not isinstance(value, Mapping):
        return value
    return {
        name: MASK if inner and _holds_secret(name, value) else without_secrets(inner)
        for name, inner in value.items()
    }


def _holds_secret(name: Any, settings: Mapping[str, Any]) -> bool:
    """In a pair such as {"key": "Authorization", "value": ...}, the secret is the value."""
    if name == "key" and "value" in settings:
        return False
    if name == "value":
        name = settings.get("name") or settings.get("key")
    return bool(_SECRET_NAME.fullmatch(_letters(str(name))))


def _meant(name: str) -> str | None:
    letters = _letters(name)
    if letters in _SPELLINGS:
        return _SPELLINGS[letters]
    close = difflib.get_close_matches(letters, _LONG_SPELLINGS, n=1, cutoff=0.88)
    return _SPELLINGS[close[0]] if close else None


def effective_config(run_config: Mapping[str, Any] | None) -> dict[str, Any]:
    """The keys that can shape an answer, in one order and one spelling, fit for a digest."""
    return {
        name: int(value) if isinstance(value, float) and value.is_integer() else value
        for name in sorted(KEYS)
        if KEYS[name].shapes_answer and (value := (run_config or {}).get(name)) is not None
    }


def timeout_seconds(run_config: Mapping[str, Any] | None) -> float:
    return (run_config or {}).get("timeoutSeconds") or DEFAULT_TIMEOUT_SECONDS


def seed_for(seed: int | None, repeat: int) -> int | None:
    """Repeats that shared a seed would all give one answer, and hide the model's noise.

    The stride is odd, so no two repeats collide, and large, so seeds 1 and 2 share no repeat.
    """
    if seed is None or repeat == 0:
        return seed
    return (seed + repeat * 0x9E3779B1) % 2**31
