"""What became of a log's records, in the sentences that the command and the admin both show."""

from collections import Counter
from dataclasses import dataclass, field

from evaluation.logs.pieces import HAS_MEDIA
from evaluation.logs.placeholders import NOUNS


@dataclass
class Tally:
    redacts: bool = True
    files: list[str] = field(default_factory=list)
    formats: dict[str, None] = field(default_factory=dict)
    conversations: int = 0
    duplicates: int = 0
    not_sampled: int = 0
    known: int = 0
    added: int = 0
    bad: int = 0
    """How many of the added cases had bad feedback."""
    unanswered: int = 0
    """How many of the added cases have no logged reply."""
    other_systems: int = 0
    """How many of the added cases were logged under another system text than the commonest."""
    replaced: Counter[str] = field(default_factory=Counter)
    """How many different values of each kind became placeholders."""
    skipped: dict[tuple[str, str], tuple[int, str]] = field(default_factory=dict)
    """By what was skipped and why: how many, and where the first is."""

    def skip(self, what: str, why: str, place: str) -> None:
        count, first = self.skipped.get((what, why), (0, place))
        self.skipped[what, why] = count + 1, first

    def skips(self) -> list[str]:
        said = [
            f"Skipped {_some(count, what)} with {why} ({'first at ' * (count > 1)}{place})."
            for (what, why), (count, place) in self.skipped.items()
        ]
        if ("conversation", HAS_MEDIA) in self.skipped:
            said.append(
                "Images and files are never collected, since no placeholder can hide what they "
                "show. To test with one, write a case that names it under attachments."
            )
        return said

    def sentences(self) -> list[str]:
        said = [f"Read {_some(self.conversations, 'conversation')} ({', '.join(self.formats)})."]
        said += self.skips()
        if self.duplicates:
            said.append(f"Left out {self.duplicates:,} that another one repeats or continues.")
        if self.not_sampled:
            said.append(f"Left {self.not_sampled:,} out of the sample.")
        if self.known:
            said.append(f"Left {_some(self.known, 'case')} as collected before.")
        if self.bad:
            said.append(f"Tagged {_some(self.bad, 'new case')} feedback:bad.")
        if self.unanswered:
            said.append(f"Found no logged reply for {_some(self.unanswered, 'new case')}.")
        if self.other_systems:
            said.append(
                "Kept only the commonest system prompt. It was another for "
                f"{_some(self.other_systems, 'new case')}, and a run will lack what that one said."
            )
        return [*said, self._on_privacy()]

    def _on_privacy(self) -> str:
        if not self.redacts:
            return "Personal data and keys were left as they are."
        kinds = [_some(self.replaced[kind], NOUNS[kind]) for kind in NOUNS if self.replaced[kind]]
        return (
            f"Replaced {_some(self.replaced.total(), 'value')} with placeholders"
            f"{': ' if kinds else ''}{', '.join(kinds)}. Names and postal addresses are not "
            "found, so read the cases before you share them."
        )


def _some(number: int, noun: str) -> str:
    ending = "" if number == 1 else "es" if noun.endswith("ss") else "s"
    return f"{number:,} {noun}{ending}"
