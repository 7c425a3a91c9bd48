import tomllib

import pytest
from games.tables import sweep

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.freeze.policies import expand_policies
from pairsweep.orchestrator.plan.arrangement import arrange
from pairsweep.orchestrator.sweep.load import parse_sweep

TWO = {"a": "random", "b": "random"}


def test_a_round_robin_has_each_pair_of_bots_once_in_each_seat(tmp_path):
    parsed = parse_sweep(tomllib.loads(sweep(dict.fromkeys("abcde", "random"), top="round_robin = true")), "")
    tasks = arrange(parsed, expand_policies(parsed, tmp_path), "tuning")
    seated = [(lane.policy.name, lane.opponent.name) for lane in tasks.lanes if lane.seat == 0]
    assert sorted(seated) == [(one, other) for one in "abcde" for other in "abcde" if one != other]
    assert {size for stage in tasks.stages for size in stage} == {4}


@pytest.mark.parametrize(
    "text, said",
    [
        (sweep({"a": "random"}), "needs two bots"),
        (sweep(TWO, kind="command"), "are agents"),
        (sweep(TWO, 'referee = "r {p1} {p2}"'), "are commands"),
        (sweep(TWO, 'referee = "r {p1} {p2} {p3}"', kind="command"), "two players"),
        (sweep(TWO, 'referee = "r {p1}"', kind="command"), "both bots"),
        (sweep(TWO, 'referee = "r {p1} {p2}"\nopenings = "book"', kind="command"), "Give both, or neither"),
        (sweep(TWO, top='objective = "min"'), "wins, draws and losses"),
        (sweep(TWO, 'game = "g.py:G"\ndiscount = 0.9'), "no meaning"),
        (sweep(TWO, 'simulator = "s.py:S"', top="round_robin = true"), "for matches"),
        (sweep({"a": ("random", 'budget = "1s"')}, 'simulator = "s.py:S"'), "budgets of their own"),
    ],
)
def test_what_a_match_cannot_mean_is_refused(text, said):
    with pytest.raises(BadInput, match=said):
        parse_sweep(tomllib.loads(text), "sweep.toml")
