"""Runs the examples of the README and docs/, each page in a scratch folder of its own.

`python` blocks share their page's namespace, and `$ streamconf` lines of `console` blocks are
run. A `toml` or `csv` block that starts with `# NAME` is first saved under that name.
"""

import contextlib
import doctest
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run_python(code, namespace, page):
    if not code.startswith(">>>"):
        exec(compile(code, page.name, "exec"), namespace)
        return
    test = doctest.DocTestParser().get_doctest(code, namespace, page.name, None, 0)
    assert (
        doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test, clear_globs=False).failed == 0
    )
    namespace.update(test.globs)


def run_commands(text):
    for command in re.findall(r"^\$ streamconf (.*)", text.replace("\\\n", ""), re.MULTILINE):
        arguments = [sys.executable, "-m", "streamconf", *shlex.split(command, comments=True)]
        done = subprocess.run(arguments, capture_output=True, text=True)
        assert done.returncode == 0, f"{command}: {done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.setenv("STREAMCONF_STATE_KEY", "a secret for the examples")
    (tmp_path / "replay_data").symlink_to(ROOT / "replay_data")
    namespace = {"__name__": "__main__"}
    with contextlib.chdir(tmp_path):
        for language, text in BLOCK.findall(page.read_text()):
            if language == "python":
                run_python(text, namespace, page)
            elif language == "console":
                run_commands(text)
            elif named := re.match(r"# (\S+\.(?:toml|csv))\n", text):
                Path(named[1]).write_text(text[named.end() :])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
