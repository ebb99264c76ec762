from django.db import models


class Worker(models.Model):
    """A worker's heartbeat, kept in the database so that it shows when the broker is down."""

    name = models.CharField(max_length=300, unique=True)
    seen_at = models.DateTimeField()
    stopped = models.BooleanField(default=False)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.name
