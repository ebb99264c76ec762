"""The notice of webhooks that have not arrived."""

from django import template

from registry.queries.webhooks import undelivered

register = template.Library()


@register.inclusion_tag("registry/parts/undelivered.html")
def undelivered_notice() -> dict[str, int]:
    return {"undelivered": undelivered().count()}
