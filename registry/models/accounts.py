"""Tokens and workers: who may call the registry, and who runs its batches."""

from django.conf import settings
from django.db import models

from registry.models.base import OrderedJSONField


class ApiToken(models.Model):
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    prefix = models.CharField(max_length=16, help_text="Enough of the token to recognise it.")
    digest = models.CharField(max_length=64, unique=True, editable=False)
    # The names of the groups whose rights it may use. With null, it has all its user's rights.
    groups = OrderedJSONField(null=True, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)
    revoked_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        verbose_name = "API token"

    def __str__(self) -> str:
        return f"{self.prefix}…"

    @property
    def status(self) -> str:
        if self.revoked_at:
            return "REVOKED"
        return "ACTIVE" if self.user.is_active else "INACTIVE"


class Worker(models.Model):
    """A worker's heartbeat, kept in the database so that it shows when the broker is down."""

    name = models.CharField(max_length=300, unique=True)
    seen_at = models.DateTimeField()
    stopped = models.BooleanField(default=False)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.name
