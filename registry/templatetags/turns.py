"""A case's messages, for the template that shows turns."""

from typing import Any

from django import template

from registry.admin.shared.transcripts import Line, conversation_lines

register = template.Library()


@register.filter
def as_lines(messages: list[dict[str, Any]]) -> list[Line]:
    return list(conversation_lines(messages))
