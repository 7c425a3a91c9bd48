"""The Markdown and HTML reports."""

import json
import os
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from markdown_it import MarkdownIt

from pairsweep.orchestrator.render.html import render_html
from pairsweep.orchestrator.render.markdown import render_markdown
from pairsweep.orchestrator.render.terminal import render_lines
from pairsweep.orchestrator.report.build import build_report
from pairsweep.orchestrator.report.model import Gap, ReportOptions
from pairsweep.orchestrator.scores.facts import Cause
from pairsweep.orchestrator.scores.model import Scores, Series
from pairsweep.stats.describe import Estimate

HOSTILE = ["<script>alert(1)</script>", "[bold]x", "=1+1", "a|b `c` *d*", "$x^$", "![i](http://x.invalid/i)"]
PLOTS = ReportOptions(resamples=100, plots=True)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.cells, self.text, self._cell = [], [], "", None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self._cell = "" if tag == "td" else self._cell

    def handle_data(self, data):
        self.text += data
        self._cell = None if self._cell is None else self._cell + data

    def handle_endtag(self, tag):
        if tag == "td":
            self.cells.append(self._cell)
            self._cell = None


@pytest.fixture(scope="module")
def hostile():
    rng = np.random.default_rng(0)
    every = [
        Series(name, rng.normal(k, 1, 40), range(40), budget=budget, elapsed_ms=rng.random(40), deadline_ms=9)
        for budget in ("1s", "2s")
        for k, name in enumerate(HOSTILE)
    ]
    causes = [Cause(HOSTILE[0], "error", "<img src=x> \x1b[2J", 1, 3, "```\n</pre><script>x</script>\x07")]
    leads = {"tuning": (Estimate(2, (1, 3)), None), "shifted": (Estimate(1, (0, 2)), Estimate(1, (-0.4, 2.4)))}
    gaps = [Gap(name, "runs/a", HOSTILE[1], "2s", {HOSTILE[1]: 1.0}, *own) for name, own in leads.items()]
    return replace(build_report(Scores(every, HOSTILE[0], title="<b>t</b>", causes=causes), PLOTS), gaps=gaps)


@pytest.fixture(scope="module")
def page(hostile):
    return render_html(hostile)


def test_names_and_errors_stay_text_in_every_format_and_all_show_the_gaps(hostile, page):
    markdown = MarkdownIt().enable("table").render(render_markdown(hostile, detail=True))
    for html in (page, markdown):
        parsed = Page(html)
        assert set(HOSTILE) | {"+1.0 [-0.4, +2.4]"} <= {
            cell.replace(".00", ".0").replace(".40", ".4") for cell in parsed.cells
        }
        assert not {"script", "img", "a", "b", "em"} & set(parsed.tags)
        assert "<img src=x> \\x1b[2J" in parsed.text
    terminal = "\n".join(line.plain for line in render_lines(hostile))
    assert all(name in terminal for name in [*HOSTILE, "shifted"])
    assert not {"\x1b", "\x07"} & set(terminal + page + markdown)


def test_a_page_opens_on_the_verdict_and_has_the_plots_that_apply(hostile, page):
    parsed = Page(page[page.index("<h1") :])
    assert parsed.text.startswith(hostile.conclusion)
    captions = ("intervals", "running mean", "paired differences", "against budget", "the deadline", "each seed set")
    assert all(words in parsed.text for words in captions)


def test_training_runs_and_several_problems_have_their_plots():
    def drawn(problems):
        rng = np.random.default_rng(0)
        labels = [
            (name, problem, run, step) for name in "ab" for problem in problems for run in "123" for step in (1, 2)
        ]
        every = [Series(n, rng.random(9), range(9), problem=p, training_run=r, step=s) for n, p, r, s in labels]
        return render_html(build_report(Scores(every, "a"), PLOTS))

    assert "over its checkpoints" in drawn([None])
    assert "Performance profiles" in drawn("xy")


def test_a_page_stays_small_at_a_million_rollouts():
    rng, n = np.random.default_rng(0), 500_000
    every = [Series(name, rng.normal(0, 1, n), range(n), elapsed_ms=rng.random(n)) for name in "ab"]
    assert len(render_html(build_report(Scores(every, "a"), PLOTS)).encode()) < 400_000


@pytest.mark.guard
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_a_browser_shows_the_page_with_no_console_message_and_no_request(page, tmp_path):
    def visit(name, html):
        (tmp_path / name).write_text(html, encoding="utf-8")
        flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
        flags += " --disable-component-update --disable-sync --no-proxy-server --enable-logging=stderr --dump-dom"
        flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
        own = [f"--user-data-dir={tmp_path / 'profile'}", f"--log-net-log={tmp_path / 'net.json'}"]
        words = ["chromium", *flags.split(), "--host-resolver-rules=MAP * ~NOTFOUND", *own, (tmp_path / name).as_uri()]
        done = subprocess.run(words, capture_output=True, text=True, check=True, timeout=200)
        events = [event.get("params", {}) for event in json.loads((tmp_path / "net.json").read_text())["events"]]
        # The browser's own requests have no page as their initiator.
        asked = [event["url"] for event in events if event.get("initiator") in ("null", "file://")]
        return done.stdout, [line for line in done.stderr.splitlines() if ":CONSOLE" in line], asked

    dom, messages, requests = visit("report.html", page)
    assert Page(dom).tags.count("svg") == page.count("<svg") > 5
    assert (messages, requests) == ([], [])
    # The same watch does see a page that misbehaves. No name resolves, so its request goes nowhere.
    _, messages, requests = visit("bad.html", '<img src="http://x.invalid/"><script>console.error("no")</script>')
    assert messages and requests
