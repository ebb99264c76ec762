"""Running a suite again does not store its large inputs again."""

from pathlib import Path


def test_the_home_grows_by_less_than_one_input_after_the_first_run(project):
    project.deployment.start_afresh(sqlite=True)
    home = Path(project.deployment.env["EVALREG_HOME"])
    inputs = {name: {"context": f'The "{name}" context.\n' * 20_000} for name in "ab"}

    def use_cases(**checks):
        fields = {"expectedOutput": {"status": "OK"}, **checks}
        project.edit(cases=[{"name": n, "inputPayload": i, **fields} for n, i in inputs.items()])

    def size_after_run(*options):
        project.run("--no-compare", *options)
        project.evalreg("token", "list")  # opens the registry, which brings it up to date
        return sum(path.stat().st_size for path in home.rglob("*") if path.is_file())

    use_cases()
    first = size_after_run()
    assert size_after_run("--resume", project.report) - first < 200_000
    use_cases(requiredFacts=["OK"])
    project.edit(promptText="Be brief.")
    assert size_after_run() - first < 200_000
