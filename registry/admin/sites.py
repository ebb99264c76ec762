"""The admin site: its own pages, and what every page has in common."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import path

from registry.admin.attachments import AttachmentFile
from registry.admin.comparing import CaseOutputs, ComparisonPage
from registry.admin.login import LoginForm, keep_unsent_form, stale_form
from registry.admin.pair_actions import JudgePair, RefreshPair, RescorePair, RetryPair, TopUpPair
from registry.admin.queues import QueuePage
from registry.admin.shared.pages import route
from registry.admin.side_by_side import SideBySide
from registry.admin.webhooks import RemoveReceiver, SendAgain, SendTest, WebhooksPage
from registry.admin.workflow_pages import Overview, VerdictFragment
from registry.queries.workers import count_workers


class RegistrySite(admin.AdminSite):
    site_header = site_title = "LLM Evaluation Registry"
    site_url = None
    enable_nav_sidebar = False
    login_form = LoginForm

    def get_urls(self) -> list[Any]:
        return [
            route(self, "standing/<id:pk>/", VerdictFragment, "standing"),
            route(self, "compare/", ComparisonPage, "compare"),
            route(self, "compare/case/<id:pk>/", CaseOutputs, "compare_case"),
            route(self, "compare/rescore/", RescorePair, "compare_rescore"),
            route(self, "compare/retry/", RetryPair, "compare_retry"),
            route(self, "compare/top-up/", TopUpPair, "compare_top_up"),
            route(self, "compare/judge/", JudgePair, "compare_judge"),
            route(self, "compare/refresh/", RefreshPair, "compare_refresh"),
            route(self, "compare/batches/", SideBySide, "side_by_side"),
            route(self, "review/", QueuePage, "review"),
            route(self, "webhooks/", WebhooksPage, "webhooks"),
            route(self, "webhooks/<id:pk>/test/", SendTest, "webhook_test"),
            route(self, "webhooks/<id:pk>/again/", SendAgain, "webhook_again"),
            route(self, "webhooks/<id:pk>/remove/", RemoveReceiver, "webhook_remove"),
            path(
                "attachments/<slug:digest>",
                self.admin_view(AttachmentFile.as_view(site=self), cacheable=True),
                name="attachment",
            ),
            *super().get_urls(),
        ]

    def index(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return Overview.as_view(site=self)(request)

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        workers = count_workers() if self.has_permission(request) else None
        return super().each_context(request) | {"workers": workers}

    def admin_view(self, view: Callable[..., Any], cacheable: bool = False) -> Any:
        @wraps(view)
        def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
            try:
                # PostgreSQL cannot even search for NUL.
                if "%00" in request.get_full_path():
                    raise Http404("An address cannot hold a NUL character.")
                return view(request, *args, **kwargs)
            except PermissionDenied as error:
                cause = str(error) or "Your groups do not allow this."
                return self._refusal(request, 403, "Not allowed", cause)
            except Http404 as error:
                cause = str(error) or "There is no such page."
                return self._refusal(request, 404, "Not found", cause)

        return keep_unsent_form(self, super().admin_view(guarded, cacheable))

    def csrf_failure(self, request: HttpRequest, reason: str = "") -> HttpResponse:
        return stale_form(self, request)

    def _refusal(self, request: HttpRequest, status: int, title: str, cause: str) -> HttpResponse:
        context = self.each_context(request) | {"title": title, "cause": cause}
        return TemplateResponse(request, "registry/refusal.html", context, status=status)
