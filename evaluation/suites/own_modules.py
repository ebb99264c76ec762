"""Finds and digests the user's own modules that a `python` check imports, and their data.

The files are only read. A suite's digests must be known to commands that run none of its code, and
must not depend on which branch an answer happens to take.
"""

import ast
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

from evaluation.common.digests import short_digest

_PROJECT_FILES = (".git", "pyproject.toml", "setup.py")
_DATA_SUFFIXES = (".txt", ".json", ".jsonl", ".yaml", ".yml", ".toml", ".csv", ".tsv", ".md")
_WRITERS = {
    "write",
    "writelines",
    "write_text",
    "write_bytes",
    "dump",
    "basicConfig",
    "FileHandler",
}
_WRITING_MODES = {"w", "a", "wb", "ab", "w+", "a+"}
_IMPORTERS = ("import_module", "__import__")


def code_digest(files: Sequence[Path]) -> str:
    """Digests a check's file, which comes first, with the modules that it imports."""
    # Git changes line ends, and that must not change the rubric.
    own, *imported = (file.read_bytes().replace(b"\r\n", b"\n").decode("latin-1") for file in files)
    texts = sorted(filter(str.strip, imported))
    return short_digest([own, texts] if texts else own)


def own_modules(check: Path, folder: Path) -> list[Path]:
    """Lists the check's file, then each of the user's files that it imports, however indirectly.

    The data files that they name come last. `folder` is the suite's. An installed library is not
    the user's, so it is not looked for.
    """
    top = check.resolve().parent
    while (top / "__init__.py").exists():
        top = top.parent
    project = project_folders(folder.resolve())
    roots = [top, folder.resolve(), Path.cwd(), *_search_path(), *project]
    roots += [each / "src" for each in project]
    found, waiting = {check.resolve(): check}, [check.resolve()]
    data: dict[Path, None] = {}
    while waiting:
        file = waiting.pop()
        nodes = _nodes(file)
        roots += _added_folders(file, nodes, project)
        data |= dict.fromkeys(_data_files(nodes, [file.parent, folder]))
        for path in (*_imported(file, nodes, roots), *_loaded_by_path(file, nodes)):
            if (real := path.resolve()) not in found:
                found[real] = real
                waiting.append(real)
    return [*found.values(), *data]


def project_folders(folder: Path) -> list[Path]:
    """The folder and those above it, as far as the top of its project."""
    above = [folder, *folder.parents]
    for count, each in enumerate(above, 1):
        if any((each / name).exists() for name in _PROJECT_FILES):
            return above[:count]
    return [folder]


def _search_path() -> list[Path]:
    entries = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    return [Path(entry) for entry in entries if not entry.rstrip("/").endswith("-packages")]


def _nodes(file: Path) -> list[ast.AST]:
    """A file that does not parse imports nothing, and the check says so when it is loaded."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(ast.walk(ast.parse(file.read_bytes())))
    except (SyntaxError, ValueError, RecursionError):
        return []


def _texts(nodes: Sequence[ast.AST]) -> Iterator[str]:
    return (n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str))


def _added_folders(file: Path, nodes: Sequence[ast.AST], project: list[Path]) -> list[Path]:
    """The folders that a file which touches `sys.path` may have put there."""
    attributes = (node for node in nodes if isinstance(node, ast.Attribute) and node.attr == "path")
    if not any(isinstance(a.value, ast.Name) and a.value.id == "sys" for a in attributes):
        return []
    near = [file.parent, file.parent.parent, *project]
    named = (base / text for base in near for text in _texts(nodes))
    return [*filter(os.path.isdir, named), *near]


def _loaded_by_path(file: Path, nodes: Sequence[ast.AST]) -> Iterator[Path]:
    """The files that it may hand to `runpy` or `importlib.util`."""
    calls = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    calls |= {node.id for node in nodes if isinstance(node, ast.Name)}
    if calls & {"run_path", "spec_from_file_location"}:
        paths = (file.parent / text for text in _texts(nodes) if text.endswith(".py"))
        yield from filter(os.path.isfile, paths)


def _data_files(nodes: Sequence[ast.AST], places: Sequence[Path]) -> Iterator[Path]:
    """The files that a module names. One that also writes may name its log, so it gives none."""
    opens = (n for n in nodes if isinstance(n, ast.Call) and ast.unparse(n.func).endswith("open"))
    modes = {text for call in opens for text in _texts([*ast.walk(call)])}
    used = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    if not (used & _WRITERS or modes & _WRITING_MODES):
        names = [text for text in _texts(nodes) if text.endswith(_DATA_SUFFIXES)]
        paths = (place / name for place in places for name in names)
        yield from (path.resolve() for path in paths if os.path.isfile(path))


def _imported(file: Path, nodes: Sequence[ast.AST], roots: list[Path]) -> Iterator[Path]:
    for node in nodes:
        level, names = _names(node)
        for name in names:
            parts = [part for part in name.split(".") if part]
            if level:
                package = file.parents[min(level, len(file.parents)) - 1]
                yield from _files(package.parent, [package.name, *parts])
            elif parts:
                # Only the folders that come before the standard library can stand in for it.
                searched = roots[:3] if parts[0] in sys.stdlib_module_names else roots
                yield from next(filter(None, (_files(root, parts) for root in searched)), [])


def _names(node: ast.AST) -> tuple[int, list[str]]:
    """The number of leading dots and the module names of an import, or of a call that imports."""
    match node:
        case ast.Import(names=names):
            return 0, [each.name for each in names]
        case ast.ImportFrom(module=module, names=names, level=level):
            return level, [f"{module or ''}.{each.name}" for each in names]
        case ast.Call(
            func=ast.Name(id=called) | ast.Attribute(attr=called),
            args=[ast.Constant(value=str(name)), *_],
        ) if called in _IMPORTERS:
            return len(name) - len(name.lstrip(".")), [name]
    return 0, []


def _files(root: Path, parts: Sequence[str]) -> list[Path]:
    """The files that importing a dotted name runs: those of its packages, and its own."""
    places = (root.joinpath(*parts[:count]) for count in range(1, len(parts) + 1))
    paths = (path for place in places for path in (place / "__init__.py", Path(f"{place}.py")))
    return list(filter(os.path.isfile, paths))
