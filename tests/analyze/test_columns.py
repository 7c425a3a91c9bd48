"""A counter, a step or a second metric is never taken for a policy, and a curve is never averaged."""

import random

import pytest

OLD = [120, 95, 130, 80, 110, 70]


def table(folder, header, *columns, name="a.csv"):
    rows = [",".join(map(str, row)) for row in zip(*columns, strict=True)]
    return folder.write(name, "\n".join([header, *rows]))


@pytest.mark.parametrize("counter", [range(6), range(600, 0, -100), [3, 17, 42, 99, 100, 512], [4, 1, 5, 0, 2, 3]])
@pytest.mark.parametrize("flags", [[], ["--paired", "--baseline", "alt"]])
def test_a_counter_is_no_policy_whatever_its_name(folder, counter, flags):
    file = table(folder, "Versuch,alt,neu", counter, OLD, [x + 2 for x in OLD])
    assert "--column seed=Versuch" in folder.refusal(file, *flags)
    result = folder.comparison(file, "--column", "seed=Versuch", *flags)
    assert (result["baseline"], result["mean_diff"], result["paired"]) == ("alt", 2, True)


@pytest.mark.parametrize(
    ("header", "second"),
    [
        ("reward,episode_length", [x + 1 for x in OLD]),
        ("報酬,長さ", [x + 200 for x in OLD]),
        ("gain,durée", [x + 0.5 for x in OLD]),
        ("Gewinn,Züge", OLD[::-1]),
    ],
)
def test_a_second_metric_is_no_policy(folder, header, second):
    file = table(folder, header, OLD, second)
    first, other = header.split(",")
    assert "--column score=" in folder.refusal(file)
    assert list(folder.report(file, "--column", f"score={first}")["by_name"]) == ["a"]
    assert folder.comparison(file, "--policy", first, "--policy", other)["candidate"] == other


@pytest.mark.parametrize(
    ("header", "flags"),
    [
        ("seed,gain,coups", []),
        ("run,gain,coups", []),
        ("essai,gain,coups", ["--ignore", "essai"]),
        ("essai,gain,coups", ["--column", "run=essai"]),
        ("old,new,coups", []),
        ("baseline,candidate,coups", []),
    ],
)
def test_columns_are_not_compared_until_something_says_that_they_are_policies(folder, header, flags):
    file = table(folder, header, [100, 90, 120, 75, 111, 72], OLD, OLD[::-1])
    message = folder.refusal(file, *flags)
    assert all(flag in message for flag in ("--baseline", "--policy", "--column score="))


@pytest.mark.parametrize(
    ("header", "flags"),
    [
        ("Old,New", []),
        ("baseline,beam", []),
        ("base,beam", []),
        ("greedy,beam", ["--baseline", "greedy"]),
        ("greedy,beam", ["--paired"]),
    ],
)
@pytest.mark.parametrize("gain", [2, 0.5, 1000])
def test_a_header_or_an_option_settles_it_whatever_the_scores(folder, header, flags, gain):
    result = folder.comparison(table(folder, header, OLD, [x + gain for x in OLD]), *flags)
    assert [result["baseline"], result["candidate"]] == header.split(",")
    assert result["mean_diff"] == pytest.approx(gain)


def test_a_column_on_another_scale_is_not_taken_for_a_third_policy(folder):
    file = table(folder, "baseline,mcts,時間", OLD, [x + 2 for x in OLD], [x / 1000 for x in OLD])
    assert "--ignore '時間'" in folder.refusal(file)
    assert folder.comparison(file, "--ignore", "時間")["candidate"] == "mcts"


@pytest.mark.parametrize("header", ["new,old", "After,Before", "beam,base"])
def test_the_header_that_names_the_earlier_side_is_the_baseline_wherever_it_stands(folder, header):
    file = table(folder, header, [x + 2 for x in OLD], OLD)
    assert folder.comparison(file, "--paired")["mean_diff"] == 2
    assert folder.comparison(file, "--paired", "--baseline", header.split(",")[0])["mean_diff"] == -2


def test_a_known_metric_beside_policies_is_still_asked_about(folder):
    file = table(folder, "greedy,beam,time (ms)", OLD, OLD[::-1], OLD)
    assert "--policy greedy --policy beam" in folder.refusal(file, "--baseline", "greedy")


def test_the_columns_of_several_files_are_not_taken_for_policies(folder):
    files = [table(folder, "x,y", OLD, reversed(OLD), name=name) for name in ("a.csv", "b.csv")]
    for flags in ([], ["--baseline", "a"], ["--group", "both=*"]):
        assert "--column score=" in folder.refusal(*files, *flags)
    assert "metric" in folder.refusal(folder.write("a.json", '{"reward": [1, 2], "length": [5, 7]}'))


def curves(folder, header):
    rows = [
        f"{policy},{run},{step},{score + run}"
        for policy, curve in {"old": [0, 60, 70], "new": [0, 20, 82]}.items()
        for run in range(3)
        for step, score in zip((0, 500, 1000), curve, strict=True)
    ]
    random.Random(0).shuffle(rows)
    return folder.write("a.csv", "\n".join([f"policy,run,{header},score", *rows]))


@pytest.mark.parametrize("header", ["step", "Total Timesteps", "epoch"])
def test_a_column_of_steps_is_judged_at_the_last(folder, header):
    assert folder.comparison(curves(folder, header), "--baseline", "old")["mean_diff"] == 12


def test_a_column_that_may_be_steps_is_asked_about(folder):
    file = curves(folder, "Schritt")
    assert "--column checkpoint=Schritt" in folder.refusal(file)
    assert folder.comparison(file, "--baseline", "old", "--column", "checkpoint=Schritt")["mean_diff"] == 12
    assert "--ignore step" in folder.refusal(table(folder, "step,score", OLD, OLD))
    assert "time" in folder.report(table(folder, "time,score", OLD, OLD))["noted"]["unused_columns"]


@pytest.mark.parametrize(
    "text", ["1.0e+01\n1.2e+01\n", "\ufeff10\r\n\r\n12", "# return\n10\n12\n", "nan\n10.\n12.\n", "[10, 12]"]
)
def test_one_number_a_line_is_a_policys_scores(folder, text):
    file = folder.write("a.json" if "[" in text else "a.txt", text)
    assert folder.report(file)["by_name"]["a"]["mean"] == 11


def test_lines_of_numbers_with_commas_need_the_decimal_mark(folder):
    file = folder.write("a.txt", "1,5\n2,5\n")
    assert "--decimal comma" in folder.refusal(file)
    assert folder.report(file, "--decimal", "comma")["by_name"]["a"]["mean"] == 2


def test_json_of_another_tool_is_told_the_shapes_that_are_read(folder):
    assert "{task: [scores]}" in folder.refusal(folder.write("a.json", '{"results": [{"times": [1, 2]}]}'))
