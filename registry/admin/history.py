"""Lists of the rows that only the registry itself writes."""

from django.contrib import admin

from registry.admin.shared.lists import ReadOnlyList, excerpt, link
from registry.models import Answer, BatchCase, CaseRevision, JudgeVerdict, Result, Text, Worker
from registry.templatetags.workspace import when


class RevisionAdmin(ReadOnlyList):
    list_display = ("__str__", "of_case", "created")
    list_filter = ("case__workflow",)
    search_fields = ("name", "content")
    sortable_by = ("created",)
    prefetch = ("case",)

    @admin.display(description="case")
    def of_case(self, revision: CaseRevision) -> str:
        return link(revision.case)


class BatchCaseAdmin(ReadOnlyList):
    list_display = ("id", "in_batch", "of_revision")
    list_filter = ("batch__workflow",)
    search_fields = ("revision__name",)
    sortable_by = ("id",)
    prefetch = ("batch", "revision")

    @admin.display(description="batch")
    def in_batch(self, entry: BatchCase) -> str:
        return link(entry.batch)

    @admin.display(description="revision")
    def of_revision(self, entry: BatchCase) -> str:
        return link(entry.revision)


class AnswerAdmin(ReadOnlyList):
    list_display = ("__str__", "text", "latency_ms", "input_tokens", "output_tokens", "created")
    list_filter = ("cut_off", "refused", ("error", admin.EmptyFieldListFilter))
    search_fields = ("raw_output", "error")
    sortable_by = ("created",)

    @admin.display(description="output or error")
    def text(self, answer: Answer) -> str:
        return excerpt(answer.raw_output or answer.error, 100)


class ResultAdmin(ReadOnlyList):
    list_display = ("__str__", "of_run", "state", "score", "source", "author", "notes", "created")
    list_filter = ("source", "status", "critical_failure")
    search_fields = ("reviewer_notes", "failure_reasons", "author__username")
    sortable_by = ("created",)
    prefetch = ("run", "author")

    @admin.display(description="run")
    def of_run(self, result: Result) -> str:
        return link(result.run)

    def notes(self, result: Result) -> str:
        return excerpt(result.reviewer_notes, 60)


class JudgementAdmin(ReadOnlyList):
    list_display = ("__str__", "of_answer", "holds", "winner", "why", "created")
    list_filter = ("holds",)
    search_fields = ("reason", "error")
    sortable_by = ("created",)
    prefetch = ("answer",)

    @admin.display(description="answer")
    def of_answer(self, judgement: JudgeVerdict) -> str:
        return link(judgement.answer)

    def why(self, judgement: JudgeVerdict) -> str:
        return excerpt(judgement.reason or judgement.error, 100)


class TextAdmin(ReadOnlyList):
    list_display = ("__str__", "beginning", "characters")
    search_fields = ("content",)

    def beginning(self, text: Text) -> str:
        return excerpt(text.content, 100)

    def characters(self, text: Text) -> str:
        return f"{len(text.content):,}"


class WorkerAdmin(ReadOnlyList):
    list_display = ("name", "seen", "stopped")
    list_filter = ("stopped",)
    search_fields = ("name",)

    @admin.display(description="last seen", ordering="seen_at")
    def seen(self, worker: Worker) -> str:
        return when(worker.seen_at)
