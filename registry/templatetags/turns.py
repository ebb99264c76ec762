"""A case's messages, for the template that shows turns."""

from typing import Any

from django import template

from providers import read_messages
from registry.admin.shared.transcripts import Line, message_lines

register = template.Library()


@register.filter
def as_lines(messages: list[dict[str, Any]]) -> list[Line]:
    return list(message_lines(read_messages(messages)))
