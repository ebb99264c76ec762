"""Files that earlier versions wrote. Those under tests/formats are never regenerated."""

import json
import shutil
from pathlib import Path

import pytest

from tests.releases.same import differences

pytestmark = pytest.mark.files_only

FORMATS = sorted((Path(__file__).parent / "formats").iterdir())


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_an_old_baseline_still_gates_and_its_answers_are_still_reused(deployment, model, folder):
    shutil.copytree(folder, deployment.folder, dirs_exist_ok=True)
    (baseline,) = (deployment.folder / "baselines").glob("*.json")

    resumed = deployment.run("run", "suite.yaml", "--resume", baseline, "--json")

    assert (resumed.returncode, model.calls) == (0, [])
    result = json.loads(resumed.stdout)
    old, new = (
        json.loads((deployment.folder / result[k]).read_text()) for k in ("baseline", "report")
    )
    for key in ("rubricVersion", "promptVersion", "cases"):
        assert list(differences(old[key], new[key])) == []
    assert deployment.run("run", "suite.yaml").returncode == 1
