"""One conversation between a simulated user and the system under test, which makes one answer."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec

from evaluation.cases.case import Case
from evaluation.checks.parsing import ParseError, parse_text, visible_text
from evaluation.common.text import clip
from evaluation.engine.calls import Answered, answer_case
from evaluation.experiments.experiment import Experiment
from evaluation.experiments.settings import NAME_A_USER
from evaluation.experiments.simulated_user import DONE, ask_user, has_mark, is_done
from evaluation.scoring.answer import Answer
from evaluation.scoring.transcript import spoken
from providers import Caller, CallUsage, Failure, Message, ProviderError, Request, Step
from providers.conversation import read_messages


def talk(
    experiment: Experiment,
    case: Case,
    user_client: Caller | None,
    client: Caller,
    request: Request,
    halt: threading.Event,
) -> Answered:
    """Only the first call heeds `halt`. Scoring finds again by itself why a conversation ended."""
    if user_client is None:
        raise ProviderError(f"The case has a simulated user. {NAME_A_USER}", Failure.SETUP)
    assert case.user is not None
    is_prompted = bool(request.prompt) and experiment.calls_model
    user, turns = (
        _User(case, user_client, request, is_prompted),
        list[tuple[str | None, Answered]](),
    )
    said = None
    if not user.has_opened:
        if (said := user.speak(halt)) is None:
            raise _failed(f"said {DONE} before the conversation began. Check the case's goal.")
        # A model's request is built around a user's turn, so the first cannot continue it.
        request = replace(request, messages=[*request.messages, {"role": "user", "content": said}])
        halt = threading.Event()
    while True:
        turns.append((said, answered := answer_case(experiment, case, client, request, halt)))
        if (reply := _text_for_the_user(answered)) is None:
            break
        user.hear(reply)
        said = user.speak(halt := threading.Event())
        if said is None or len(turns) == case.user.most_turns:
            break
        if experiment.calls_application:
            more = [{"role": "assistant", "content": reply}, {"role": "user", "content": said}]
            request = replace(request, messages=[*request.messages, *more])
        else:
            last = Message.of("assistant", reply), Message.of("user", said)
            request = replace(request, continuation=[*answered.continuation, *last])
    whole = _joined(turns, user)
    return Answered(whole, answered.unredacted if whole.before_redaction is None else None)


class _User:
    """It sees what a real user would: the turns, without prompts, tool calls or reasoning."""

    def __init__(self, case: Case, client: Caller, request: Request, is_prompted: bool) -> None:
        assert case.user is not None
        self.steps: list[Step] = []
        self.is_done = False
        self._goal, self._client, self._repeat = case.user.goal, client, request.repeat
        given = list(read_messages(case.messages or ()))
        self._turns: list[dict[str, Any]] = [
            {each.role: each.text}
            for each in given
            if each.role in ("user", "assistant") and each.text
        ]
        if is_prompted:
            self._turns.append({"user": case.input_payload})
        self.has_opened = is_prompted or bool(given and given[-1].role in ("user", "tool"))
        """Whether the case itself gives the system something to answer first."""
        self._fixed = len(self._turns)
        # An interceptor that answers calls from a baseline also offers that baseline's user.
        self._recorded: Answer | None = getattr(request.interceptor, "conversation", None)

    def hear(self, reply: str) -> None:
        self._turns.append({"assistant": reply})

    def speak(self, halt: threading.Event) -> str | None:
        """Gives the user's next message, or None when the user is done."""
        said = self._replayed() or self._ask(halt)
        if has_mark(said) and not is_done(said):
            # "Yes, do it. [DONE]" could mean either, and to guess could hide the system's answer.
            said = self._ask(halt, again=True)
        self.is_done = is_done(said)
        if self.is_done:
            return None
        if has_mark(said):
            raise _failed(f"put {DONE} inside a message, twice. It said: {clip(said, 200)}")
        self._turns.append({"user": said})
        return said

    def _ask(self, halt: threading.Event, *, again: bool = False) -> str:
        prompt = ask_user(self._goal, self._turns, again=again)
        try:
            reply = self._client.complete(Request(prompt, None, False, repeat=self._repeat), halt)
        except ProviderError as error:
            raise _failed(f"did not answer. {error}", error.kind) from None
        self.steps.append(Step((), reply.usage, reply.model, vendor=reply.vendor))
        if reply.refused:
            raise _failed("refused to play the user. Check the case's goal.")
        if reply.cut_off:
            raise _failed("was cut off. Raise numPredict in its runConfig.")
        try:
            return parse_text(reply.text)
        except ParseError as error:
            raise _failed(f"said nothing. {error}") from None

    def _replayed(self) -> str | None:
        """What the baseline's user said next, as long as every turn so far is the baseline's."""
        if (recorded := self._recorded) is None:
            return None
        self._recorded, own = None, self._turns[self._fixed :]
        old = [*recorded.dialogue, Message.of("assistant", recorded.raw_output or "")]
        old += [Message.of("user", DONE)] if recorded.user_is_done else []
        if len(old) <= len(own) or len(self.steps) >= len(recorded.user_steps):
            return None
        if own != [{each.role: visible_text(each.text)} for each in old[: len(own)]]:
            return None
        self._recorded = recorded
        self.steps.append(recorded.user_steps[len(self.steps)])
        return old[len(own)].text


def _failed(cause: str, kind: Failure = Failure.REQUEST) -> ProviderError:
    return ProviderError(f"The user's model {cause}", kind)


def _text_for_the_user(answered: Answered) -> str | None:
    """None for a reply that ends the conversation, so that the checks see it as the last one."""
    answer = answered.answer
    if answer.cut_off or answer.refused or answer.reports_error or answer.ends_in_call:
        return None
    return None if answered.unredacted else visible_text(answer.raw_output or "")


def _joined(turns: Sequence[tuple[str | None, Answered]], user: _User) -> Answer:
    """Each turn's steps begin with what the user said, and end with the reply."""
    answers, steps, edit = [each.answer for _, each in turns], list[Step](), msgspec.structs.replace
    for number, (said, (answer, *_)) in enumerate(turns, 1):
        own = list(answer.steps)
        if number < len(turns):
            reply = spoken("assistant", answer.raw_output or "")
            own[-1] = edit(own[-1], messages=(*own[-1].messages[:-1], reply))
        if said is not None:
            own[0] = edit(own[0], messages=(spoken("user", said), *own[0].messages))
        steps += own
    totals = CallUsage.total([answer.usage for answer in answers])
    had_secret = any(answer.before_redaction is not None for answer in answers)
    return replace(
        answers[-1],
        steps=tuple(steps),
        stored_usage=None if totals == CallUsage.total([s.usage for s in steps]) else totals,
        before_redaction={} if had_secret else None,
        model_calls=tuple(call for answer in answers for call in answer.model_calls),
        user_steps=tuple(user.steps),
        user_is_done=user.is_done,
    )
