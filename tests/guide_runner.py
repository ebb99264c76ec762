"""Follows a page of the manual as its reader would, with the real `evalreg`.

- A code block whose sentence ends with a file's name and a colon is that file. A `diff` block
  there edits the file.
- A `console` block holds commands after `$ `, each with its output. A line `...` stands for any
  number of lines. A command must exit 0, unless `$ echo $?` follows it and shows another code.
- A page whose commands name `examples/` starts in a folder that has those, as a clone does.
- A command that ends in `&` is a server. Its output is not read, and `kill $!` ends it.

So that the output is the same each time, reports get made-up times, ports are swapped for free
ones, and the lines that show a run's progress are left out.
"""

import difflib
import glob
import re
import shlex
import shutil
import socket
import subprocess
import sys
import uuid
from contextlib import ExitStack, suppress
from itertools import chain
from pathlib import Path

from tests.processes import eventually, kill

EXAMPLES = Path(__file__).parents[1] / "examples"
BLOCK = re.compile(r"(?ms)(?:`(?P<file>[\w./-]*\.\w+)`:\n\n)?^```(?P<kind>\w*)\n(?P<body>.*?)^```$")
COMMAND = re.compile(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)(?:\$ echo \$\?\n(\d+)\n)?")
EVALREG = re.compile(r"(?P<variables>(?:\w+=\w+ )*)evalreg (?P<words>.*)")
REPORT = re.compile(r"([\w.-]+)-\d{8}T\d{6}Z")
PORT = re.compile(r"--port (\d+)")
PROGRESS = re.compile(r"(?m)^(?:(?:Running \S+: |Writing |Asking again: |\d+ of \d+ done).*\n)+\n")
ELIDED = "..."


class Reader:
    """Someone with an empty folder. `follow` returns the page with the output that they saw."""

    def __init__(self, deployment):
        self.deployment = deployment
        self.shown_names = {}  # from a real report's name, port or path to the one on the page
        self.reports = 0
        self.server = None
        self.cleanup = ExitStack()
        deployment.env |= {
            "PATH": f"{Path(sys.executable).parent}:{deployment.env['PATH']}",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        }

    def follow(self, page):
        self.shown_names[str(self.deployment.folder)] = "/path/to/folder"
        if re.search(r"(?m)^\$ .* examples/", page):
            leavings = shutil.ignore_patterns("reports", "__pycache__")
            shutil.copytree(EXAMPLES, self.deployment.folder / "examples", ignore=leavings)
        for port in set(PORT.findall(page)):
            with socket.create_server(("127.0.0.1", 0)) as probe:
                self.shown_names[str(probe.getsockname()[1])] = port
        with self.cleanup:
            return BLOCK.sub(self.take_block, page)

    def take_block(self, block):
        if block["kind"] == "console":
            return with_group(block, "body", COMMAND.sub(self.take_command, block["body"]))
        if block["file"]:
            file, text = self.deployment.folder / block["file"], self.as_real(block["body"])
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(patched(file.read_text(), text) if block["kind"] == "diff" else text)
        return block[0]

    def take_command(self, step):
        line, shown, expected_code = self.as_real(step[1]), step[2], int(step[3] or 0)
        if line.endswith(" &"):
            self.start_server(line.removesuffix(" &"))
        elif line == "kill $!":
            kill(self.server)
        elif line.startswith("cd "):
            self.deployment.folder /= line.removeprefix("cd ")
        elif line.startswith("export "):
            self.export(line)
        else:
            process = self.start(line)
            code, output = process.wait(180), self.as_shown(process.output())
            assert code == expected_code, f"`{step[1]}` exited {code}:\n{output}"
            if not matches(shown, output):
                rewritten = with_elisions(shown, output)
                assert "```" not in rewritten, f"The output of `{step[1]}` would end its block."
                return with_group(step, 2, rewritten)
        return step[0]

    def start(self, line):
        """Forks an `evalreg` command, which is quick, and gives any other to the shell."""
        folder = self.deployment.folder
        if command := EVALREG.fullmatch(line):
            variables = dict(pair.split("=") for pair in command["variables"].split())
            words = shlex.split(command["words"])
            expanded = [sorted(glob.glob(word, root_dir=folder)) or [word] for word in words]
            return self.deployment.start(*chain(*expanded), **variables)
        log = self.deployment.root / f"{uuid.uuid4().hex}.log"
        with log.open("w") as stream:
            process = subprocess.Popen(
                ["bash", "-c", line],
                cwd=folder,
                env=self.deployment.env,
                stdout=stream,
                stderr=stream,
                start_new_session=True,
            )
        self.cleanup.callback(kill, process)
        process.output = log.read_text
        return process

    def start_server(self, line):
        self.server, port = self.start(line), int(PORT.search(line)[1])

        def is_listening():
            assert self.server.poll() is None, self.server.output()
            with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                return True

        eventually(is_listening)

    def export(self, line):
        name, _, value = line.removeprefix("export ").partition("=")
        process = self.start(f"value={value} && printf '\\n%s' \"$value\"")
        assert process.wait(180) == 0, process.output()
        self.deployment.env[name] = process.output().splitlines()[-1]

    def as_real(self, text):
        return swapped(text, {shown: real for real, shown in self.shown_names.items()})

    def as_shown(self, output):
        for report in REPORT.finditer(output):
            if report[0] not in self.shown_names:
                self.shown_names[report[0]] = f"{report[1]}-20260105T09{self.reports:02}00Z"
                self.reports += 1
        lines = swapped(PROGRESS.sub("", output), self.shown_names).splitlines()
        return "".join(f"{line.rstrip()}\n" for line in lines)


def swapped(text, names):
    pattern = "|".join(rf"(?<!\d){re.escape(name)}(?!\d)" for name in names)
    return re.sub(pattern, lambda found: names[found[0]], text)


def with_group(match, group, text):
    start, end = (place - match.start() for place in match.span(group))
    return match[0][:start] + text + match[0][end:]


def patched(text, diff):
    """Applies one hunk with no header, whose lines start with `-`, `+` or a space."""
    lines = diff.splitlines(keepends=True)
    before = "".join(line[1:] or "\n" for line in lines if line[0] != "+")
    after = "".join(line[1:] or "\n" for line in lines if line[0] != "-")
    assert text.count(before) == 1, f"The file does not have these lines once:\n{before}"
    return text.replace(before, after)


def without_times(line):
    return re.sub(r" *\b\d[\d,.]*( ms| ?s)\b *", " TIME ", line).rstrip()


def matches(shown, output):
    pattern = "".join(
        r"(?:.*\n)*" if line == ELIDED else re.escape(without_times(line)) + "\n"
        for line in shown.splitlines()
    )
    return re.fullmatch(
        pattern, "".join(without_times(line) + "\n" for line in output.splitlines())
    )


def with_elisions(shown, output):
    """Returns the real output, with `...` in about the places where the page had it."""
    old, new, lines = shown.splitlines(), output.splitlines(), []
    matcher = difflib.SequenceMatcher(None, old, new, autojunk=False)
    for _, start, end, new_start, new_end in matcher.get_opcodes():
        was, real = old[start:end], new[new_start:new_end]
        if ELIDED in was:
            head, tail = was.index(ELIDED), was[::-1].index(ELIDED)
            real = [*real[:head], ELIDED, *real[max(head, len(real) - tail) :]]
        lines += real
    return "".join(f"{line}\n" for line in lines)
