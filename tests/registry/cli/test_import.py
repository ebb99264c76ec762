def test_import_counts_and_is_all_or_nothing(project):
    table = project.folder / "table.csv"
    load = ("import", table, "--workflow", "Intents")
    mapping = ("--map", "text=input.message", "--map", "label=expected.intent")
    table.write_text("text,label\nhello,greet\nbye,leave\n")

    assert "--map" in project.evalreg(*load, exits=2).stderr
    assert "2 created" in project.evalreg(*load, *mapping, "--dry-run").stdout
    assert "2 created, 0 updated" in project.evalreg(*load, *mapping).stdout

    table.write_text("text,label\nhello,welcome\nbye,leave\nthanks,thank\n,blank\n")
    assert "row 5" in project.evalreg(*load, *mapping, exits=2).stderr
    table.write_text(table.read_text().removesuffix(",blank\n"))
    assert "1 created, 1 updated, 1 unchanged" in project.evalreg(*load, *mapping).stdout


def test_an_encoding_that_is_not_unicode_is_named(project):
    table = project.folder / "table.csv"
    table.write_text("input.message\nOù est ma commande ?\n", "cp1252")

    assert "read as Windows-1252" in project.evalreg("import", table, "--workflow", "w").stderr


def test_a_missing_file_is_named(project):
    done = project.evalreg("import", "gone.csv", "--workflow", "w", exits=2)

    assert "gone.csv: No such file" in done.stderr


def test_removed_checks_and_doubled_inputs_are_reported(project):
    table = project.folder / "table.csv"
    load = ("import", table, "--workflow", "w")
    table.write_text("name,input.q,Answer,criticalForbiddenClaims\na,Where?,Paris,Lyon\n")
    assert "Answer=expectedAnswer" in project.evalreg(*load, exits=2).stderr
    project.evalreg(*load, "--map", "Answer=expectedAnswer")

    table.write_text("name,input.q\na,Where?\nb,Where?\n")
    said = " ".join(project.evalreg(*load).stderr.split())
    assert (
        "'criticalForbiddenClaims', so that was removed from 1 case. That includes a crit" in said
    )
    assert "1 case added with an existing case's input: 'b'" in said


def test_a_conflict_is_refused_until_the_file_is_told_to_overwrite(project):
    table, load = project.folder / "a.csv", ("import", "a.csv", "--workflow", "w")
    table.write_text("name,input.q,requiredFacts\na,Capital?,Paris\n")
    project.evalreg(*load)
    script = "from registry.models import *; print(EvaluationCase.objects.get().export_id)"
    case_id = project.evalreg("manage", "shell", "-v0", "-c", script).stdout.strip()
    table.write_text("name,input.q,requiredFacts\na,Capital?,Bern\n")
    project.evalreg(*load)

    table.write_text(f"name,input.q,requiredFacts,evalregId\na,Capital?,,{case_id}\n")
    refusal = " ".join(project.evalreg(*load, exits=2).stderr.split())
    assert "1 case changed both in the file and in the registry: 'a'." in refusal
    assert "add --overwrite" in refusal
    done = project.evalreg(*load, "--overwrite")
    assert "1 updated" in done.stdout
    assert "1 case left with fewer checks" in done.stderr

    table.write_text(f"name,input.q,requiredFacts,evalregId\na,Capital?,007,{case_id}\n")
    assert "replaces what you imported earlier" in project.evalreg(*load).stderr
    table.write_text(table.read_text().replace(",007,", ",7,"))
    assert "--spelling=exported" in project.evalreg(*load, exits=2).stderr
    assert "1 updated" in project.evalreg(*load, "--spelling=file").stdout
