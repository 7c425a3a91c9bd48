"""Every `sh` and `python` block of the manual runs, in order, in a copy of the examples."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from project import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
IGNORED = shutil.ignore_patterns("runs", "__pycache__", ".pairsweep", "*.ledger.jsonl")


def blocks(page, languages="sh|python"):
    return re.findall(rf"^```({languages})\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def shown_after(page, language):
    """A `text` block right after a block of commands is what they print."""
    return re.findall(rf"^```{language}\n(?:(?!^```).)*^```\n\n```text\n(.*?)^```", page.read_text(), re.M | re.S)


def assert_printed(shown, printed):
    """Each line that is shown was printed, but for its times. "..." stands for lines that are left out."""

    def lines(text):
        return [" ".join(re.sub(r"[\d.,]+ m?s\b", "TIME", line).split()) for line in text.splitlines()]

    assert [line for line in lines(shown) if line not in [*lines(printed), "..."]] == [], printed


@pytest.mark.long
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_the_page_runs(project, page):
    for folder in ("examples", "benchmarks"):
        shutil.copytree(REPOSITORY / folder, project.path / folder, ignore=IGNORED)
    script = "\n".join(
        code if language == "sh" else f"{sys.executable} - <<'END_OF_BLOCK'\n{code}END_OF_BLOCK"
        for language, code in blocks(page)
    )
    environment = project.env | {"PATH": sysconfig.get_path("scripts") + os.pathsep + project.env["PATH"]}
    done = subprocess.run(
        ["bash", "-exc", script], cwd=project.path, env=environment, input="", capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-3000:]
    for output in shown_after(page, "sh"):
        assert_printed(output, done.stdout)


def test_the_readmes_first_command_prints_what_it_shows(project):
    readme = REPOSITORY / "README.md"
    (output,) = shown_after(readme, "console")
    example = re.search(r"pairsweep run (examples/\w+)", readme.read_text())[1]
    shutil.copytree(REPOSITORY / example, project.path / example, ignore=IGNORED)
    assert_printed(output, project.cli("run", example).stdout)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_pages_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", Path(target).read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], anchor


def test_the_ci_job_gates_a_pull_request(project):
    page = REPOSITORY / "docs/ci.md"
    (_, sweep), (_, workflow) = blocks(page, "toml|yaml")
    planner = "import random\ndef run(seed): return random.Random(seed).random() + {}"
    project.write({"sweep.toml": sweep, "planner.py": planner.format(0)})
    git = ["git", "-C", project.path, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for words in ("init", "add .", "commit -m First", "update-ref refs/remotes/origin/main HEAD"):
        subprocess.run([*git, *words.split()], check=True, capture_output=True)
    run, report = (line.split() for line in re.findall(r"run: pairsweep ([^>\n]*)", workflow))
    for change, status in ((-0.1, 0), (-1, 3)):
        shutil.rmtree(project.path / "run", ignore_errors=True)
        project.write({"planner.py": planner.format(change)})
        project.cli(*run)
        assert "pull-request" in project.cli(*report, status=status).stdout.replace("\\", "")
