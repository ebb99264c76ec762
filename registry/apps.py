from django.apps import AppConfig
from django.db.models.signals import post_migrate


class RegistryConfig(AppConfig):
    name = "registry"

    def ready(self) -> None:
        from registry.services.accounts import create_groups

        post_migrate.connect(create_groups, sender=self)
