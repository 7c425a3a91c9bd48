import pytest
from games.tables import NIM, played, sweep

pytestmark = [pytest.mark.xdist_group("cluster"), pytest.mark.slow]

REFEREE = "echo $(($(echo | $1) * $3)) $(($(echo | $2) * $3))"


@pytest.mark.parametrize(
    "text",
    [
        sweep({"a": "random", "b": "uct"}, 'game = "game.py:Nim"\nopenings = "book.txt"', seeds=40),
        sweep(
            {"a": "echo 1", "b": "sh bot.sh"},
            'referee = "sh referee.sh {p1} {p2} {opening}"\nopenings = "book.txt"',
            seeds=40,
            kind="command",
        ),
    ],
    ids=["python", "referee"],
)
def test_a_cluster_plays_the_games_of_a_laptop_with_each_pair_on_one_node(two_nodes, user, text):
    user.write({"sweep.toml": text, "game.py": NIM, "book.txt": "1\n2\n3", "referee.sh": REFEREE, "bot.sh": "echo 2"})
    user.cli("run", "--out", "cluster", "--ray", "auto")
    user.run(out="laptop")
    assert played(user, "cluster") == played(user, "laptop") and len(user.rows("cluster")) == 160
    assert len({(row["seed"], row["node"]) for row in user.rows("cluster")}) == 40
