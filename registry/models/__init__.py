from evaluation.experiments.settings import MANUAL
from registry.models.accounts import ApiToken, Worker
from registry.models.attachments import StoredFile
from registry.models.baselines import Baseline, Snapshot, SnapshotCase
from registry.models.batches import BatchCase, BatchStatus, EvaluationBatch, Runner, VerdictState
from registry.models.cases import CaseRevision, EvaluationCase
from registry.models.comparisons import ComparisonPart, StoredComparison
from registry.models.experiments import ExperimentRow
from registry.models.figures import BatchFigure, BatchReading
from registry.models.judge_requests import JudgeRequest
from registry.models.runs import (
    Answer,
    EvaluationRun,
    JudgeVerdict,
    Result,
    ResultSource,
    RunStatus,
)
from registry.models.texts import Text
from registry.models.webhooks import DeliveryStatus, WebhookDelivery, WebhookEvent, WebhookReceiver
from registry.models.workflows import PromptStatus, PromptVersion, Workflow, WorkflowStatus

__all__ = [
    "MANUAL",
    "Answer",
    "ApiToken",
    "Baseline",
    "BatchCase",
    "BatchFigure",
    "BatchReading",
    "BatchStatus",
    "CaseRevision",
    "ComparisonPart",
    "DeliveryStatus",
    "EvaluationBatch",
    "EvaluationCase",
    "EvaluationRun",
    "ExperimentRow",
    "JudgeRequest",
    "JudgeVerdict",
    "PromptStatus",
    "PromptVersion",
    "Result",
    "ResultSource",
    "RunStatus",
    "Runner",
    "Snapshot",
    "SnapshotCase",
    "StoredComparison",
    "StoredFile",
    "Text",
    "VerdictState",
    "WebhookDelivery",
    "WebhookEvent",
    "WebhookReceiver",
    "Worker",
    "Workflow",
    "WorkflowStatus",
]
