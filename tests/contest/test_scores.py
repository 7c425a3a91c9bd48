import random

import pytest

from pairsweep.workers.players.commands.scores import ScoreReader, read_metrics
from pairsweep.workers.players.commands.streams import SIZE_LIMIT, Stream
from pairsweep.workers.spec import words


@pytest.fixture
def printed(tmp_path):
    def stream(data):
        (tmp_path / "out").write_bytes(data if isinstance(data, bytes) else data.encode())
        return Stream(str(tmp_path / "out"))

    return stream


@pytest.mark.parametrize(
    ("text", "score"),
    [
        ("Score = 12\n", 12),
        ("Score=-3.5", -3.5),
        ("  Score = +7\r\n", 7),
        ("Score = 1.2345678E7\n", 12345678),
        ("Score = 123.0, RunTime = 45 ms\n", 123),
        ("Seed = 4, Score = 2e-3\n", 0.002),
        ("Score = 1,234,567 points\n", 1234567),
        ("Score = 12.\n", 12),
        ("score: 9\n", 9),
        ("[DATA] score = 4\n", 4),
        ("Score = 1\nScore = 2\n", 2),
        ("Score = 5\nbest_score = 3\nBest Score = 4\nHighScore = 6\nScore2 = 7\nscore = 8\n", 5),
        ("Score = 9007199254740993\n", 2**53 + 1),
        (b"\xff\xfe\nScore = 3\n\x80", 3),
        ("best_score = 3\n", None),
        ("Score = 0x1F\n", None),
        ("Score = 1.2.3\n", None),
        ("Score =\n5\n", None),
        ("Score = info\n", None),
    ],
)
def test_default_pattern_reads_real_spellings_and_no_look_alikes(printed, text, score):
    assert ScoreReader(None).read([printed(text)]) == score


def test_any_float_or_integer_is_read_back_exactly(printed):
    draw = random.Random(0)
    for _ in range(200):
        for value in (draw.uniform(-1, 1) * 10 ** draw.randint(-30, 30), draw.randint(-(10**25), 10**25)):
            assert ScoreReader(None).read([printed(f"Score = {value!r} (done)\r\n")]) == value


def test_score_pattern_overrides_the_default_and_accepts_crlf(printed):
    stream = printed("cost 4\r\ncost 5\r\nScore = 1\r\n")
    assert ScoreReader(r"^(cost) (?P<score>\d+)$").read([stream]) == 5


def test_a_flooded_stream_keeps_its_beginning_and_its_end(printed):
    stream = printed(b"[DATA] N = 3\n" + (b"x" * 99 + b"\n") * 800_000 + b"[DATA] kind = a b\n")
    stream.bound()
    with open(stream.path, "ab") as file:
        file.write(b"Simulations = 12\n")
    assert stream.size() < SIZE_LIMIT + 100
    assert read_metrics([stream]) == {"N": 3, "kind": "a b", "simulations": 12}
    assert stream.excerpt(400).endswith(b"a b\nSimulations = 12\n")


def test_values_are_never_read_as_placeholders_and_other_braces_stay():
    filled = words.fill("{a} {seed:04} {{a}} ${HOME} {print $1}", {"a": "{seed}", "seed": 7})
    assert filled == "{seed} 0007 {a} ${HOME} {print $1}"
