"""Calls to models and applications, behind one contract."""

from providers.attachments import Attachment, AttachmentError, Files
from providers.catalog import (
    APPLICATIONS,
    CODE_PROVIDERS,
    COMMAND,
    PROVIDER_NAMES,
    PYTHON,
    attachment_fault,
    settings_faults,
    unsent_keys,
)
from providers.client import connect, setup_fault
from providers.contract import (
    Caller,
    Environment,
    Failure,
    ModelSettings,
    ProviderError,
    Reply,
    Request,
    Stopped,
)
from providers.conversation import (
    CallUsage,
    Message,
    Step,
    ToolCall,
    ToolResult,
    message_faults,
    read_messages,
    with_ids,
)
from providers.dialects.application import is_only_an_error, reports_error
from providers.http.address import is_loopback
from providers.model_calls import Dialect, Interceptor, ModelCall
from providers.run_config import effective_config, without_secrets
from providers.tool_reports import reported_calls

__all__ = [
    "APPLICATIONS",
    "CODE_PROVIDERS",
    "COMMAND",
    "PROVIDER_NAMES",
    "PYTHON",
    "Attachment",
    "AttachmentError",
    "CallUsage",
    "Caller",
    "Dialect",
    "Environment",
    "Failure",
    "Files",
    "Interceptor",
    "Message",
    "ModelCall",
    "ModelSettings",
    "ProviderError",
    "Reply",
    "Request",
    "Step",
    "Stopped",
    "ToolCall",
    "ToolResult",
    "attachment_fault",
    "connect",
    "effective_config",
    "is_loopback",
    "is_only_an_error",
    "message_faults",
    "read_messages",
    "reported_calls",
    "reports_error",
    "settings_faults",
    "setup_fault",
    "unsent_keys",
    "with_ids",
    "without_secrets",
]
