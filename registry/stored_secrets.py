"""Taking secrets out of the parts of a report that the registry stores as they were sent.

The sender may be an older evalreg, which knew fewer spellings of a secret. A migration uses these.
"""

from typing import Any

from evaluation.casefiles import CaseFileError
from evaluation.common.errors import InvalidInput
from evaluation.reports.repository import web_address
from evaluation.suites.document import parse_override, recorded_overrides
from providers import without_secrets


def scrubbed_header(header: dict[str, Any]) -> dict[str, Any]:
    scrubbed = header | {"model": without_secrets(header["model"])}
    if "origin" in header:
        scrubbed["origin"] = scrubbed_origin(header["origin"])
    return scrubbed


def scrubbed_origin(origin: dict[str, Any]) -> dict[str, Any]:
    if "repository" in origin:
        origin = origin | {"repository": web_address(origin["repository"])}
    if not isinstance(overrides := origin.get("overrides"), list):
        return origin
    return origin | {"overrides": [_scrubbed_override(str(typed)) for typed in overrides]}


def _scrubbed_override(typed: str) -> str:
    try:
        key, value = parse_override(typed)
    except (CaseFileError, InvalidInput):
        return str(without_secrets(typed))
    return recorded_overrides({key: value})[0]
