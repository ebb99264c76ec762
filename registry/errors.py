"""Why a service refuses. Bad values raise `InvalidInput` instead."""


class Refusal(Exception):
    def __init__(self, message: str, *, field: str | None = None) -> None:
        super().__init__(message)
        self.fields = {field: [message]} if field else {}


class NotFound(Refusal):
    pass


class Duplicate(Refusal):
    pass


class InvalidState(Refusal):
    pass


class Busy(Refusal):
    pass
