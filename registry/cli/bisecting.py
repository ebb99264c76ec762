"""The `git bisect` commands that find the commit at which an application regressed."""

import shlex
from pathlib import Path

from evaluation.gating.shell import command
from evaluation.rendering.findings import Step

# Git takes any code up to 127 for a bad commit, but for 125, which skips it. Higher ones stop it.
_FOR_GIT = "case $? in 0) exit 0;; 1) exit 1;; 2|3) exit 125;; *) exit 255;; esac"


def steps_to_bisect(
    suite_path: Path, baseline_path: Path, *flags: object, is_served: bool
) -> list[Step]:
    """`is_served` says that the application is a server, which a checkout does not restart."""
    suite, baseline = _from_the_top(suite_path), _from_the_top(baseline_path)
    approved = shlex.join(["git", "log", "-1", "--format=%H", "--", str(baseline)])
    run = command("run", suite, "--baseline", baseline, "--require-baseline", *flags)
    restart = " Put what restarts your application before `evalreg`." * is_served
    return [
        Step(
            "In the repository's top folder, start from the commit that approved the baseline:",
            f'git bisect start HEAD "$({approved})"',
        ),
        Step(
            f"Then find the commit to blame, and end with `git bisect reset`.{restart}",
            shlex.join(["git", "bisect", "run", "sh", "-c", f"{run}; {_FOR_GIT}"]),
        ),
    ]


def _from_the_top(path: Path) -> Path:
    """Git runs the command in the repository's top folder."""
    whole = path.parent.resolve() / path.name
    top = next((folder for folder in whole.parents if (folder / ".git").exists()), None)
    return whole.relative_to(top) if top else path
