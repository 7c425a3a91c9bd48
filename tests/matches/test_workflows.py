"""The commands that read a match: real runs, judged from their rows."""

import csv
import shutil

import pytest
from project import Project, wait_for

GAMES = """
    class Race:
        '''The seats take turns to name four digits each, and the larger sum wins. The first starts ahead.'''

        def __init__(self, start=6):
            self.start = start

        def initial(self, chance):
            return 0, self.start

        def turn(self, state):
            return state[0] % 2

        def actions(self, state):
            return list(range(10))

        def step(self, state, digit, chance):
            moves, lead = state[0] + 1, state[1] + (-digit if state[0] % 2 else digit)
            return (moves, lead), (lead, 0) if moves == 8 else 0, moves == 8


    class Dice(Race):
        '''One digit each, and a coin that adds to the first seat's lead or takes from it.'''

        def step(self, state, digit, chance):
            if not state[0]:
                return (1, digit), 0, False
            return (2, 0), (state[1] - digit + (5 if chance("coin").random() < 0.5 else -5), 0), True
"""
BOTS = """
    import random

    def bot(state, ctx, skill=0.0, crash=0.0):
        if random.random() < crash:
            raise ValueError("oops")
        return 9 if random.random() < skill else random.randrange(10)

    def fixed(state, ctx, digit=0):
        return digit
"""
ROUND_ROBIN = """
    baseline = "old"
    round_robin = true
    margin = 20
    budgets = ["10sims/step"]
    seeds = { tuning = 40, holdout = { start = 1000, count = 40 } }
    problem = { game = "games.py:Race" }

    [policies]
    old = { agent = "bots.py:bot" }
    mid = { agent = "bots.py:bot", params = { skill = 0.1 } }
    new = { agent = "bots.py:bot", params = { skill = 0.9, crash = 0.01 }, budget = "50sims/step" }
"""
ENDLESS = "tuning = { start = 2000, count = 1_000_000 }"


def project_with(path, sweep):
    project = Project(path)
    project.write({"games.py": GAMES, "bots.py": BOTS, "sweep.toml": sweep})
    return project


def fixed_bots(problem, seeds):
    return f"""
        baseline = "old"
        seeds = {{ tuning = {seeds}, holdout = {{ start = 1000, count = {seeds} }} }}
        problem = {problem}

        [policies]
        old = {{ agent = "bots.py:fixed" }}
        new = {{ agent = "bots.py:fixed", params = {{ digit = 9 }} }}
    """


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    project = project_with(tmp_path_factory.mktemp("robin"), ROUND_ROBIN)
    return project, project.run()


def test_the_report_counts_what_the_rows_say(played):
    project, report = played
    rows = [row for row in project.rows(policy="new") if dict(row["labels"])["opponent"] == "old"]
    scores = [row["score"] or 0 for row in rows]
    result = report["comparisons"][1]
    match = result["match"]
    assert (result["candidate"], result["n"], result["verdict"]) == ("new", 40, "better")
    assert [match["wins"], match["draws"], match["losses"]] == [scores.count(score) for score in (1, 0.5, 0)]
    assert match["forfeits"] == sum(row["status"] != "ok" for row in rows) > match["baseline_forfeits"] == 0
    assert report["comparisons"][0]["match"]["first_seat_elo"]["interval"][0] > 0
    assert report["round_robins"][0]["ratings"][0]["bot"] == report["leaderboards"][0]["winner"] == "new"


def test_an_export_is_analyzed_as_its_run_was_and_only_whole(played):
    project, report = played
    project.cli("export", "run", "games.csv")
    again = project.json("analyze", "games.csv")
    assert [(r["match"], r["verdict"]) for r in again["comparisons"]] == [
        (r["match"], r["verdict"]) for r in report["comparisons"]
    ]
    assert again["round_robins"] == report["round_robins"]
    with open(project.path / "games.csv", newline="") as whole, open(project.path / "cut.csv", "w", newline="") as cut:
        csv.writer(cut).writerows(list(csv.reader(whole))[:-1])
    assert "lack one of their four rows" in project.cli("analyze", "cut.csv", status=2).stderr


def test_standings_rank_by_the_games_against_the_baseline(played):
    project, report = played
    standings = project.json("standings")
    assert standings["opponent"] == "old"
    assert [(one["name"], one["elo"], one["failed"]) for one in standings["versions"]] == [
        (f"run:{result['candidate']}", pytest.approx(result["match"]["elo"]["value"]), result["match"]["forfeits"])
        for result in reversed(report["comparisons"])
    ]


def test_size_takes_its_difference_in_elo(played):
    project, report = played
    sizing = project.json("size", "run", "--difference", 30, "--policy", "mid")
    # 30 Elo is a score of 54.3%, and 80% power takes 2.8 standard errors.
    normal = 40 * (2.8 * report["comparisons"][0]["stderr"] / 0.043) ** 2
    assert 0.9 * normal < sizing["n"] < 1.6 * normal
    assert (sizing["scale"], sizing["rollouts"]) == ("elo", 4 * sizing["n"])


@pytest.mark.slow
def test_a_search_finds_the_stronger_bot_and_confirms_it(tmp_path):
    sweep = ROUND_ROBIN.split("mid =")[0] + 'new = { agent = "bots.py:bot", search = { skill = [0.0, 0.1, 0.9] } }'
    project = project_with(tmp_path, sweep)
    tuned = project.json("tune", "--rollouts", 240, "--out", "search", "--no-ray")
    assert (tuned["best"]["params"], tuned["rollouts"]) == ({"skill": 0.9}, 240)
    confirmed = project.json("confirm", "search", "--no-ray", "--require", "better")
    assert confirmed["holdout"] == "fresh"
    assert confirmed["comparisons"][0]["match"]["elo"]["interval"][0] > 100


def test_a_holdout_that_repeats_the_tuning_games_confirms_nothing(tmp_path):
    project = project_with(tmp_path, fixed_bots('{ game = "games.py:Race", openings = "book.txt" }', 30))
    project.write({"book.txt": "\n".join(map(str, range(10)))})
    [first] = project.run()["comparisons"]
    assert (first["verdict"], first["match"]["repeated_pairs"]) == ("better", 20)
    # The bound of 10 pairs that were all won. That of 30 would be 357.
    assert first["match"]["elo"]["interval"] == [pytest.approx(166, abs=1), None]
    [second] = project.json("confirm", "run", "--no-ray", "--out", "again")["comparisons"]
    assert (second["verdict"], second["match"]["repeated_pairs"]) == ("inconclusive", 30)
    assert project.json("analyze", "again")["comparisons"][0]["match"] == second["match"]


@pytest.mark.parametrize(("lines", "verdict", "repeats"), [(10, "inconclusive", 10), (30, "better", 0)])
def test_a_holdout_run_counts_the_games_of_deleted_runs_as_repeats(tmp_path, lines, verdict, repeats):
    project = project_with(tmp_path, fixed_bots('{ game = "games.py:Race", openings = "book.txt" }', 10))
    book = [f"{digit}{replies}" for replies in ("", " 5", " 5 5") for digit in range(10)]
    project.write({"book.txt": "\n".join(book[:lines])})
    project.run()
    shutil.rmtree(project.path / "run")
    # The second is a reproduction, which the first must not turn into repeats.
    for out in ("holdout", "again"):
        [result] = project.json("run", "--seeds", "holdout", "--no-ray", "--out", out)["comparisons"]
        assert (result["verdict"], result["match"]["repeated_pairs"]) == (verdict, repeats)
    project.cli("export", "again", "games.csv")
    assert project.json("analyze", "games.csv")["comparisons"][0]["match"] == result["match"]


def test_a_holdout_knows_the_games_of_a_run_that_was_killed_and_deleted(tmp_path):
    project = project_with(tmp_path, fixed_bots('{ game = "games.py:Race", openings = "book.txt" }', 10))
    project.write({"book.txt": "\n".join(map(str, range(10)))})
    project.write({"endless.toml": (tmp_path / "sweep.toml").read_text().replace("tuning = 10", ENDLESS)})
    driver = project.spawn("run", "endless.toml", "--no-ray", "--workers", 1, "--out", "run")
    try:
        wait_for(lambda: len({row["seed"] % 10 for row in project.rows()}) == 10)
    finally:
        driver.kill()
        driver.communicate()
    wait_for(lambda: not project.processes())
    shutil.rmtree(project.path / "run")
    [result] = project.json("run", "sweep.toml", "--seeds", "holdout", "--no-ray", "--out", "holdout")["comparisons"]
    assert (result["verdict"], result["match"]["repeated_pairs"]) == ("inconclusive", 10)


def test_a_holdout_knows_a_round_robins_games_between_two_candidates(tmp_path):
    sweep = fixed_bots('{ game = "games.py:Race", openings = "book.txt" }', 10)
    robin = sweep.replace('baseline = "old"', 'baseline = "third"\nround_robin = true')
    project = project_with(tmp_path, robin + 'third = { agent = "bots.py:fixed", params = { digit = 5 } }')
    project.write({"book.txt": "\n".join(map(str, range(10)))})
    project.run()
    project.write({"sweep.toml": sweep})
    [result] = project.json("run", "--seeds", "holdout", "--no-ray", "--out", "holdout")["comparisons"]
    assert (result["verdict"], result["match"]["repeated_pairs"]) == ("inconclusive", 10)


def test_dice_that_fall_alike_are_no_repeats(tmp_path):
    [result] = project_with(tmp_path, fixed_bots('{ game = "games.py:Dice" }', 12)).run()["comparisons"]
    assert (result["verdict"], result["match"]["repeated_pairs"]) == ("better", 0)


def test_a_referees_own_luck_makes_no_repeats(tmp_path):
    sweep = """
        baseline = "old"
        seeds = 12
        problem = { referee = "sh referee.sh {p1} {p2} {seed}" }
        policies = { old = { command = "echo 0" }, new = { command = "echo 1" } }
    """
    project = project_with(tmp_path, sweep)
    # Every sixth map is a draw, and the bots are not told which.
    project.write({"referee.sh": 'a=$($1); b=$($2); [ $(($3 % 6)) = 0 ] && echo 1 1 || echo "$a $b"'})
    [result] = project.run()["comparisons"]
    assert (result["verdict"], result["match"]["repeated_pairs"]) == ("better", 0)
