"""What a server's rejection means for the caller, and what the user can do about it."""

from typing import NamedTuple

from providers.contract import Failure
from providers.http.address import Variables
from providers.wire.bodies import Rejection


class Advice(NamedTuple):
    kind: Failure
    text: str


UNFINISHED = (202, 206)
"""These statuses are successes whose body is only a receipt, or a part of the answer."""

_NO_QUOTA = (
    *("insufficient_quota", "credit balance", "billing_error", "billing_hard_limit_reached"),
    *("api usage limits", "enforced_spend_limit_reached"),
)
_BAD_KEY = ("api key not valid", "incorrect api key", "api key expired")
# Gemini names the quota only in its details. OpenRouter's is free-models-per-day.
_DAILY_QUOTA = ("PerDay", "-per-day")
_WITHHELD = (
    *("content_filter", "content_policy_violation", "content filtering policy"),
    *("flagged as potentially violating", "json_validate_failed"),
    *("bio_policy", "cyber_policy", "misalignment_policy_violation"),
)
_BAD_SETTING = ("unsupported_parameter", "unsupported_value", "unsupported parameter")
_MODEL_SETTINGS = ("temperature", "top_p", "top_k", "reasoning.effort", "effort")


def is_overflow(rejection: Rejection) -> bool:
    return rejection.mentions(
        "context_length_exceeded",
        "context length",
        "context window",
        "context size",
        "prompt is too long",
    )


def withholds_answer(rejection: Rejection) -> bool:
    """Whether the server turned down this one answer, which its user would not get either."""
    by_status = rejection.status in (200, 400, 403)
    return by_status and (rejection.flagged or rejection.mentions(*_WITHHELD))


def blames_the_account(rejection: Rejection) -> bool:
    return rejection.mentions(*_NO_QUOTA, *_BAD_KEY)


def advise(rejection: Rejection, variables: Variables) -> Advice:
    status = rejection.status
    if status == 402 or rejection.mentions(*_NO_QUOTA):
        return Advice(Failure.QUOTA, "Add credit or raise the account's quota.")
    if status == 429 and any(name in rejection.text for name in _DAILY_QUOTA):
        return Advice(Failure.QUOTA, "The day's quota is spent. Raise it, or resume tomorrow.")
    if status == 429 or rejection.mentions("rate_limit_exceeded"):
        return Advice(Failure.RATE_LIMITED, "Lower the concurrency or try again later.")
    if status in (408, 409) or status >= 500:
        return Advice(Failure.TRANSIENT, "Try again later.")
    if status in UNFINISHED:
        return Advice(
            Failure.SETUP,
            f"That is not a whole answer. Set {variables.url} to an address that waits for it.",
        )
    if 300 <= status < 400:
        return Advice(
            Failure.SETUP, f"Redirects are not followed. Set {variables.url} to the final address."
        )
    if status in (401, 403) or rejection.mentions(*_BAD_KEY):
        return Advice(Failure.SETUP, f"Check {variables.key or variables.url}.")
    if status == 407:
        return Advice(Failure.SETUP, "Check the credentials in HTTPS_PROXY or HTTP_PROXY.")
    if status in (404, 405) or rejection.mentions("model_not_found"):
        return Advice(Failure.SETUP, f"Check the model name and {variables.url}.")
    if status == 413 or is_overflow(rejection):
        return Advice(
            Failure.REQUEST, "Shorten the input, or use a model with a larger context window."
        )
    if rejection.mentions(*_BAD_SETTING, *_MODEL_SETTINGS):
        return Advice(Failure.SETUP, "Change or remove that setting for this model.")
    if status >= 400 or rejection.mentions("invalid_prompt"):
        return Advice(Failure.REQUEST, "Check this case's input and the run's settings.")
    return Advice(Failure.TRANSIENT, "Try again later.")


def as_the_server_says(kind: Failure, should_retry: str | None) -> Failure:
    """`should_retry` is the header x-should-retry, which outranks what a status suggests."""
    if should_retry == "true" and kind in (Failure.SETUP, Failure.REQUEST):
        return Failure.TRANSIENT
    if should_retry == "false" and kind in (Failure.RATE_LIMITED, Failure.TRANSIENT):
        return Failure.SETUP
    return kind
