"""What a conversation with a simulated user demands of every reply, whatever the case's checks."""

from evaluation.cases.case import Case
from evaluation.common.phrases import counted
from evaluation.scoring.answer import Answer

NO_DIALOGUE = (
    "The case has a simulated user, and the answer is no conversation, so its earlier replies are "
    "unknown. Run the case, or give the earlier turns as the output's transcript."
)


def earlier_replies(answer: Answer) -> list[Answer]:
    """Each reply before the last, as an answer by itself."""
    texts = (turn.text for turn in answer.dialogue if turn.role == "assistant")
    return [Answer.reported(text, None).given_by(answer.provider, ()) for text in texts]


def ending_fault(case: Case, answer: Answer) -> str | None:
    """A conversation passes only if its user ended it. One from elsewhere is taken to be whole."""
    assert case.user is not None
    replies = sum(turn.role == "assistant" for turn in answer.dialogue) + 1
    most = case.user.most_turns
    if replies <= most and answer.user_is_done is not False:
        return None
    if replies >= most:
        said = f"the user was not done after {counted(most, 'turn')}"
        return f"The conversation ran out of turns: {said}. See maxTurns."
    if answer.ends_in_call:
        return "The conversation cannot go on from a tool call. Give it a result in toolResults."
    return f"The conversation was ended at reply {replies}, which held a secret or an error."
