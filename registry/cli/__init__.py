"""The `evalreg` command, one file per subcommand.

Django and the services are imported inside each command: `--help` stays quick, and a
command that needs no database never opens one.
"""

import click

from registry import __version__
from registry.cli.approve import approve
from registry.cli.base import Commands
from registry.cli.blame import blame
from registry.cli.compare import compare
from registry.cli.import_cases import import_cases
from registry.cli.ingest import ingest
from registry.cli.init import init
from registry.cli.manage import manage
from registry.cli.matrix import matrix
from registry.cli.prune import prune
from registry.cli.pull import pull
from registry.cli.push import push
from registry.cli.refresh import refresh
from registry.cli.rescore import rescore
from registry.cli.run import run
from registry.cli.serve import serve
from registry.cli.token import token
from registry.cli.view import view
from registry.cli.worker import worker


@click.group(
    cls=Commands,
    commands=[
        init,
        run,
        approve,
        refresh,
        matrix,
        compare,
        blame,
        rescore,
        view,
        push,
        pull,
        import_cases,
        serve,
        worker,
        token,
        ingest,
        prune,
        manage,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__)
def evalreg() -> None:
    """A regression gate for LLM prompts and models."""
