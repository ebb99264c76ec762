"""A `python` check's digest covers the user's modules that it imports."""

import json

import pytest

from evaluation.suites.suite import load_suite

CHECK = "def check(answer, case):\n    return True\n"


@pytest.fixture
def digest(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pyproject.toml").touch()

    def digest(files, function="checks.py:check"):
        checks = [{"type": "python", "function": function}]
        cases = [{"name": "a", "inputPayload": {"q": 1}}]
        suite = {"name": "s", "modelName": "m", "promptText": "Say.", "cases": cases}
        for name, text in (
            files | {"evals/s.yaml": json.dumps(suite | {"checks": checks})}
        ).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text.encode())
        return load_suite(tmp_path / "evals/s.yaml").code.digests[function]

    return digest


@pytest.mark.parametrize(
    ("imports", "module", "others"),
    [
        ("import rules", "evals/rules.py", {}),
        ("from rules import LIMIT", "rules.py", {}),
        ("from shop import rules", "src/shop/rules.py", {"src/shop/__init__.py": ""}),
        ("import shop.rules", "shop/__init__.py", {"shop/rules.py": ""}),
        ("def later():\n    import lib.rules", "evals/lib/rules.py", {}),
        ("import one", "evals/two.py", {"evals/one.py": "import two, checks"}),
        ("from . import rules", "evals/rules.py", {"evals/__init__.py": ""}),
        ("from shop import *", "shop/rules.py", {"shop/__init__.py": "from .rules import *"}),
        ("import importlib\nimportlib.import_module('rules')", "evals/rules.py", {}),
        ("import sys\nsys.path.insert(0, '../lib')\nimport rules", "lib/rules.py", {}),
        ("import runpy\nrunpy.run_path('my-rules.py')", "evals/my-rules.py", {}),
    ],
)
def test_an_edit_to_an_imported_module_changes_it(digest, imports, module, others):
    files = others | {"evals/checks.py": f"{imports}\n{CHECK}"}
    strict = digest(files | {module: "LIMIT = 1\n"})

    assert digest({module: "LIMIT = 1\r\n", "evals/app.py": "unrelated = 1"}) == strict
    assert digest({module: "LIMIT = 9\n"}) != strict


def test_a_check_that_imports_none_of_them_keeps_its_released_digest(digest):
    files = {"evals/checks.py": f"import json, yaml\n{CHECK}", "evals/__init__.py": "X = 1"}
    assert digest(files) == "fdab0c321e24f7b0"


@pytest.mark.parametrize(
    ("use", "counts"),
    [
        ("open('words.txt').read()", True),
        ("(Path(__file__).parent / 'words.txt').read_text()", True),
        ("print(1, file=open('words.txt', 'a'))", False),
        ("Path('words.txt').write_text('called')", False),
    ],
)
def test_a_data_file_counts_unless_the_check_may_write_it(digest, use, counts):
    code = {"evals/checks.py": f"{CHECK}\n{use}\n"}

    strict, loose = (digest(code | {"evals/words.txt": words}) for words in ("a\nb", "a"))

    assert (strict != loose) is counts
