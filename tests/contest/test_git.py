"""Revisions in repositories as people keep them."""

import os
import shutil

import pytest

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.freeze.programs.revisions import check_out
from pairsweep.workers.spec.job import Policy

BUILT = Policy("old", "command", "./a.out", build=("cat main.c > a.out",))


def test_auto_is_the_last_version_that_differs_in_what_the_policy_is_made_of(project, git, commit):
    def auto():
        return check_out(BUILT, "auto", project.path).commit

    def version(files):
        project.write(files)
        commit()
        return git("rev-parse", "HEAD").decode().strip()

    main = '#include "part.h"\nfopen("params.txt");'
    first = version({"main.c": main, "part.h": "1", "params.txt": "1", "NOTES.md": "", "a.out": "\0"})
    assert auto() == first
    version({"part.h": "2"})
    last = version({"NOTES.md": "an idea", "a.out": "\0\0"})
    project.write({"NOTES.md": "another", "a.out": "\0\0\0"})
    assert auto() == first
    for name in ("part.h", "params.txt"):
        project.write({name: "3"})
        assert auto() == last
        git("checkout", name)


@pytest.mark.parametrize("rev", ["auto", "HEAD~1"])
def test_a_shallow_clone_is_refused_by_name(project, git, commit, rev):
    for text in "12":
        project.write({"main.c": text})
        commit()
    git("clone", "--depth", "1", f"file://{project.path}", "clone")
    with pytest.raises(BadInput, match=r"shallow.*--unshallow"):
        check_out(BUILT, rev, project.path / "clone")


def test_gits_own_reason_reaches_the_user(project, git):
    project.write({".git/config": "[broken"})
    with pytest.raises(BadInput, match=r"git says: .*\.git/config"):
        check_out(BUILT, "HEAD", project.path)


def test_a_revision_is_built_again_for_another_compiler_or_environment(project, commit, monkeypatch, tmp_path):
    def made():
        policy = check_out(Policy("old", "command", "./made", build=("sh build.sh",)), "HEAD", project.path)
        return (project.path / policy.folder / "made").read_text().split()

    def install(version):
        compiler.write_text(f"#!/bin/sh\necho {version} $MY_FLAGS $$ > made")
        compiler.chmod(0o755)

    compiler = tmp_path / "installed/mycc"
    compiler.parent.mkdir()
    monkeypatch.setenv("PATH", str(compiler.parent), prepend=os.pathsep)
    monkeypatch.setenv("MY_FLAGS", "-O0")
    project.write({"build.sh": "mycc"})
    commit()
    install("9")
    assert made() == made()
    monkeypatch.setenv("MY_FLAGS", "-O2")
    assert made()[:2] == ["9", "-O2"]
    install("10")
    assert made()[:2] == ["10", "-O2"]


@pytest.mark.skipif(not shutil.which("cargo"), reason="needs cargo")
def test_a_revision_builds_in_a_workspace_above_its_repository(project, git):
    package = '[package]\nname = "{}"\nversion = "0.1.0"\nedition = "2021"\n'
    project.write(
        {
            "Cargo.toml": '[workspace]\nmembers = ["bot", "common"]\nresolver = "2"',
            "common/Cargo.toml": package.format("common"),
            "common/src/lib.rs": "pub const N: i32 = 1;",
            "bot/Cargo.toml": package.format("bot") + '[dependencies]\ncommon = { path = "../common" }',
            "bot/src/main.rs": 'fn main() { println!("{}", common::N); }',
        }
    )
    for words in (["init"], ["add", "-A"], ["commit", "-m", "A version"]):
        git("-C", "bot", *words)
    policy = Policy("old", "command", "../target/debug/bot", build=("cargo build --offline",))
    folder = project.path / "bot" / check_out(policy, "HEAD", project.path / "bot").folder
    assert (folder / policy.target).is_file() and not (project.path / "target").exists()
