import io
import os
import tarfile

import pytest

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.freeze.freeze import Request, freeze
from pairsweep.orchestrator.pools.cluster.archive import pack
from pairsweep.orchestrator.pools.cluster.manifest import MAX_BYTES, list_files, refuse_needed_secrets
from pairsweep.orchestrator.pools.cluster.travelling import travelling_variables

pytestmark = pytest.mark.xdist_group("cluster")

KEY = "-----BEGIN OPENSSH PRIVATE " + "KEY-----\nb3BlbnNzaC1rZXk=\n"


def plan_of(project, keys="", policy=""):
    sweep = f'baseline = "a"\nseeds = 2\n{keys}\n[policies.a]\nrollout = "a.py:run"\n'
    project.write({"sweep.toml": sweep, "a.py": f"{policy}\ndef run(seed): return 0\n"})
    return freeze(Request.from_file(project.path)).plan


def shipped(project, plan):
    manifest = list_files(plan, project.path / os.path.relpath(plan.code.project, project.path))
    return {os.path.relpath(path, project.path) for path in manifest.sizes} - {"a.py", "sweep.toml"}


def test_secrets_stay_behind_however_they_are_reached(project):
    secrets = [".env", "deep/.env.local", "server.pem", ".aws/config", "../home/.ssh/config", "../home/.netrc"]
    project.write(dict.fromkeys([*secrets, "answers.key", "../data/x.csv"], "x") | {"deploy": KEY})
    for link, target in {"notes": ".env", "hosts": "../home/.ssh", "n": "../home/.netrc", "data": "../data"}.items():
        (project.path / link).symlink_to(target)
    plan = plan_of(project, 'files = ["answers.key", "*.pem"]', "open('.env').read()")
    assert any(name.endswith(".env") for name in plan.code.watched)
    assert shipped(project, plan) == {"answers.key", "data/x.csv"}


def test_stores_and_excluded_folders_stay_behind_except_for_what_is_fingerprinted(project):
    kept = ["runs/tensorboard/model.zip", "target/.rustc_info.json", "target/release/solver", "videos/used.txt"]
    left = [".git/config", "env/pyvenv.cfg", "runs/old-1/driver.lock", "target/release/deps/a.rlib", "videos/1.mp4"]
    project.write(dict.fromkeys([*kept, *left, ".pairsweep/revisions/other/a.py", "logs/deep/a.log"], "x"))
    for link, target in {"loop": ".", "up": "..", "broken": "nowhere"}.items():
        (project.path / link).symlink_to(target)
    os.mkfifo(project.path / "pipe")
    plan = plan_of(project, 'exclude = ["videos/", "*.log"]', "open('videos/used.txt').read()")
    assert shipped(project, plan) == set(kept)


def test_too_much_is_refused_with_the_limit_and_the_culprit(project):
    plan = plan_of(project)
    (project.path / "replays").mkdir()
    with open(project.path / "replays/sparse.bin", "wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(BadInput, match=r'20 GB.*exclude = \["replays"\]'):
        shipped(project, plan)
    (project.path / "replays/sparse.bin").unlink()


def test_frozen_sources_overlay_later_edits(project):
    manifest = list_files(plan_of(project), project.path)
    project.write({"a.py": "edited"})
    pack(manifest, {str(project.path / "a.py"): b"frozen"}, sink := io.BytesIO(), str(project.path))
    with tarfile.open(fileobj=io.BytesIO(sink.getvalue())) as archive:
        assert archive.extractfile("a.py").read() == b"frozen"


def test_credentials_are_known_by_name_or_form_and_a_games_data_is_not(project):
    named = [
        "client_secret_1-a.apps.json",
        "token.txt",
        "me_accessKeys.csv",
        "terraform.tfvars",
        "hf_token",
        "api_keys.py",
    ]
    data = ["tokens.txt", "token_ids.json", "tokenizer.json", "secret_words.txt", "keys.json", "secret_solver"]
    project.write(dict.fromkeys([*named, *data], "x") | {"settings.yaml": "id: AKIA" + "EXAMPLE234567890"})
    assert shipped(project, plan_of(project)) == set(data)


def test_a_sweep_that_needs_a_secret_is_refused_unless_it_names_it(project):
    project.write({".env": "A=1"})
    plan = plan_of(project, policy="open('.env').read()")
    with pytest.raises(BadInput, match=r"depends on \.env.*under `files`"):
        refuse_needed_secrets(plan, project.path, list_files(plan, project.path))
    assert shipped(project, plan_of(project, 'files = [".env"]', "open('.env').read()")) == {".env"}


def test_only_the_settings_that_the_code_names_travel(project, monkeypatch):
    for name in ("GAIN", "UNRELATED", "MY_TOKEN"):
        monkeypatch.setenv(name, "1")
    monkeypatch.setenv("DATABASE", "postgres://me:word@localhost/games")
    plan = plan_of(project, policy="COMMAND = 'play $GAIN $MY_TOKEN $DATABASE $HOME'")
    found = travelling_variables(plan, {"a.py": (project.path / "a.py").read_bytes()}, project.path)
    assert found == ({"GAIN": "1"}, ["DATABASE", "MY_TOKEN"])
