"""What a form says when somebody else saved its row first."""


def conflict_notice(kind: str) -> str:
    return (
        f"This {kind} was changed by someone else while you had it open. Yours is not saved, and "
        "what you typed is kept. Read their changes, then save again to put yours on top."
    )
