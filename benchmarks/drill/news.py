"""What must hold of verdicts and their events, judged from the database and the receiver's log."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from tests.webhook_server import Post


class StoredVerdict(NamedTuple):
    is_stored: bool
    verdict: str | None
    comparisons: int


class News(NamedTuple):
    wanted: Mapping[int, str]
    """By batch and in order, the verdict that the model's answers call for."""
    stored: Mapping[int, StoredVerdict]
    posts: Sequence[Post]


def unheard(news: News) -> Iterator[str]:
    if odd := [pk for pk, verdict in news.wanted.items() if news.stored[pk] != (True, verdict, 1)]:
        yield f"Without exactly one right verdict: {odd}."
    before = ["HOLDS", *news.wanted.values()]
    pairs = zip(before, news.wanted.items(), strict=False)
    owed = [(pk, verdict) for last, (pk, verdict) in pairs if {last, verdict} != {"HOLDS"}]
    # An event may come twice in a row, under its one id.
    taken = (
        (p.id, p.message["batchId"], p.message["verdict"]) for p in news.posts if p.status == 200
    )
    heard = [(pk, verdict) for (_, pk, verdict), _ in groupby(taken)]
    if lost := [event for event in owed if event not in heard]:
        yield f"Events were lost: {lost}."
    elif heard != owed:
        yield f"The receiver heard {heard}, and was owed {owed}."
    ids = {(post.id, post.message["batchId"]) for post in news.posts}
    if not len(ids) == len(dict(ids)) == len({pk for _, pk in ids}):
        yield "The ids and the events do not match one to one."
    if not all(post.is_signed for post in news.posts):
        yield "A signature does not verify."
