"""What a model or an application gave for one request, and the form in which that is stored.

An answers file, a journal and a row all store the totals and the transcript. Their `steps` add
only what those two do not say, so a stored answer without `steps` is read in the same way.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, convert
from msgspec.structs import asdict, replace

from evaluation.checks.tool_calls import fits
from evaluation.common.errors import InvalidInput
from evaluation.common.text import clean_text, clip
from evaluation.experiments.settings import MANUAL
from evaluation.scoring.transcript import (
    Transcript,
    as_output,
    is_spoken,
    read_turn,
    spells_out_calls,
    turns_in,
    without_ids,
    write_transcript,
)
from providers import (
    APPLICATIONS,
    CallUsage,
    Message,
    ModelCall,
    Reply,
    Step,
    ToolCall,
    reported_calls,
    reports_error,
)
from providers.http.redaction import MAX_MODEL_LENGTH
from providers.model_calls import NO_CALL
from providers.vendors import MAX_VENDOR_LENGTH

Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
DAMAGED = "Is not as evalreg wrote it. Restore it, or remove the key."
_SOME_SILENT = "One of the replies reports no calls, not even an empty list."
_UNKNOWN = CallUsage()
_FIGURES = CallUsage.__struct_fields__
_AS_THEY_ARE = ("raw_output", "error", "cut_off", "refused", "model_version", "before_redaction")
ANSWER_FIELDS = (*_AS_THEY_ARE, *_FIGURES, "transcript", "steps")
"""The keys of `Answer.as_dict`, which are also the columns of an answer's row."""


class _StoredStep(
    Struct, frozen=True, rename="camel", omit_defaults=True, forbid_unknown_fields=True
):
    """A step without its messages. A lone step, unless inner, has the totals as figures."""

    latency_ms: Count | None = None
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cached_input_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    hour_cache_write_tokens: Count | None = None
    model: Annotated[str, Meta(max_length=MAX_MODEL_LENGTH)] | None = None
    calls_known: bool = False
    """An answer with a transcript, which lists its calls, has this only in an inner step."""
    reports_error: bool = False
    vendor: Annotated[str, Meta(max_length=MAX_VENDOR_LENGTH)] | None = None
    replayed: bool = False
    observed: bool = False
    turns: Count = 0
    """How many turns of the transcript an inner step has, since no result need end it."""
    unseen: Annotated[str, Meta(max_length=1000)] | None = None
    listed: bool = False
    searches: Count = 0
    by_user: bool = False
    """Whether it is a call to the model that played the user. Those come after the others."""
    user_is_done: bool | None = None
    """The first step of a simulated conversation has this."""

    @property
    def usage(self) -> CallUsage:
        return CallUsage(*(getattr(self, name) for name in _FIGURES))


@dataclass(frozen=True, slots=True)
class Answer:
    """An answer has either a `raw_output`, or the `error` that says why there is none."""

    raw_output: str | None = None
    error: str | None = None
    cut_off: bool = False
    refused: bool = False
    model_version: str | None = None
    """What identifies the weights that gave it, if the server tells."""
    before_redaction: dict[str, bool] | None = None
    """When `raw_output` had a secret taken out: whether each check held with it, by its key."""
    steps: tuple[Step, ...] = ()
    """The calls that led to it, in order."""
    stored_usage: CallUsage | None = None
    """The stored totals, if the steps do not add up to them, as when their own are unknown."""
    provider: str | None = field(default=None, compare=False)
    """Who gave it. This is not stored, and `given_by` sets it for scoring."""
    model_calls: tuple[ModelCall, ...] = field(default=(), compare=False, repr=False)
    """The requests and replies behind its steps. They are kept apart from the answer's line."""
    user_steps: tuple[Step, ...] = ()
    """The calls to the model that played the user. They are no part of `steps` or `usage`."""
    user_is_done: bool | None = None
    """Whether a simulated user ended the conversation. None if evalreg simulated none."""

    @classmethod
    def reported(
        cls,
        text: str | None,
        calls: Sequence[ToolCall] | None,
        usage: CallUsage = _UNKNOWN,
        *,
        failed: bool = False,
        model: str | None = None,
        vendor: str | None = None,
    ) -> "Answer":
        """Makes an answer of one step from an application's text and the calls it reported."""
        messages = []
        if calls:
            messages.append(Message("assistant", without_ids(calls)))
        if calls and not (text and text.strip()):
            text = clean_text(as_output(messages[0]))
        elif text is not None:
            messages.append(Message.of("assistant", text))
        step = Step(tuple(messages), usage, model, calls is not None, failed, vendor)
        return cls(text, steps=(step,))

    @classmethod
    def of_inner_steps(cls, reply: Reply) -> "Answer":
        """Makes an answer from an application's reply and the steps that were observed or listed.

        The text and the time are the application's. As with a model, a step keeps what the model
        said only beside its calls.
        """
        steps = [replace(step, messages=turns_in(step.messages)) for step in reply.steps]
        last, text = steps.pop(), reply.text
        seen = [call for step in reply.steps for each in step.messages for call in each.calls]
        messages = list(last.messages)
        if more := _not_among(without_ids(reply.tool_calls or ()), seen):
            messages.append(Message("assistant", more))
        if reply.tool_calls and not text.strip() and messages and messages[-1].calls:
            text = clean_text(as_output(messages[-1]))
        if not spells_out_calls(text, messages):
            messages.append(Message.of("assistant", text))
        # An application that needed no model is taken at its word, as it is when unobserved.
        known = last.calls_known or (last.unseen == NO_CALL and reply.tool_calls is not None)
        failed = reply.reports_error
        steps.append(
            replace(last, messages=tuple(messages), calls_known=known, reports_error=failed)
        )
        usage = CallUsage.total([step.usage for step in steps])
        is_timed = not any(step.replayed for step in steps)
        totals = reply.usage if last.listed else usage
        totals = replace(totals, latency_ms=reply.latency_ms if is_timed else None)
        return cls(text, steps=tuple(steps), stored_usage=None if totals == usage else totals)

    @classmethod
    def pasted(cls, text: str, history: Sequence[Mapping[str, Any]] | None) -> "Answer":
        """Makes an answer from text that may be a whole reply to a case with these messages."""
        return cls.reported(text, reported_calls(text, history or ()))

    def given_by(self, provider: str | None, history: Sequence[Mapping[str, Any]]) -> "Answer":
        """The answer as the checks read it, now that its provider and its case are known.

        A reply that was stored whole is read again, since an earlier ruleset may have missed its
        calls, and a file of outputs is read before anyone knows which calls are the case's own.
        """
        answer, text = dataclasses.replace(self, provider=provider), self.raw_output
        is_read = len(self.steps) > 1 or self.ends_in_call or any(s.is_inner for s in self.steps)
        if text is None or not answer.is_reply or is_read or self.is_conversation:
            return answer
        calls = self.calls
        if calls is None or (history and tuple(calls) == without_ids(reported_calls(text) or ())):
            found = reported_calls(text, history)
            calls = list(found) if found is not None else (None if calls else calls)
        failed = self.reports_error or reports_error(text)
        if (calls, failed) == (self.calls, self.reports_error):
            return answer
        old = self.steps[0] if self.steps else Step()
        new = self.reported(
            text, calls, self.usage, failed=failed, model=old.model, vendor=old.vendor
        )
        return dataclasses.replace(answer, steps=new.steps)

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> "Answer":
        """Reads what `as_dict` gives. Raises InvalidInput for a damaged transcript or steps."""
        transcript, stored = fields.get("transcript"), fields.get("steps")
        totals = CallUsage(*map(fields.get, _FIGURES))
        try:
            turns = list(map(read_turn, transcript or ()))
        except ValueError as error:
            raise _damaged("transcript", error) from None
        try:
            kept = convert(stored, list[_StoredStep]) if stored else []
            of_user, kept = [s for s in kept if s.by_user], [s for s in kept if not s.by_user]
            is_done = kept[0].user_is_done if kept else None
            inner = is_done is not None or any(step.observed or step.listed for step in kept)
            said = _as_counted(turns, kept) if inner else _messages_by_step(turns)
        except ValueError as error:
            raise _damaged("steps", error) from None
        if (text := fields.get("raw_output")) is not None and not spells_out_calls(text, said[-1]):
            said[-1].append(Message.of("assistant", text))
        kept = kept or [_StoredStep() for _ in said]
        is_lone = len(said) == 1 and not inner
        has_calls = not all(map(is_spoken, turns))
        if len(kept) != len(said):
            raise _damaged("steps", f"It has {len(kept)}, and the transcript makes {len(said)}")
        steps = tuple(
            Step(
                tuple(messages),
                totals if is_lone else step.usage,
                step.model,
                step.calls_known or (has_calls and not inner),
                step.reports_error,
                step.vendor,
                step.replayed,
                step.observed,
                step.unseen,
                step.listed,
                step.searches,
            )
            for messages, step in zip(said, kept, strict=True)
        )
        adds_up = CallUsage.total([step.usage for step in steps]) == totals
        return cls(
            **{name: fields[name] for name in _AS_THEY_ARE if fields.get(name) is not None},
            steps=() if steps == (Step(),) else steps,
            stored_usage=None if adds_up else totals,
            user_steps=tuple(Step((), s.usage, s.model, vendor=s.vendor) for s in of_user),
            user_is_done=is_done,
        )

    def as_dict(self) -> dict[str, Any]:
        transcript, talked = self.transcript, self.user_is_done is not None
        in_full = talked or any(step.is_inner for step in self.steps)
        implied = bool(transcript) and not in_full and len(transcript or ()) > len(self.dialogue)
        steps = msgspec.to_builtins(
            [
                _StoredStep(
                    **(asdict(step.usage) if len(self.steps) > 1 or in_full else {}),
                    model=step.model,
                    calls_known=step.calls_known and not implied,
                    reports_error=step.reports_error,
                    vendor=step.vendor,
                    replayed=step.replayed,
                    observed=step.observed,
                    turns=len(turns_in(step.messages)) if in_full else 0,
                    unseen=step.unseen,
                    listed=step.listed,
                    searches=step.searches,
                    user_is_done=None if number else self.user_is_done,
                )
                for number, step in enumerate(self.steps)
            ]
            + [
                _StoredStep(
                    **asdict(step.usage), model=step.model, vendor=step.vendor, by_user=True
                )
                for step in self.user_steps
            ]
        )
        return {
            **{name: getattr(self, name) for name in _AS_THEY_ARE},
            **asdict(self.usage),
            "transcript": transcript,
            "steps": steps if any(steps) else None,
        }

    @property
    def usage(self) -> CallUsage:
        return self.stored_usage or CallUsage.total([step.usage for step in self.steps])

    @property
    def latency_ms(self) -> int | None:
        return self.usage.latency_ms

    @property
    def model(self) -> str | None:
        """The last model that wrote anything. An observed answer's embeddings come after it."""
        wrote = [step for step in self.steps if step.usage.output_tokens] or self.steps
        return wrote[-1].model if wrote else None

    @property
    def messages(self) -> list[Message]:
        return [message for step in self.steps for message in step.messages]

    @property
    def transcript(self) -> Transcript | None:
        return write_transcript(self.messages) or None

    @property
    def dialogue(self) -> list[Message]:
        """What a simulated user and the system said to each other before the last reply."""
        return list(filter(is_spoken, self.messages))

    @property
    def is_conversation(self) -> bool:
        return self.user_is_done is not None or bool(self.dialogue)

    @property
    def calls(self) -> list[ToolCall] | None:
        """None means that no calls were reported, and an empty list that none were made."""
        calls = [call for message in self.messages for call in message.calls]
        known = self.steps and all(step.calls_known for step in self.steps)
        return calls if calls or known else None

    @property
    def unseen(self) -> str | None:
        """Why `calls` may lack some: the observer missed any, or a reply did not list its own."""
        missed = next((s.unseen for s in self.steps if s.unseen and not s.calls_known), None)
        if missed or self.user_is_done is None:
            return missed
        return _SOME_SILENT if len({step.calls_known for step in self.steps}) > 1 else None

    @property
    def is_reply(self) -> bool:
        """Whether it is an application's reply or was produced elsewhere, unlike a model's."""
        return self.provider == MANUAL or self.provider in APPLICATIONS

    @property
    def reports_error(self) -> bool:
        return any(step.reports_error for step in self.steps)

    @property
    def ends_in_call(self) -> bool:
        """Whether the answer is a message of tool calls, which `raw_output` spells out."""
        return spells_out_calls(self.raw_output, self.messages)


def _damaged(key: str, cause: object) -> InvalidInput:
    return InvalidInput({key: [f"{DAMAGED} {clip(str(cause), 200)}."]})


def _not_among(reported: Sequence[ToolCall], seen: Sequence[ToolCall]) -> tuple[ToolCall, ...]:
    """The reported calls that the observer did not see too. A report may leave arguments out."""
    left, more = list(seen), []
    for call in reported:
        if same := next((each for each in left if call == each or fits(call, each)), None):
            left.remove(same)
        else:
            more.append(call)
    return tuple(more)


def _as_counted(turns: list[Message], steps: Sequence[_StoredStep]) -> list[list[Message]]:
    if (counted := sum(step.turns for step in steps)) != len(turns):
        raise ValueError(f"It counts {counted} turns, and the transcript has {len(turns)}")
    left = iter(turns)
    return [list(islice(left, step.turns)) for step in steps]


def _messages_by_step(turns: list[Message]) -> list[list[Message]]:
    """A step ends with the results of its calls."""
    steps: list[list[Message]] = [[]]
    for message in turns:
        if message.result and not steps[-1] and len(steps) > 1:
            steps[-2].append(message)
        else:
            steps[-1].append(message)
            if message.result:
                steps.append([])
    return steps
