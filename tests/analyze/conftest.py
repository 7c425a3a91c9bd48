import json
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from pairsweep.orchestrator.cli.analyze import analyze
from pairsweep.orchestrator.errors import BadInput


class Folder:
    """The working directory, with the analyze command run in this process."""

    def __init__(self):
        self._app = typer.Typer()
        self._app.command()(analyze)

    def write(self, name, text):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
        return name

    def run(self, *args):
        return CliRunner().invoke(self._app, list(map(str, args)), catch_exceptions=False)

    def report(self, *args):
        result = self.run(*args, "--json", "--resamples", 200)
        assert result.exit_code == 0, result.output
        report = json.loads(result.stdout)
        report["by_name"] = {policy["policy"]: policy for policy in report["policies"]}
        report["noted"] = {note["kind"]: note["text"] for note in report["notes"]}
        return report

    def comparison(self, *args):
        (only,) = self.report(*args)["comparisons"]
        return only

    def refusal(self, *args):
        with pytest.raises(BadInput) as refused:
            self.run(*args)
        return str(refused.value)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Folder()
