"""The API's routes, with the right and the body limit of each one that needs its own."""

from typing import Any

from csp.constants import NONCE, SELF, UNSAFE_INLINE
from csp.decorators import csp_update
from django.urls import URLPattern, path, re_path
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerView

from registry.api.attachments import AttachmentViewSet, MissingViewSet
from registry.api.baselines import BaselineViewSet
from registry.api.batches import BatchViewSet
from registry.api.calibration import CalibrationViewSet
from registry.api.casefiles import CaseFileViewSet
from registry.api.cases import CaseViewSet
from registry.api.errors import unknown_path
from registry.api.health import HealthView
from registry.api.parsers import BULK_LIMIT_MB
from registry.api.pushes import EditsViewSet, PushViewSet
from registry.api.runs import RunViewSet
from registry.api.workflows import PromptVersionViewSet, WorkflowViewSet
from registry.services.accounts import Right

# Swagger UI starts from an inline script, and styles its parts inline.
swagger_ui = csp_update({"script-src": [SELF, NONCE], "style-src": [SELF, UNSAFE_INLINE]})(
    SpectacularSwaggerView.as_view(template_name="registry/swagger.html")
)

ALL = {"get": "list", "post": "create"}
READ = {"get": "retrieve"}
EDIT = {"get": "retrieve", "patch": "partial_update"}

W = "/<int:workflowId>"
PROMPTS = f"{W}/prompt-versions"
CASES = f"{W}/evaluation-cases"
RUNS = f"{W}/evaluation-runs"
RUN = f"{RUNS}/<int:evaluationRunId>"
BATCHES = f"{W}/evaluation-batches"
BATCH = f"{BATCHES}/<int:batchId>"
BASELINE = f"{W}/baselines/<str:name>"


def route(tail: str, viewset: Any, actions: dict[str, str], **options: Any) -> URLPattern:
    return path(f"api/workflows{tail}", viewset.as_view(dict(actions), **options))


urlpatterns = [
    route("", WorkflowViewSet, ALL),
    route(W, WorkflowViewSet, EDIT),
    route(PROMPTS, PromptVersionViewSet, ALL),
    route(f"{PROMPTS}/<int:promptVersionId>", PromptVersionViewSet, EDIT),
    route(CASES, CaseViewSet, ALL),
    route(f"{CASES}/<int:evaluationCaseId>", CaseViewSet, EDIT),
    route(f"{CASES}/import", CaseFileViewSet, {"post": "load"}, body_limit_mb=BULK_LIMIT_MB),
    route(f"{CASES}/export", CaseFileViewSet, {"get": "export"}),
    route(f"{CASES}/edits", EditsViewSet, {"get": "edits"}),
    route(RUNS, RunViewSet, ALL),
    route(RUN, RunViewSet, READ),
    route(f"{RUN}/execute", RunViewSet, {"post": "execute"}),
    route(f"{RUN}/result", RunViewSet, {"patch": "result"}, right_to_write=Right.REVIEW),
    route(f"{RUN}/history", RunViewSet, {"get": "history"}),
    route(f"{RUNS}/compare", RunViewSet, {"get": "compare"}),
    route(BATCHES, BatchViewSet, ALL),
    route(BATCH, BatchViewSet, READ),
    route(f"{BATCH}/cancel", BatchViewSet, {"post": "cancel"}),
    route(f"{BATCH}/runs", BatchViewSet, {"get": "runs"}),
    route(f"{BATCH}/outputs", BatchViewSet, {"post": "outputs"}, body_limit_mb=BULK_LIMIT_MB),
    route(f"{BATCHES}/compare", BatchViewSet, {"get": "compare"}),
    route(f"{BATCH}/retry", BatchViewSet, {"post": "retry"}),
    route(f"{BATCH}/top-up", BatchViewSet, {"post": "top_up"}),
    route(f"{BATCH}/rescore", BatchViewSet, {"post": "rescore"}),
    route(f"{BATCH}/refresh", BatchViewSet, {"post": "refresh"}),
    route(f"{BATCH}/report", BatchViewSet, {"get": "report"}),
    route(f"{W}/baselines", BaselineViewSet, ALL, right_to_write=Right.APPROVE),
    route(BASELINE, BaselineViewSet, READ),
    route(f"{BASELINE}/history", BaselineViewSet, {"get": "history"}),
    route(f"{BASELINE}/retire", BaselineViewSet, {"post": "retire"}, right_to_write=Right.APPROVE),
    route(f"{BASELINE}/compare", BaselineViewSet, {"get": "compare"}),
    route(
        f"{W}/calibration",
        CalibrationViewSet,
        {"get": "measure", "post": "judge"},
        body_limit_mb=BULK_LIMIT_MB,
    ),
    route(f"{W}/labels", CalibrationViewSet, {"get": "labels"}),
    path("api/attachments", AttachmentViewSet.as_view({"post": "create"})),
    path("api/attachments/missing", MissingViewSet.as_view({"post": "missing"})),
    path("api/attachments/<slug:digest>", AttachmentViewSet.as_view({"get": "download"})),
    path("api/pushes", PushViewSet.as_view({"post": "create"})),
    re_path(r"^api(?:/|$)", unknown_path),
    path("healthz", HealthView.as_view()),
    path("v3/api-docs", SpectacularJSONAPIView.as_view(), name="schema"),
    path("swagger-ui/index.html", swagger_ui, name="swagger"),
    re_path(r"^swagger-ui(?:/|\.html)?$", RedirectView.as_view(pattern_name="swagger")),
]
