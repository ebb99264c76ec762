"""A case: its fields, its checks, and the digests that identify it on any machine."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any, Self

import msgspec

from evaluation.cases.groups import NO_GROUPS, Groups, tag_faults
from evaluation.cases.tools import plain_tool, results_rule, tools_rule
from evaluation.checks import (
    Check,
    ExpectedField,
    ForbiddenClaim,
    Judge,
    Python,
    RequiredFact,
    build_check,
    check_list_faults,
)
from evaluation.checks.matching import MatchMode
from evaluation.checks.table import CHECKS_EXAMPLE
from evaluation.checks.typography import normalise
from evaluation.common.digests import short_digest
from evaluation.common.errors import InvalidInput, KeyFault, suggest
from evaluation.common.specs import Spec, about, fields_of, not_blank
from evaluation.common.text import clip
from evaluation.common.values import canonical, nfc
from providers import Attachment, Files, message_faults
from providers.conversation import attachments_in, with_each_file

MAX_NAME_LENGTH = 150
MAX_TASK_TYPE = 80
DEFAULT_TASK_TYPE = "general"
NO_CHECKS_DIGESTS = {short_digest({"checks": []} | rules) for rules in ({}, {"strictJson": True})}
MAX_ATTACHMENTS = 100
DEFAULT_MAX_TURNS = 8


def _name_rule(name: str) -> Iterator[str]:
    yield from not_blank(name)
    if len(name.strip()) > MAX_NAME_LENGTH:
        yield f"Must be at most {MAX_NAME_LENGTH} characters."


def _attachments_rule(files: list[str]) -> Iterator[str]:
    if len(files) > MAX_ATTACHMENTS:
        yield f"Must have at most {MAX_ATTACHMENTS} files."


def _phrases_rule(phrases: list[str]) -> list[str]:
    return [f"Item {n} is blank." for n, phrase in enumerate(phrases, 1) if not normalise(phrase)]


class Rules(Spec, frozen=True):
    """A case's `scoringRules`. A misspelt rule is refused, as ignoring it would loosen a gate."""

    critical_expected_fields: Annotated[
        list[str], about("The expected fields that are critical.")
    ] = []
    critical_required_facts: Annotated[
        list[str], about("Required facts that are critical.", rule=_phrases_rule)
    ] = []
    critical_forbidden_claims: Annotated[
        list[str], about("Forbidden claims that are critical.", rule=_phrases_rule)
    ] = []
    match_mode: Annotated[MatchMode, about("Where in a word a fact or a claim may stand.")] = (
        MatchMode.WORD_START
    )
    strict_json: Annotated[bool, about("Refuses a JSON answer that is inside a code fence.")] = (
        False
    )


_NO_RULES = Rules()


class User(Spec, frozen=True):
    """A case's simulated user."""

    goal: Annotated[
        str, about("What the user wants and knows. The system never sees it.", rule=not_blank)
    ]
    max_turns: Annotated[
        int | None,
        about(f"How many replies it may take. The default is {DEFAULT_MAX_TURNS}.", ge=1, le=50),
    ] = None

    @property
    def most_turns(self) -> int:
        return self.max_turns or DEFAULT_MAX_TURNS


class Case(Spec, frozen=True, dict=True):
    """The values as their author gave them.

    A revision's digest follows the order of these fields, so a new one goes last.
    """

    name: Annotated[str, about("Identifies the case, ignoring letter case.", rule=_name_rule)]
    input_payload: Annotated[
        dict[str, Any],
        about(
            "What the model is given. It is not needed when the messages end with a user's turn."
        ),
    ] = {}
    expected_output: Annotated[
        dict[str, Any] | None, about("Fields that a JSON answer must have. Each is one check.")
    ] = None
    required_facts: Annotated[
        list[str] | None, about("Phrases that must appear.", rule=_phrases_rule)
    ] = None
    forbidden_claims: Annotated[
        list[str] | None, about("Phrases that must not appear.", rule=_phrases_rule)
    ] = None
    scoring_rules: Annotated[
        dict[str, Any] | None,
        about("Which checks are critical, and how they read an answer.", like=Rules),
    ] = None
    custom_checks: Annotated[
        list[Any] | None,
        about("Checks of any other type.", example=CHECKS_EXAMPLE, read_later=True),
    ] = msgspec.field(default=None, name="checks")
    reference: Annotated[
        dict[str, Any] | None, about("Right answers for checks to read. The model never sees them.")
    ] = None
    messages: Annotated[
        list[Any] | None,
        about(
            "Earlier turns, in OpenAI's chat form.",
            example='[{"role": "user", "content": "Hello"}]',
            rule=message_faults,
        ),
    ] = None
    tool_results: Annotated[
        dict[str, Any] | None, about("What each tool returns.", rule=results_rule)
    ] = None
    tags: Annotated[
        list[str] | None, about("Each tag gets its own pass rate.", rule=tag_faults)
    ] = None
    notes: Annotated[str | None, about("For people. Nothing reads it.")] = None
    attachments: Annotated[
        list[str] | None,
        about(
            "Images and PDFs that go with the input. In a case file, each is a path from that "
            "file. In the API, each is what an upload returned, or a data URL.",
            rule=_attachments_rule,
        ),
    ] = None
    tools: Annotated[
        list[dict[str, Any]] | None,
        about("The tools that the model may call, in place of the prompt's.", rule=tools_rule),
    ] = None
    user: Annotated[
        User | None,
        about(
            "A user whom the `userModel` plays. The case then needs no input.",
            example='{"goal": "Cancel order 7.", "maxTurns": 8}',
        ),
    ] = None

    @classmethod
    def from_fields(cls, given: Mapping[str, Any], *, may_name_code: bool = False) -> Self:
        """Builds a case from what a user wrote, or raises InvalidInput with every fault."""
        faults = cls.faults(given)
        if given.get("checks") and "checks" not in faults:
            sound = None if "reference" in faults else given
            if found := check_list_faults(given["checks"], sound, may_name_code=may_name_code):
                faults["checks"] = found
        if faults:
            raise InvalidInput(faults)
        return cls.stored(given["name"].strip(), given)

    @classmethod
    def stored(cls, name: str, content: Mapping[str, Any], files: Files | None = None) -> Self:
        """Builds a case from content that was validated before."""
        return cls.of({**content, "name": name}).reading(files)

    def reading(self, files: Files | None) -> Self:
        """Tells this case where the bytes of its attachments are."""
        if files and (self.attachments or self.messages):
            vars(self)["_files"] = files
        return self

    @property
    def files(self) -> Files | None:
        return getattr(self, "_files", None)

    def replace(self, **changes: Any) -> Self:
        return super().replace(**changes).reading(self.files)

    @property
    def own_attachments(self) -> Sequence[Attachment]:
        return [Attachment.of(each, self.files) for each in self.attachments or ()]

    @property
    def attached(self) -> Sequence[Attachment]:
        """All its files, in the order in which a model sees them."""
        if not (self.attachments or self.messages):
            return ()
        return [*attachments_in(self.messages or (), self.files), *self.own_attachments]

    def with_each_file(self, change: Callable[[str, str], str]) -> Self:
        """`change` is given the text that stands for a file, and the key that it is under."""
        if not self.attached:
            return self
        return self.replace(
            messages=self.messages
            and with_each_file(self.messages, lambda each: change(each, "messages")),
            attachments=self.attachments
            and [change(each, "attachments") for each in self.attachments],
        )

    @property
    def without_file_names(self) -> Self:
        """The case as digests and judges have it, so that moving a file changes nothing."""
        return self.with_each_file(lambda each, _: Attachment.of(each).neutral_name)

    @property
    def is_prompted(self) -> bool:
        """Whether it is asked through the prompt. If not, its messages are the whole request."""
        has_a_question = self._ends_with_a_question or self.user
        return bool(self.input_payload or (self.attachments and not has_a_question))

    @property
    def _ends_with_a_question(self) -> bool:
        return bool(self.messages and self.messages[-1]["role"] in ("user", "tool"))

    def conflicts(self, faulty: Container[str]) -> Iterator[tuple[str, str]]:
        for key, given in (
            ("messages", self.messages or self.user),
            ("attachments", self.attachments),
        ):
            if given and key in self.input_payload:
                fault = f"An application gets the case's {key} under that key. Rename this one."
                yield "inputPayload", fault
        is_faulty = any(
            key in faulty for key in ("inputPayload", "messages", "attachments", "user")
        )
        if not (self.is_prompted or self.user or is_faulty):
            if not self.messages:
                yield "inputPayload", "Must not be empty, unless the case has messages."
            elif not self._ends_with_a_question:
                fault = "The case needs an input, or messages that end with a user's turn."
                yield "inputPayload", fault
        expected = self.expected_output or {}
        if "expectedOutput" in faulty:
            return
        for name in self.rules.critical_expected_fields:
            if nfc(name) not in map(nfc, expected):
                fault = f"'{clip(name)}' is not in expectedOutput.{suggest(name, expected)}"
                yield "scoringRules", KeyFault("criticalExpectedFields", fault)

    @property
    def needs_judge(self) -> bool:
        return any(spec["type"] == Judge.type for spec in self.custom_checks or ())

    @property
    def needs_user(self) -> bool:
        return self.user is not None

    @property
    def needs_code(self) -> bool:
        return any(spec["type"] == Python.type for spec in self.custom_checks or ())

    @property
    def groups(self) -> Groups:
        if not (self.tags or self.custom_checks):
            return NO_GROUPS
        return Groups.of(self.tags or (), self.checks)

    @cached_property
    def rules(self) -> Rules:
        """The rules are validated even when stored, so that an unknown one is never ignored."""
        return Rules.from_fields(self.scoring_rules) if self.scoring_rules else _NO_RULES

    @cached_property
    def checks(self) -> tuple[Check, ...]:
        """Lists each distinct check once, in order, as critical and as heavy as any mention."""
        distinct: dict[tuple[str, ...], Check] = {}
        for check in self._listed_checks():
            first = distinct.setdefault(check.identity, check)
            first.critical |= check.critical
            first.weight = max(first.weight, check.weight)
            first.metrics = tuple(dict.fromkeys((*first.metrics, *check.metrics)))
        return tuple(distinct.values())

    @cached_property
    def input_digest(self) -> str:
        """Covers all that the model sees of the case. Key order counts."""
        if self.tools or self.user:
            rest = self.replace(tools=None, user=None).input_digest
            user = self.user and [self.user.goal.strip(), self.user.most_turns]
            tools = list(map(plain_tool, self.tools or ()))
            return short_digest({"case": rest, "tools": tools, "user": user})
        if self.attached:
            seen = self.without_file_names
            parts = [seen.messages or [], seen.tool_results or {}, seen.attachments or []]
            return short_digest([self.input_payload, *parts])
        if self.messages or self.tool_results:
            return short_digest([self.input_payload, self.messages or [], self.tool_results or {}])
        return short_digest(self.input_payload)

    @cached_property
    def checks_digest(self) -> str:
        """Covers what scoring uses, so an edit that cannot move a score keeps baselines valid.

        An option appears only when it is on. Adding one therefore changes no existing digest.
        """
        content: dict[str, Any] = {
            "checks": sorted((check.identity, check.critical) for check in self.checks)
        }
        if self.rules.strict_json:
            content["strictJson"] = True
        if weighted := [check for check in self.checks if check.weight != 1]:
            content["weights"] = sorted((c.identity, canonical(float(c.weight))) for c in weighted)
        return short_digest(content)

    def _listed_checks(self) -> Iterator[Check]:
        rules = self.rules
        critical_fields = {nfc(name) for name in rules.critical_expected_fields}
        for name, value in (self.expected_output or {}).items():
            yield ExpectedField(name, value, critical=nfc(name) in critical_fields)
        for kind, phrases, critical in (
            (RequiredFact, self.required_facts, False),
            (RequiredFact, rules.critical_required_facts, True),
            (ForbiddenClaim, self.forbidden_claims, False),
            (ForbiddenClaim, rules.critical_forbidden_claims, True),
        ):
            for phrase in phrases or ():
                yield kind(phrase, rules.match_mode, critical=critical)
        fields = self.as_fields() if self.custom_checks else {}
        yield from (build_check(spec, fields) for spec in self.custom_checks or ())


FIELDS = fields_of(Case)


def name_key(name: str) -> str:
    """Equal for names that differ only in letter case or Unicode composition."""
    return nfc(nfc(name).casefold())


def rubric_version(entries: Iterable[tuple[str, str, str]]) -> str:
    """Identify a set of cases from each one's name, input digest and checks digest."""
    return short_digest(sorted(entries))
