"""Django's forms for a user, which here leave one superuser who can log in."""

from typing import Any

from django.contrib.auth.forms import AdminPasswordChangeForm, UserChangeForm
from django.core.exceptions import ValidationError

from registry.services.accounts import is_last_superuser

LAST = "This is the only superuser who can log in. Make another one first."


class AccountForm(UserChangeForm):
    def clean(self) -> Any:
        flags = ("is_active", "is_staff", "is_superuser")
        loses_access = any(self.cleaned_data.get(flag) is False for flag in flags)
        if loses_access and is_last_superuser(self.instance):
            raise ValidationError(LAST)
        return super().clean()


class PasswordForm(AdminPasswordChangeForm):
    def clean(self) -> Any:
        given = super().clean()
        if not self.cleaned_data["set_usable_password"] and is_last_superuser(self.user):
            self.add_error("usable_password", LAST)
        return given
