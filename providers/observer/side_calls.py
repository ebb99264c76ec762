"""Calls that cost money and hold no conversation, such as embeddings. Only their usage is kept."""

import json
import re
from contextlib import suppress
from typing import Any
from zlib import crc32

from providers.wire.bodies import dig, model_of, token_count

_PAID = re.compile(
    r"/(embeddings|rerank|images/(generations|edits|variations)"
    r"|audio/(speech|transcriptions|translations)|videos)/?$"
)


def is_side_call(path: str) -> bool:
    return bool(_PAID.search(path.partition("?")[0]))


def side_request(body: bytes) -> dict[str, Any]:
    """Enough of a request to name its model, and to know it when it is sent again."""
    request = _parsed(body)
    if request is None:  # a form, whose boundary is new each time
        return {"model": None, "size": len(body)}
    return {"model": model_of(request), "checksum": crc32(body)}


def input_tokens_in(reply: bytes) -> int | None:
    return token_count(dig(_parsed(reply), "usage", "prompt_tokens"))


def _parsed(data: bytes) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(data)
    return None
