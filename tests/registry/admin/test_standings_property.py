"""Random sequences of a team's acts, against a model that knows every answer.

The model reads no verdict and no result. `STANDING_SEEDS=200` tries more sequences.
"""

import os
import random
from collections import Counter
from dataclasses import dataclass, field

import pytest

from registry.queries import standings
from tests.registry.admin.team import CASES

USUAL_SEEDS, STEPS = (0, 1, 2, 4), 30
"""Each of these seeds has a step that must say "Holds", and one that must not."""
SEEDS = range(int(os.environ.get("STANDING_SEEDS", 0))) or USUAL_SEEDS
WRONG = ("", "", "", "a", "b", "c", "ab")
GREEN = ("Holds", "Approved")
BRANCHES = ("main", "main", "main", "fix", "ada:main")


@dataclass(eq=False)
class Batch:
    row: object
    experiment: "Experiment"
    answered: str
    is_open: bool = False

    @property
    def is_whole(self):
        return self.answered == CASES and not self.is_open and not self.experiment.is_partial


@dataclass(eq=False)
class Experiment:
    wrong: str
    branch: str | None = None
    is_manual: bool = False
    is_pushed: bool = False
    is_partial: bool = False
    repeats_baseline: bool = False
    suite: str | None = None
    is_old_commit: bool = False
    in_repository: str | None = None
    """What its repository's baseline gets wrong."""
    held_to: list | None = None
    """The approvals that were current when it first ended."""
    batches: list = field(default_factory=list)

    def is_worse_than(self, wrong):
        seen = {name for batch in self.batches if not batch.is_open for name in batch.answered}
        return bool(seen & set(self.wrong) - set(wrong))

    def is_beside(self, other):
        """Whether both are pushes, and this one is of another suite or an older commit."""
        differs = self.suite != other.suite or self.is_old_commit > other.is_old_commit
        return self.is_pushed and other.is_pushed and differs

    @property
    def limits(self):
        if self.is_pushed:
            return [self.in_repository]
        return [each.experiment.wrong for each in self.held_to or ()]

    @property
    def regressed(self):
        return any(map(self.is_worse_than, self.limits))


@dataclass(eq=False)
class Approval:
    row: object
    experiment: Experiment


class World:
    def __init__(self, team, seed):
        self.team, self.random = team, random.Random(seed)
        self.experiments, self.current, self.approved, self.log = [], {}, set(), []

    @property
    def batches(self):
        return [batch for each in self.experiments for batch in each.batches]

    def act(self):
        acts = {self.run: 5, self.push: 5, self.stop: 1, self.finish: 1, self.again: 5}
        acts |= {self.approve: 2, self.retire: 0.5}
        (act,) = self.random.choices([*acts], acts.values())
        self.log.append((act.__name__, act()))

    def run(self):
        wrong, manual = self.random.choice(WRONG), self.random.random() < 0.3
        baselines = [each.experiment for each in self.current.values()]
        # A push brings a prompt version of its own, which no batch here runs again.
        setups = [(each.wrong, each.is_manual) for each in baselines if not each.is_pushed]
        if setups and self.random.random() < 0.2:
            wrong, manual = self.random.choice(setups)
        experiment = Experiment(wrong, is_manual=manual, repeats_baseline=(wrong, manual) in setups)
        self.experiments.append(experiment)
        row = self.team.start(wrong, model_name="m", provider="MANUAL" if manual else "OLLAMA")
        return wrong, manual, self._play_out(Batch(row, experiment, ""))

    def again(self):
        old = self.random.choice(self.batches[-6:])
        button = self.random.choice(("retry", "rescore", "top_up"))
        if not (row := self.team.press(button, old.row)):
            return None
        row.refresh_from_db()
        # A rescore keeps its parent's answers, and the others take any that the experiment has.
        kin = [old] if button == "rescore" else old.experiment.batches
        kept = "".join(sorted({name for each in kin for name in each.answered}))
        return button, old.row.pk, self._play_out(Batch(row, old.experiment, kept))

    def _play_out(self, batch):
        batch.experiment.batches.append(batch)
        batch.is_open, is_manual = True, batch.experiment.is_manual
        fate = self.random.choice(("finish",) * 4 + ("stop", "wait" if is_manual else "outage"))
        if not batch.row.is_open:
            self._ended(batch, self.team.finish(batch.row), "")
        elif fate == "stop" and (is_manual or not batch.row.parent_id):
            self._stop(batch)
        elif fate != "wait":
            outage = fate == "outage" and not batch.row.parent_id
            row = self.team.finish(batch.row, outage=outage)
            self._ended(batch, row, CASES[:-1] if outage else CASES)
        return batch.row.pk, batch.row.status

    def _stop(self, batch):
        after = CASES[: self.random.randrange(3)] if batch.experiment.is_manual else ""
        self._ended(batch, self.team.stop(batch.row, after=after), after)

    def _ended(self, batch, row, answered):
        batch.row, batch.is_open, experiment = row, False, batch.experiment
        if not experiment.is_partial:
            batch.answered = "".join(sorted({*batch.answered, *answered}))
        if not experiment.held_to:
            experiment.held_to = [a for a in self.current.values() if a.experiment != experiment]

    def stop(self):
        if batch := next((each for each in self.batches if each.is_open), None):
            self._stop(batch)
        return batch and batch.row.pk

    def finish(self):
        if batch := next((each for each in self.batches if each.is_open), None):
            self._ended(batch, self.team.finish(batch.row), CASES)
        return batch and batch.row.pk

    def push(self):
        wrong, branch = self.random.choice(WRONG), self.random.choice(BRANCHES)
        baseline = self.random.choice(("", "", "a"))
        only, outage = self.random.choice([(None, False)] * 5 + [("b", False), (None, True)])
        suite, is_old = self.random.choice([("a", False)] * 4 + [("a", True), ("b", False)])
        baseline = "c" if suite == "b" else baseline
        origin = {"branch": branch, "folder": suite, "committedAt": 1 if is_old else 2}
        row = self.team.push(wrong, baseline=baseline, only=only, outage=outage, **origin)
        experiment = Experiment(wrong, None if branch == "main" else branch, is_pushed=True)
        experiment.in_repository, experiment.is_partial = baseline, bool(only)
        experiment.suite, experiment.is_old_commit = suite, is_old
        experiment.batches.append(Batch(row, experiment, only or CASES[: -1 if outage else None]))
        self.experiments.append(experiment)
        return wrong, origin, baseline, only, outage, row.pk

    def approve(self):
        fit = [each for each in self.batches if each.is_whole and each.row.is_complete]
        if not fit:
            return None
        batch, name = self.random.choice(fit[-3:]), self.random.choice(("prod", "prod", "next"))
        self.current[name] = Approval(self.team.approve(batch.row, name), batch.experiment)
        self.approved.add(batch.experiment)
        return batch.row.pk, name

    def retire(self):
        if name := self.current and self.random.choice(sorted(self.current)):
            self.team.retire(self.current.pop(name).row)
        return name

    def failed_a_name_in_use(self, experiment):
        """A push is held to its own file, so it says nothing about such a regression."""
        in_use = (each for each in experiment.held_to or () if each.row.name in self.current)
        is_worse = any(experiment.is_worse_than(each.experiment.wrong) for each in in_use)
        return is_worse and not experiment.is_pushed

    def demands(self, branch):
        """Yields each rule that applies, the word that it is about, and if that must be said."""
        mine = [each for each in self.experiments if each.branch == branch]
        mine = [each for each in mine if each.regressed or not each.is_partial]
        if not mine:
            return
        latest, today = mine[-1], [*self.current.values()]
        whole = [each for each in mine if any(batch.is_whole for batch in each.batches)]
        debts = [each for each in mine if each.regressed and each not in self.approved]

        def may_clear(later, debt):
            if later.repeats_baseline and (later.wrong, later.is_manual) != (
                debt.wrong,
                debt.is_manual,
            ):
                return False
            is_beside = later.is_beside(debt)
            is_beside |= later.is_pushed and self.failed_a_name_in_use(debt)
            return later in self.approved or not (later.regressed or is_beside)

        for debt in debts:
            since = [each for each in mine[mine.index(debt) + 1 :] if each in whole]
            if not any(may_clear(each, debt) for each in since):
                yield "a regression stays in view", "Regressed", True
        if latest not in self.approved:
            limits = [] if latest.is_pushed else [each.experiment.wrong for each in today]
            if latest.regressed or any(map(latest.is_worse_than, limits)):
                yield "an unapproved regression never holds", "Holds", False
        if latest not in whole:
            yield "an unfinished experiment never holds", "Holds", False

        has_failed = (each for each in mine if each.regressed or each not in whole)
        others = [each for each in has_failed if each is not latest and each.is_pushed]
        is_done = all(each.is_whole and each.row.is_complete for each in latest.batches)
        if not is_done or latest.repeats_baseline:
            return
        if any(each.experiment is latest for each in today):
            yield "an approval is shown", "Approved", True
        elif latest.limits and not latest.regressed and latest not in self.approved:
            owes = any(each.is_pushed and each.regressed for each in mine)
            if any(map(latest.is_beside, others)):
                return
            if latest.is_pushed and any(map(self.failed_a_name_in_use, mine)):
                return
            if latest.is_pushed or (latest.held_to == today and not owes):
                yield "what holds is said to hold", "Holds", True


@pytest.mark.parametrize("seed", SEEDS)
def test_the_overview_never_says_holds_over_a_regression_that_nobody_approved(
    team, seed, monkeypatch
):
    world, met = World(team, seed), Counter()
    first = Experiment("c")
    first.batches.append(Batch(team.run("c", model_name="m"), first, CASES))
    world.experiments.append(first)
    world.approve()
    for _ in range(STEPS):
        world.act()
        # However little of the main branch is read first, it stands as if all of it had been.
        found = []
        for recent in (1, STEPS + 1, 2):
            monkeypatch.setattr(standings, "RECENT", recent)
            found.append(standings.standing_of(first.batches[0].row))
        assert found[0] == found[1] == found[2], world.log
        said = team.badges()
        for branch in (None, *set(BRANCHES) - {"main"}):
            for rule, word, wanted in world.demands(branch):
                met[wanted, word] += 1
                story = "\n".join(map(str, world.log))
                assert (said.get(branch) == word) == wanted, f"{rule}: {branch} in {said}\n{story}"
    team.prune()
    for branch, word in team.badges().items():
        was_bad = said[branch] == "Regressed"
        assert (word == "Regressed") == was_bad, f"a prune moved {branch} from {said} to {word}"
        assert word not in GREEN or said[branch] in (*GREEN, "Outdated"), (branch, said, word)
    assert None in team.badges() or said.get(None) != "Regressed"
    if seed in USUAL_SEEDS:
        assert min(met[True, "Holds"], met[False, "Holds"]), "the sequence proved too little"
