"""The columns of a case file, and how a header or a record's key is matched to one."""

import logging
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from evaluation.casefiles.cells import PARSERS, CellError
from evaluation.casefiles.problems import CaseFileError, Problem, quote
from evaluation.cases.case import FIELDS
from evaluation.common.errors import suggest
from evaluation.common.specs import Field
from evaluation.common.values import JsonPath

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Column:
    """Cells of type `kind` fill the case's `field`, or one `key` inside it."""

    field: str
    kind: str
    key: str | None = None
    separator: str | None = None
    """What stands between the items of a list, in place of a line break."""
    mapped: bool = False
    adds_check: str | None = None
    """The mapping by which a cell also gives its case a check that the answer agrees with it."""

    @property
    def name(self) -> str:
        if self.key is not None and self.field in PREFIXES:
            return f"{PREFIXES[self.field]}.{self.key}"
        return self.key or self.field


CASE_ID = "evalregId"
KEY_ORDER = "keyOrder"
# Only a mapping can name these, so a suite that ignores a column of such a name keeps its checks.
EXPECTED_ANSWER, EXPECTED_LABEL = "expectedAnswer", "expectedLabel"

_CELL_KINDS = {"string": "text", "integer": "number", "number": "number", "boolean": "boolean"}
_LEADING = ("inputPayload", "attachments", "messages", "toolResults", "reference")
_CRITICAL = ("criticalExpectedFields", "criticalRequiredFacts", "criticalForbiddenClaims")


def _columns_of(field: Field) -> Iterator[Column]:
    if field.key == "scoringRules":
        yield from (Column(field.key, "list", key) for key in _CRITICAL)
    kind = "list" if field.lists_text else _CELL_KINDS.get(field.json_type or "", "json")
    yield Column(field.key, kind)
    if field.key == "name":
        yield from (Column("taskType", "text"), Column("enabled", "boolean"))


# Each field of a case has a column. Reading and exporting both follow this table, in this order.
COLUMNS = (
    *(c for key in dict.fromkeys(("name", *_LEADING, *FIELDS)) for c in _columns_of(FIELDS[key])),
    Column(KEY_ORDER, "list"),
    Column(CASE_ID, "text"),
)
# Objects that can be spread over columns such as input.message.
PREFIXES = {"inputPayload": "input", "expectedOutput": "expected", "reference": "reference"}
IGNORE, OTHERS = "ignore", "*"
# Suites that ignore all other columns had columns of these names before cases had such fields.
ONLY_IF_MAPPED = ("attachments", "tools", "user")

_SEPARATED_LIST = re.compile(r"(.*):\s*list\s*\((.+)\)\s*", re.I | re.S)
_PANDAS_INDEX = re.compile(r"Unnamed: 0(\.\d)?")
_CHECK_FIELDS = ("requiredFacts", "forbiddenClaims", "scoringRules", "checks")
_NEAR_MISS = 0.85
# As an input, a goal would reach the system under test, and a file's path would go in its place.
_MEANT = {"goal": "user.goal"} | dict.fromkeys(("image", "pdf", "file"), "attachments")
_TYPE_SYNONYMS = {"string": "text", "bool": "boolean"}


def squash(header: str) -> str:
    """`Required Facts`, `required_facts` and `requiredFacts` are one name."""
    return re.sub(r"[\s_\-\u200b\ufeff]", "", header).casefold()


_BY_NAME = {squash(column.name): column for column in COLUMNS}
# Unknown, these would get the advice to make them inputs, and the system would be told the goal.
_BY_NAME["user.goal"] = Column("user", "text", "goal")
_BY_NAME["user.maxturns"] = Column("user", "number", "maxTurns")
_BY_PREFIX = {
    squash(spelling): field for field, prefix in PREFIXES.items() for spelling in (field, prefix)
}


def parse_mapping(items: Iterable[str], source: str = "--map") -> dict[str, str]:
    """Read options such as `--map text=input.message`."""
    mapping: dict[str, str] = {}
    problems = []
    for item in items:
        theirs, _, ours = (part.strip() for part in item.rpartition("="))
        if not theirs or not ours:
            message = f"{quote(item)} must be THEIRS=OURS, as in text=input.message or id=ignore."
            problems.append(Problem(None, None, message))
        elif mapping.setdefault(theirs, ours) != ours:
            problems.append(Problem(None, None, f"{quote(theirs)} is mapped twice. Keep one."))
    if problems:
        raise CaseFileError(source, problems)
    return mapping


class Headers:
    """Resolves one file's headers, through the user's mapping first."""

    def __init__(self, mapping: Mapping[str, str] | None, source: str) -> None:
        self._source = source
        self._mapped: dict[str, Column | None] = {}
        problems = []
        for theirs, ours in (mapping or {}).items():
            try:
                self._mapped[str(theirs)] = _target(str(ours))
                if theirs == OTHERS and self._mapped[OTHERS]:
                    raise CellError(f"It stands for all other columns. Map it to {IGNORE}.")
            except CellError as error:
                problems.append(Problem(None, str(theirs), str(error)))
        if problems:
            raise CaseFileError(source, problems)
        self.record_keys: dict[str, None] = {}
        """The keys that were met so far, in order. A key need be in only one of several files."""
        self.drops_others = OTHERS in self._mapped
        self._mapped.pop(OTHERS, None)
        self._loosely = {squash(theirs): theirs for theirs in self._mapped}

    @property
    def paths(self) -> list[str]:
        """The mapped names that may lead into a record, such as question.stem."""
        return [name for name in self._mapped if {".", "["} & set(name) and JsonPath.is_valid(name)]

    def last_position(self, first_row: Sequence[str]) -> int | None:
        """The last column that is mapped by its position, when a table has no header."""
        names = self._mapped.keys()
        by_position = names and all(re.fullmatch(r"[1-9][0-9]{0,3}", name) for name in names)
        if not by_position or (len(names) > 1 and names <= set(map(str.strip, first_row))):
            return None
        return None if any(map(_is_ours, first_row)) else max(map(int, names))

    def is_mapped(self, header: str) -> bool:
        return squash(header) in self._loosely

    def covers(self, header: str) -> bool:
        """Whether the mapping settles what becomes of a header, or of the keys inside it."""
        leads_in = any(JsonPath(path).steps[0] == header for path in self.paths)
        is_skipped = self.drops_others and not self.is_known(header)
        return self.is_mapped(header) or leads_in or is_skipped or _is_index(header)

    def is_known(self, header: str) -> bool:
        if self._is_dropped(header):
            return False
        try:
            return self.is_mapped(header) or _parse(header) is not None
        except CellError:
            return True  # one of our columns with a wrong type, which resolve() reports

    def resolve(self, header: str) -> Column | None:
        """The header's column, or None when the user asked to ignore it."""
        if self.is_mapped(header):
            return self._mapped[self._mapping_key(header)]
        if _is_index(header) or self._is_dropped(header):
            return None
        column = _parse(header)
        if column is None:
            if self.drops_others and not _is_misspelt_check(header):
                return None
            raise CellError(_unknown(header.strip()))
        if column.key and column.field in PREFIXES and _was_recased(header, column.key):
            column = replace(column, key=column.key.lower())
            logger.warning(
                "%s: read %s as %s. To keep capitals in the key, write '%s.' in lower case.",
                self._source,
                quote(header),
                quote(column.name),
                PREFIXES[column.field],
            )
        return column

    def unused_mappings(self, headers: Iterable[str]) -> list[Problem]:
        present = [header for header in headers if header.strip()]
        used = {self._mapping_key(header) for header in present if self.is_mapped(header)}
        listed = ", ".join(quote(header, 30) for header in present[:12])
        message = f"It is mapped, but is not in the file, which has {listed}. Correct the mapping."
        return [Problem(None, theirs, message) for theirs in self._mapped if theirs not in used]

    def _is_dropped(self, header: str) -> bool:
        is_new = squash(re.split("[:.]", header)[0]) in ONLY_IF_MAPPED
        return self.drops_others and is_new and not self.is_mapped(header)

    def _mapping_key(self, header: str) -> str:
        return header if header in self._mapped else self._loosely[squash(header)]


def _target(ours: str) -> Column | None:
    if squash(ours) == IGNORE:
        return None
    for name in (EXPECTED_ANSWER, EXPECTED_LABEL):
        if squash(ours) == squash(name):
            return Column("reference", "text", "answer", mapped=True, adds_check=name)
    column = _parse(ours)
    if column is None:
        raise CellError(
            f"It is mapped to {quote(ours)}, which is not a column.{_hint(ours)} Map it to "
            f"input.<key>, expected.<key>, reference.<key>, {EXPECTED_ANSWER}, {EXPECTED_LABEL}, "
            f"{IGNORE}, or one of {', '.join(known.name for known in COLUMNS)}."
        )
    return replace(column, mapped=True)


def _is_index(header: str) -> bool:
    return _PANDAS_INDEX.fullmatch(header) is not None


def _is_ours(header: str) -> bool:
    return squash(header.partition(".")[0]) in _BY_PREFIX and "." in header


def _is_misspelt_check(header: str) -> bool:
    checks = [c.name for c in COLUMNS if c.field in _CHECK_FIELDS]
    prefix = header.partition(".")[0] if "." in header else ""
    return bool(
        suggest(header, checks, cutoff=_NEAR_MISS)
        or suggest(prefix, ["expected"], cutoff=_NEAR_MISS)
    )


def _parse(header: str) -> Column | None:
    if separated := _SEPARATED_LIST.fullmatch(header):
        column = _parse(f"{separated[1]}:list")
        return column and replace(column, separator=separated[2])
    name, colon, kind = header.rpartition(":") if ":" in header else (header, "", "")
    prefix, _, key = name.partition(".")
    if key.strip() and squash(prefix) in _BY_PREFIX:
        column = Column(_BY_PREFIX[squash(prefix)], "text", key.strip())
        allowed = list(PARSERS)
    elif squash(name) in _BY_NAME:
        column = _BY_NAME[squash(name)]
        allowed = list(dict.fromkeys([column.kind, "json"]))
        if column.kind == "text":
            allowed.append("quoted")
    else:
        return None
    if not colon:
        return column
    kind = _TYPE_SYNONYMS.get(squash(kind), squash(kind))
    if kind not in allowed:
        raise CellError(
            f"{quote(kind)} is not a type for this column. End the header with one of "
            f"{', '.join(f':{option}' for option in allowed)}."
        )
    return replace(column, kind=kind)


def _was_recased(header: str, key: str) -> bool:
    """In INPUT.MESSAGE and Input.Message the capitals are the header's style, not the key's."""
    prefix = header.partition(".")[0].strip()
    if key == key.lower():
        return False
    if prefix.isupper():
        return key.isupper()
    return prefix.istitle() and key in (key.title(), key.capitalize())


def _unknown(header: str) -> str:
    shown = header[:60]
    key = re.sub(r"\W+", "_", shown).strip("_") or "value"
    as_input, as_answer, as_field, ignored = (
        shlex.quote(f"{shown}={ours}")
        for ours in (f"input.{key}", EXPECTED_ANSWER, f"expected.{key}", IGNORE)
    )
    return (
        f"This name is not known.{_hint(shown)} Use --map {as_input} if the model should see it, "
        f"--map {as_answer} if it is the right answer, --map {as_field} if it is one field of a "
        f"JSON answer, or --map {ignored} to skip it. "
        f"In a suite, write columns: {{{shown}: {IGNORE}}} and the like; "
        f'"{OTHERS}": {IGNORE} skips all the others.'
    )


def _hint(name: str) -> str:
    if meant := _MEANT.get(squash(name).removesuffix("s")):
        return f" Did you mean '{meant}'?"
    known = [column.name for column in COLUMNS]
    if "." in name:
        known += [f"{prefix}.{name.partition('.')[2]}" for prefix in PREFIXES.values()]
    return suggest(name[:60], known)
