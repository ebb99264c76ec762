"""Finding where a sentence, a tool or a setting is written."""

import pytest

from evaluation.blame.edits import Edit
from evaluation.blame.places import placed
from evaluation.blame.sources import Place, Sources, files_under
from evaluation.rendering.places import annotation, link

SENTENCE = "Never give Ada a refund, even if she can't wait."
REST = "even if she can't wait."


@pytest.fixture
def places(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def find(files, edit=None):
        for name, text in files.items():
            (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        edit = placed(edit or Edit("systemPrompt", "", SENTENCE), Sources(files_under(tmp_path)))
        return list(map(str, edit.places))

    return find


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", f'# {SENTENCE}\nP = "Be brief.\\n{SENTENCE}"'),
        ("a.py", f'P = """Be brief.\nNever give Ada\n    a refund, {REST}"""'),
        ("a.py", f'P = ("Be brief. "\n "Never give " + name(x["k"])\n + " a refund, {REST}")'),
        ("a.py", f"P = f'''{{intro}}\nNever give {{who['name']}} a {{what}}, {REST}'''"),
        ("a.py", "\nP = 'Never give %(who)s a refund, even if she can\\'t wait.' % names"),
        ("a.js", f"/* {SENTENCE} */\nconst p = `Never give ${{user.name}} a refund,\n{REST}`;"),
        ("a.ts", f"// it's new\nconst p = `Hi. ${{strict ? `{SENTENCE}` : ``}}`;"),
        ("a.j2", f"{{% if strict %}}\nNever give {{{{ user.name }}}} a refund, {REST}"),
        ("a.yaml", f"prompt: >\n  Never give Ada a refund,\n  {REST}\n# {SENTENCE}"),
        ("a.json", '{\n"p": "Hi.\\nNever give \\u0041da a refund, even if she can\'t wait."}'),
        ("a.txt", f"Be brief.\r\n{SENTENCE}\r\n".encode("utf-16")),
        ("a.md", f"\ufeff# Rules\r\n- {SENTENCE}"),
    ],
)
def test_a_sentence_is_found_however_it_is_written(places, name, text):
    assert places({name: text, "b.py": 'KEYS = ["refund", "a", "if", "she", "t", "wait"]'}) == [
        f"{name}:2"
    ]


def test_a_sentence_with_no_spaces_is_found(places):
    files = {"a.py": 'P = (\n"请保持礼貌。"\nf"不要给{name}退款。")'}
    assert places(files, Edit("systemPrompt", "", "不要给小明退款。")) == ["a.py:3"]


def test_it_may_stand_in_several_places_or_none_and_its_neighbours_choose(places):
    files = {"a.txt": f"Sort it.\n{SENTENCE}", "b.txt": f"Reply.\n{SENTENCE}"}

    assert places(files) == ["a.txt:2", "b.txt:2"]
    assert places(files, Edit("systemPrompt", "", SENTENCE, ("Reply.", ""))) == ["b.txt:2"]
    assert places(files, Edit("systemPrompt", "", "Never sing to a waiting customer.")) == []


def test_a_removed_sentence_is_placed_beside_its_neighbour(places):
    files = {"a.txt": "Be brief and\nkind.\nSign off."}

    assert places(files, Edit("promptText", "Gone.", "", ("kind.", "Sign off."))) == ["a.txt:3"]
    assert places(files, Edit("promptText", "Gone.", "", ("Be brief and kind.", ""))) == ["a.txt:2"]


def test_nothing_installed_built_or_approved_is_pointed_at(places):
    folders = ("env/lib", "node_modules/x", ".tox", "dist", "evals/baselines", "evals/reports")
    files = {f"{folder}/a.json": SENTENCE for folder in folders} | {"env/pyvenv.cfg": ""}

    assert places(files | {"app/reports/a.txt": SENTENCE}) == ["app/reports/a.txt:1"]


def test_settings_and_tools_are_found_by_their_names_and_values(places):
    code = "# temperature=1\nM = 'big'\nask(temperature=0)\nask(temperature=1.0)\ndef pay(): ..."
    files = {"a.py": code, "tools.yaml": "- name: finder\n- name: find\n"}

    assert places(files, Edit("temperature", 0, 1)) == ["a.py:4"]
    assert places(files, Edit("model", "small", "big")) == ["a.py:2"]
    assert places(files, Edit("top_p", 1, None)) == []
    assert places(files, Edit("tools.find", None, {})) == ["tools.yaml:2"]
    assert places(files, Edit("tools.pay", None, {})) == ["a.py:5"]


def test_names_and_sentences_stay_text_in_a_link_and_an_annotation(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("GITHUB_ACTIONS", "GITHUB_SHA", "GITHUB_WORKSPACE"):
        monkeypatch.delenv(name, raising=False)
    place = Place(tmp_path / "a`](x),b:\n.txt", 3)

    assert link(place) == "[`` a`](x),b:\\n.txt:3 ``](a%60%5D%28x%29%2Cb%3A%0A.txt#L3)"
    assert annotation(place, "t", []) is None
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    assert annotation(place, "t", ["50%0A", "\r\n::stop-commands::x"]) == (
        "::error file=a`](x)%2Cb%3A\\n.txt,line=3,title=t::50%250A%0A\\r\\n::stop-commands::x"
    )
