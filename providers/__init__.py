"""Calls to models and applications, behind one contract."""

from providers.client import Client, connect, setup_fault
from providers.contract import (
    Caller,
    Failure,
    ModelSettings,
    ProviderError,
    Reply,
    Request,
    Stopped,
)
from providers.conversation import ToolCall, Turn, message_faults, turns_of, with_ids
from providers.dialects.application import reported_calls
from providers.environment import Environment
from providers.http.address import is_loopback
from providers.run_config import effective_config, without_secrets
from providers.table import APPLICATIONS, PROVIDER_NAMES, PYTHON
from providers.validation import settings_faults, unsent_keys

__all__ = [
    "APPLICATIONS",
    "PROVIDER_NAMES",
    "PYTHON",
    "Caller",
    "Client",
    "Environment",
    "Failure",
    "ModelSettings",
    "ProviderError",
    "Reply",
    "Request",
    "Stopped",
    "ToolCall",
    "Turn",
    "connect",
    "effective_config",
    "is_loopback",
    "message_faults",
    "reported_calls",
    "settings_faults",
    "setup_fault",
    "turns_of",
    "unsent_keys",
    "with_ids",
    "without_secrets",
]
