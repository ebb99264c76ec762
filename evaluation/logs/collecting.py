"""Collects the conversations of some logs into new cases.

A trace's records may lie anywhere in any file, and a log may be larger than memory. So all that
grows with the log is kept in a temporary SQLite database, which has no name on the disk.
"""

import io
import pickle
import re
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby, islice
from typing import IO, Any, NamedTuple, Self

from msgspec.structs import replace

from evaluation.casefiles.naming import slug
from evaluation.casefiles.problems import refusal
from evaluation.cases.case import Case
from evaluation.cases.groups import MAX_TAG_LENGTH
from evaluation.common.errors import InvalidInput
from evaluation.common.jsontext import dumps
from evaluation.common.text import clean_text, clip
from evaluation.logs.conversations import KEY_LENGTH, Conversation
from evaluation.logs.feedback import BAD, Scales
from evaluation.logs.formats import pieces_of
from evaluation.logs.pieces import Piece, Unusable, answering_piece
from evaluation.logs.placeholders import PLACEHOLDER, replaced, replaced_throughout, unnumbered
from evaluation.logs.records import read_records
from evaluation.logs.sampling import by_variety
from evaluation.logs.tally import Tally
from providers import Message
from providers.wire import read_turns

Progress = Callable[[str, int, int], None]
"""Is told of a stage of the work, how much of it is done, and how much there is."""

MAX_SAMPLE = 10_000
POOL = 20_000
"""A sample is picked from at most this many conversations, which are drawn as if at random."""
_MOST_COUNTED = 1000
_KEY = re.compile(rf"(?:-|Key )([0-9a-f]{{{KEY_LENGTH}}})\b")
_FORMATS = (
    "evalreg reads chat JSONL, OpenAI Batch files, lines of {request, response}, ShareGPT, OTLP "
    "JSON, and exports from Langfuse and LangSmith."
)
_TABLES = """
    CREATE TABLE piece (trace TEXT, reply_id TEXT, data BLOB);
    CREATE INDEX by_trace ON piece (trace);
    CREATE INDEX by_reply ON piece (reply_id) WHERE reply_id IS NOT NULL;
    CREATE TABLE found (
        key TEXT PRIMARY KEY, trace TEXT, first INT, bad INT, merit INT, ending TEXT
    ) WITHOUT ROWID;
    CREATE TABLE continued (ending TEXT PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE known (key TEXT PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE numbered (kind TEXT, value TEXT, number INT, PRIMARY KEY (kind, value));
"""
_KEEP_THE_BEST = """
    INSERT INTO found VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET (trace, first, bad,
        merit, ending) = (excluded.trace, excluded.first, excluded.bad, excluded.merit,
        excluded.ending)
    WHERE (excluded.merit, -excluded.first) > (merit, -first)
"""


class _Joined(NamedTuple):
    piece: Piece
    conversation: Conversation
    feedback: list[str]


class Collection:
    """Call `know` with the cases that exist, `read` for each log, and then `new_cases`."""

    def __init__(self, *, redact: bool = True, progress: Progress = lambda *_: None) -> None:
        self.tally = Tally(redacts=redact)
        self._systems, self.models = Counter[str](), Counter[str]()
        """How many of the new cases were logged under each system text, and from each model."""
        self.tools: dict[str, dict[str, Any] | None] = {}
        """The new cases' tools by name, with None for one that the log calls but never defines."""
        self._progress, self._scales = progress, Scales()
        self._last_numbers = Counter[str]()
        self._pieces = 0
        self._database = sqlite3.connect("")
        self._database.executescript(_TABLES)
        self._sql = self._database.execute

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, trace: object) -> None:
        self._database.close()
        if isinstance(error, sqlite3.OperationalError):
            fault = f"It could not be held in the temporary folder ({error}). Make room there."
            raise refusal("The log", fault) from None

    def know(self, cases: Iterable[Mapping[str, Any]]) -> None:
        """A case is known by the key in its name or its notes, and by its messages."""
        for case in cases:
            keys = _KEY.findall(f"{case.get('name')} {case.get('notes')}")
            with suppress(Unusable):
                key, earlier, _ = Conversation(read_turns(case.get("messages"))).keys()
                keys += [] if case.get("inputPayload") else [key]
                self._note_continued(earlier)
            self._database.executemany("REPLACE INTO known VALUES (?)", zip(keys))
            for kind, number in PLACEHOLDER.findall(dumps(case)):
                self._last_numbers[kind] = max(self._last_numbers[kind], int(number))

    def read(self, stream: IO[bytes], filename: str) -> None:
        """Raises CaseFileError if nothing in the file can be used."""
        size, name = stream.seek(0, io.SEEK_END), re.split(r"[/\\]", filename)[-1]
        stream.seek(0)
        before, skipped, noted = self._pieces, Tally(), self._file_name(name)
        for count, (line, record) in enumerate(read_records(stream, filename)):
            if count % 500 == 0:
                self._progress(f"Reading {name}", stream.tell(), size)
            try:
                self._store(record, f"{noted}, line {line}")
            except Unusable as cause:
                for tally in (self.tally, skipped):
                    tally.skip("line", str(cause), f"{name}, line {line}")
        self._progress(f"Reading {name}", size, size)
        if self._pieces == before:
            raise refusal(
                filename, " ".join(["It has no usable line.", *skipped.skips(), _FORMATS])
            )
        self.tally.files.append(name)

    def new_cases(self, sample: int | None = None) -> Iterator[Case]:
        """Yields them in the log's order. Raises CaseFileError if no conversation can be used."""
        self._join()
        tally = self.tally
        if sample is not None:
            self._keep_sample(sample)
        tally.known = self._sql("DELETE FROM found WHERE key IN known").rowcount
        total = self._count()
        for done, (key, trace) in enumerate(
            self._sql("SELECT key, trace FROM found ORDER BY first")
        ):
            if done % 500 == 0:
                self._progress("Writing", done, total)
            joined = self._load(trace)
            try:
                case = self._case(key, joined)
            except (InvalidInput, RecursionError):
                tally.skip("conversation", "a value that no case can hold", joined.piece.place)
            else:
                if case is None:
                    tally.known += 1
                    continue
                self._note(joined)
                yield case
        self._progress("Writing", total, total)
        tally.other_systems = tally.added - max(self._systems.values(), default=0)

    def system_text(self) -> str:
        """The commonest among the new cases."""
        return str(self.redacted((self._systems.most_common(1) or [("", 0)])[0][0]))

    def redacted(self, value: Any) -> Any:
        return replaced(value, self._number if self.tally.redacts else None)

    def _file_name(self, name: str) -> str:
        """A log may be named after its user, and the name goes into each case's notes."""
        return unnumbered(name) if self.tally.redacts else name

    def _store(self, record: Mapping[str, Any] | None, place: str) -> None:
        name, pieces = pieces_of(record)
        try:
            pickled = [pickle.dumps(replace(piece, place=place)) for piece in pieces]
        except RecursionError:
            raise Unusable("a damaged record") from None
        self.tally.formats[name] = None
        for piece, data in zip(pieces, pickled, strict=True):
            self._pieces += 1
            self._scales.learn(piece.feedback)
            trace = clean_text(f"+{piece.trace}") if piece.trace else f"{self._pieces:012}"
            reply_id = piece.reply_id and clean_text(piece.reply_id)
            self._sql("INSERT INTO piece VALUES (?, ?, ?)", (trace, reply_id, data))

    def _join(self) -> None:
        """Leaves one row in `found` for each conversation that is to be a case."""
        tally, done = self.tally, 0
        rows = self._sql("SELECT trace, rowid, data FROM piece ORDER BY trace, rowid")
        for count, (trace, group) in enumerate(groupby(rows, lambda row: row[0])):
            if count % 500 == 0:
                self._progress("Comparing", done, self._pieces)
            _, ids, data = zip(*group, strict=True)
            pieces, done = list(map(pickle.loads, data)), done + len(ids)
            try:
                _, conversation, feedback = self._joined(pieces)
                key, earlier, ending = conversation.keys()
            except (Unusable, RecursionError) as cause:
                why = str(cause) if isinstance(cause, Unusable) else "a damaged record"
                tally.skip("conversation", why, pieces[0].place)
                continue
            tally.conversations += 1
            self._note_continued(earlier)
            is_bad, has_reply = BAD in feedback, conversation.reply is not None
            merit = has_reply and 1 + 2 * conversation.is_finished + is_bad
            self._sql(_KEEP_THE_BEST, (key, trace, ids[0], is_bad, merit, ending))
        self._progress("Comparing", done, done)
        if not tally.conversations:
            fault = " ".join(["It has no usable conversation.", *tally.skips()])
            raise refusal(", ".join(tally.files), fault)
        # An exchange that went on is a part of the longer case, unless its own reply was bad.
        self._sql("DELETE FROM found WHERE ending IN continued AND NOT bad AND key NOT IN known")
        tally.duplicates = tally.conversations - self._count()
        # A case with no reply would spoil a baseline of the logged ones.
        if self._sql("SELECT 1 FROM found WHERE merit").fetchone():
            for (trace,) in self._sql("SELECT trace FROM found WHERE NOT merit ORDER BY first"):
                tally.skip("conversation", "no reply", self._load(trace).piece.place)
                tally.conversations -= 1
            self._sql("DELETE FROM found WHERE NOT merit")

    def _keep_sample(self, size: int) -> None:
        """The cases that exist play no part, so the same log gives the same sample again."""
        before = self._count()
        pool = self._sql(
            "SELECT key, trace, bad FROM found ORDER BY bad DESC, key LIMIT ?", (POOL,)
        )
        keys, traces, bad = zip(*pool, strict=True) if before else ((), (), ())
        questions = (self._load(trace).conversation.question for trace in traces)
        picked = []
        for place in islice(by_variety(questions, urgent=sum(bad)), size):
            picked.append(keys[place])
            self._progress("Sampling", len(picked), min(size, before))
        self._sql(
            "DELETE FROM found WHERE key NOT IN (SELECT value FROM json_each(?))", (dumps(picked),)
        )
        self.tally.not_sampled = before - len(picked)

    def _load(self, trace: str) -> _Joined:
        rows = self._sql("SELECT data FROM piece WHERE trace = ? ORDER BY rowid", (trace,))
        return self._joined([pickle.loads(data) for (data,) in rows])

    def _joined(self, pieces: Sequence[Piece]) -> _Joined:
        piece = answering_piece(pieces)
        feedback = [each for part in pieces for each in part.feedback]
        tags = self._scales.tags(feedback) if feedback else []
        return _Joined(piece, Conversation(self._turns(piece)), tags)

    def _turns(self, piece: Piece) -> list[Message]:
        """Puts back the turns that a server kept under `previous_response_id`."""
        turns, seen = [*(piece.asked.messages if piece.asked else ()), *piece.said], set()
        while piece.follows:
            found = "SELECT data FROM piece WHERE reply_id = ?", (clean_text(piece.follows),)
            if piece.follows in seen or not (row := self._sql(*found).fetchone()):
                raise Unusable("earlier turns that are not in the log")
            seen.add(piece.follows)
            piece = pickle.loads(row[0])
            asked = piece.asked.messages if piece.asked else ()
            turns[:0] = [*(turn for turn in asked if turn.role != "system"), *piece.said]
        return turns

    def _case(self, key: str, joined: _Joined) -> Case | None:
        """Gives None for a conversation that is known only once it has its placeholders."""
        piece, conversation, feedback = joined
        fields = conversation.as_fields()
        if self.tally.redacts:
            # One turn may ask for a telephone number, and the next be only the number.
            said = " ".join([conversation.system, *(turn.text for turn in conversation.history)])
            logged, fields = fields, replaced_throughout(fields, self._number, said)
            if fields["messages"] != logged["messages"]:
                # The key must not cover a value that only another turn gave away.
                key = Conversation(read_turns(fields["messages"])).keys()[0]
        else:
            fields = replaced(fields, None)
        if not self._sql("INSERT OR IGNORE INTO known VALUES (?)", (key,)).rowcount:
            return None
        model = _model(piece)
        tags = map(_tag, self.redacted([f"model:{model}"] * bool(model) + feedback))
        source = piece.place + (f", id {clip(self.redacted(piece.id), 200)}" if piece.id else "")
        fields |= {
            "name": f"{slug(fields['messages'][-1]['content'])}-{key}",
            "tags": list(dict.fromkeys(tags)) or None,
            "notes": clean_text(f"Collected from {source}. Key {key}."),
        }
        return Case.from_fields(fields)

    def _note(self, joined: _Joined) -> None:
        piece, conversation, feedback = joined
        self.tally.added += 1
        self.tally.bad += BAD in feedback
        self.tally.unanswered += conversation.reply is None
        for counts, value in ((self._systems, conversation.system), (self.models, _model(piece))):
            if value in counts or len(counts) < _MOST_COUNTED:
                counts[value] += 1
        if len(self.tools) < _MOST_COUNTED:
            for call in conversation.calls():
                self.tools.setdefault(call.name, None)
            for tool in (*piece.tools, *(piece.asked.tools if piece.asked else ())):
                self.tools[tool["name"]] = self.tools.get(tool["name"]) or tool

    def _number(self, kind: str, value: str) -> int:
        found = "SELECT number FROM numbered WHERE kind = ? AND value = ?", (kind, value)
        if row := self._sql(*found).fetchone():
            return int(row[0])
        self._last_numbers[kind] += 1
        self.tally.replaced[kind] += 1
        self._sql("INSERT INTO numbered VALUES (?, ?, ?)", (kind, value, self._last_numbers[kind]))
        return self._last_numbers[kind]

    def _note_continued(self, endings: Sequence[str]) -> None:
        if endings:
            self._database.executemany("REPLACE INTO continued VALUES (?)", zip(endings))

    def _count(self) -> int:
        return int(self._sql("SELECT count(*) FROM found").fetchone()[0])


def _model(piece: Piece) -> str:
    return piece.model or (piece.asked and piece.asked.model) or ""


def _tag(text: str) -> str:
    return re.sub(r"[,;|\s]+", " ", text)[:MAX_TAG_LENGTH].strip()
