import itertools
from collections.abc import Mapping
from importlib import resources
from pathlib import Path

import click

from evaluation.common.files import replace_files
from evaluation.common.phrases import counted
from evaluation.gating.shell import command
from evaluation.suites.keys import SCHEMA_FILE, SCHEMA_LINE, schema_bytes
from registry.cli.base import Refused
from registry.cli.starter import function_suite

_PLACES_SHOWN = 3


@click.command()
@click.argument(
    "folder", metavar="[DIR]", default=".", type=click.Path(file_okay=False, path_type=Path)
)
@click.option(
    "--function",
    metavar="FILE.py:NAME",
    help="Write a suite that calls and observes this function of yours, in place of the starter.",
)
@click.option(
    "--from",
    "source",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Convert this promptfoo configuration, in place of the starter.",
)
@click.option(
    "--skip-unsupported",
    is_flag=True,
    help="With --from, write what has an equivalent, and record what does not.",
)
@click.option(
    "--schema-only",
    is_flag=True,
    help="Write only the schema that editors read, for suites that are there already.",
)
def init(
    folder: Path,
    function: str | None,
    source: Path | None,
    skip_unsupported: bool,
    schema_only: bool,
) -> None:
    """Write a starter suite that reaches a failing gate with no model, or convert promptfoo's."""
    if skip_unsupported and not source:
        raise click.UsageError("--skip-unsupported goes with --from.")
    if sum([function is not None, bool(source), schema_only]) > 1:
        raise click.UsageError("Give only one of --function, --from and --schema-only.")
    if function is not None:
        _start_with(folder, function)
    elif source:
        _convert(folder, source, skip_unsupported)
    elif schema_only:
        _write(folder, {})
        click.echo(f"Wrote {folder / SCHEMA_FILE}. Begin each suite beside it with this line:")
        click.echo(f"  {SCHEMA_LINE}", nl=False)
    else:
        _start(folder)


def _start(folder: Path) -> None:
    starter = resources.files("registry") / "data" / "starter"
    files = {file.name: file.read_bytes() for file in starter.iterdir()}
    _write(folder, files)

    suite = folder / "suite.yaml"
    good, bad = (("--outputs", folder / f"answers-{kind}.jsonl") for kind in ("good", "bad"))
    report = _report_pattern(folder, "refund-policy")
    click.echo(f"Wrote {', '.join(sorted([*files, SCHEMA_FILE]))}.\n")
    click.echo(f"1. Score the good answers:\n  {command('run', suite, *good, '--no-compare')}")
    click.echo(f"2. Approve that report as the baseline:\n  evalreg approve {report}")
    click.echo(f"3. See the gate fail on the bad answers:\n  {command('run', suite, *bad)}")
    click.echo("\nThen name your model in suite.yaml, and leave out --outputs.")


def _start_with(folder: Path, function: str) -> None:
    name, text = function_suite(function, folder)
    _write(folder, {"suite.yaml": text}, "--function", function)

    run = command("run", suite := folder / "suite.yaml")
    click.echo(f"Wrote {suite} and {SCHEMA_FILE}. Put your own cases in the suite.")
    click.echo("Your function's tools really run, so point them at test data.\n")
    click.echo(f"1. Run the function, with its keys in the environment:\n  {run}")
    report = _report_pattern(folder, name)
    click.echo(f"2. Approve that report as the baseline:\n  evalreg approve {report}")
    click.echo(f"3. After each change to your code, see what got worse:\n  {run}")


def _report_pattern(folder: Path, name: str) -> str:
    """The pattern is unquoted, so that the shell finds the report, whose name holds the time."""
    return command(folder / "reports").removeprefix("evalreg ") + f"/{name}-*Z.json"


def _convert(folder: Path, source: Path, skip_unsupported: bool) -> None:
    from evaluation.suites.promptfoo.convert import convert

    conversion = convert(source)
    suites, losses = conversion.suites, conversion.losses
    left_out = losses.left_out.text(most_places=_PLACES_SHOWN)
    if not suites or (left_out and not skip_unsupported):
        skip = command("init", folder, "--from", source, "--skip-unsupported")
        advice = f"To write the rest, and record what is left out:\n  {skip}"
        if not suites:
            advice = "Without them, no suite is left. Rewrite them in a copy, and convert that."
        raise Refused(
            f"Nothing was written, since these parts of {source} have no equivalent:\n{left_out}"
            f"\n\n{advice}"
        )
    flags = ["--skip-unsupported"] if skip_unsupported else []
    _write(folder, conversion.files, "--from", source, *flags)

    click.echo(f"Wrote {counted(len(suites), 'suite')}, with cases and prompts.\n")
    if left_out:
        click.echo(f"Left out:\n{left_out}\n")
    click.echo(f"Differences from promptfoo:\n{losses.differences.text(most_places=_PLACES_SHOWN)}")
    click.echo(f"\nAll this is recorded in {folder / conversion.record}.")
    if not conversion.has_model:
        click.echo(
            "\nWith no provider to call, the suites have `provider: MANUAL`. Name your model,\n"
            "application or function there, or add --outputs FILE to score answers that you have."
        )
    click.echo("\nRun what was written, and approve each report as its suite's baseline:")
    click.echo(f"  {command('run', folder, '--no-compare')}")


def _write(folder: Path, files: Mapping[str, bytes], *options: object) -> None:
    """Writes the files and the schema. Only the schema, which nobody edits, may be replaced."""
    if taken := sorted(str(folder / name) for name in files if (folder / name).exists()):
        names = (Path(f"evals{number if number > 1 else ''}") for number in itertools.count(1))
        free = command("init", next(name for name in names if not name.exists()), *options)
        files_taken = "".join(f"  {path}\n" for path in taken)
        raise Refused(f"These would be overwritten:\n{files_taken}Use a new folder:\n  {free}")
    replace_files({folder / n: data for n, data in {**files, SCHEMA_FILE: schema_bytes()}.items()})
