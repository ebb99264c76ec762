from evaluation.experiments.validation import MANUAL
from registry.models.accounts import ApiToken
from registry.models.baselines import Baseline
from registry.models.batches import BatchCase, BatchStatus, EvaluationBatch, Runner
from registry.models.cases import CaseRevision, EvaluationCase
from registry.models.experiments import ExperimentRow
from registry.models.runs import Answer, EvaluationRun, Result, ResultSource, RunStatus
from registry.models.snapshots import Snapshot, SnapshotCase
from registry.models.texts import Text
from registry.models.verdicts import JudgeVerdict
from registry.models.workers import Worker
from registry.models.workflows import PromptStatus, PromptVersion, Workflow, WorkflowStatus

__all__ = [
    "MANUAL",
    "Answer",
    "ApiToken",
    "Baseline",
    "BatchCase",
    "BatchStatus",
    "CaseRevision",
    "EvaluationBatch",
    "EvaluationCase",
    "EvaluationRun",
    "ExperimentRow",
    "JudgeVerdict",
    "PromptStatus",
    "PromptVersion",
    "Result",
    "ResultSource",
    "RunStatus",
    "Runner",
    "Snapshot",
    "SnapshotCase",
    "Text",
    "Worker",
    "Workflow",
    "WorkflowStatus",
]
