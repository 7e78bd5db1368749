"""Runs every Python block of the README and of docs/, and every example.

The blocks of one page run in order in one process, so a later one can use what an earlier one defined.
A block or an example that has the line "# needs a GPU" is left out on the CPU device.
"""

import re
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NEEDS_GPU = re.compile(r"^\s*# needs a GPU", re.MULTILINE)


def relative(path):
    return str(path.relative_to(ROOT))


def as_script(page, on_gpu):
    """The page's code, with each line where it is on the page."""
    text, script = page.read_text(), ""
    for block in re.finditer(r"^ *```python\n(.*?)^ *```", text, re.MULTILINE | re.DOTALL):
        if on_gpu or not NEEDS_GPU.search(block[1]):
            script += "\n" * (text.count("\n", 0, block.start(1)) - script.count("\n")) + textwrap.dedent(block[1])
    return script


@pytest.mark.parametrize("page", [page for page in PAGES if "```python" in page.read_text()], ids=relative)
def test_page(page, run_python, on_gpu):
    script = as_script(page, on_gpu)
    if not script:
        pytest.skip("needs a real GPU")
    run_python(script=script)


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/**/[!_]*.py")), ids=relative)
def test_example(example, run_python, on_gpu):
    if NEEDS_GPU.search(example.read_text()) and not on_gpu:
        pytest.skip("needs a real GPU")
    run_python(example)


def test_reference_comes_from_the_docstrings(run_python, tmp_path):
    from cupola import core, cuda

    run_python(ROOT / "scripts/reference.py", tmp_path)
    for page, documented in [("cuda.md", cuda.to_device), ("core.md", core.Stream.sync)]:
        assert documented.__doc__.strip().splitlines()[-1].split(": ")[-1].strip() in (tmp_path / page).read_text()
