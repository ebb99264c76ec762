"""The manual's commands work from an empty folder, and print what its pages show.

`make docs` sets REWRITE_GUIDES, which puts the real output on the pages instead of comparing it.
"""

from pathlib import Path

import pytest

from tests.guide_runner import Reader

pytestmark = pytest.mark.files_only

ROOT = Path(__file__).parents[1]

PAGE = """\
Save this as `note.txt`:

```text
one
two
three
```

Then edit `note.txt`:

```diff
-three
+four
```

```console
$ cat note.txt
one
...
four
$ grep five note.txt
$ echo $?
1
```
"""


def test_a_true_page_is_left_as_it_is(deployment):
    assert Reader(deployment).follow(PAGE) == PAGE


def test_stale_output_is_rewritten_around_its_elisions(deployment):
    assert Reader(deployment).follow(PAGE.replace("...\nfour", "...\nthree")) == PAGE


def test_a_wrong_exit_code_is_never_rewritten(deployment):
    with pytest.raises(AssertionError, match="exited 1"):
        Reader(deployment).follow(PAGE.replace("$ echo $?\n1\n", ""))
