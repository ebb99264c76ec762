import itertools
from importlib import resources
from pathlib import Path

import click

from evaluation.common.files import replace_files
from registry.cli.base import Refused
from registry.cli.shell import command


@click.command()
@click.argument(
    "folder", metavar="[DIR]", default=".", type=click.Path(file_okay=False, path_type=Path)
)
def init(folder: Path) -> None:
    """Write a starter suite that reaches a failing gate with no model."""
    starter = resources.files("registry") / "data" / "starter"
    files = {folder / file.name: file.read_bytes() for file in starter.iterdir()}
    if taken := sorted(str(path) for path in files if path.exists()):
        names = (Path(f"evals{number if number > 1 else ''}") for number in itertools.count(1))
        free = command("init", next(name for name in names if not name.exists()))
        files_taken = "".join(f"  {path}\n" for path in taken)
        raise Refused(f"These would be overwritten:\n{files_taken}Use a new folder:\n  {free}")
    replace_files(files)

    suite = folder / "suite.yaml"
    good, bad = (("--outputs", folder / f"answers-{kind}.jsonl") for kind in ("good", "bad"))
    # Unquoted, so that the shell finds the report, whose name holds the time.
    report = command(folder / "reports").removeprefix("evalreg ") + "/refund-policy-*Z.json"
    click.echo(f"Wrote {', '.join(sorted(path.name for path in files))}.\n")
    click.echo(f"1. Score the good answers:\n  {command('run', suite, *good, '--no-compare')}")
    click.echo(f"2. Approve that report as the baseline:\n  evalreg approve {report}")
    click.echo(f"3. See the gate fail on the bad answers:\n  {command('run', suite, *bad)}")
    click.echo("\nThen name your model in suite.yaml, and leave out --outputs.")
