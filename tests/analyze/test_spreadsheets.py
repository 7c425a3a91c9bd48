"""Tables as people and spreadsheets save them give the clean table's result, or a message with the place."""

import random

import pytest

from pairsweep.orchestrator.errors import BadInput

ROWS = [(name, seed, base + 1.25 * seed**2) for name, base in (("old", -3.5), ("new", 1234.5)) for seed in range(4)]


def table(separator=",", number=str, header=("policy", "seed", "score"), end="\n"):
    lines = [header, *((name, str(seed), number(score)) for name, seed, score in ROWS)]
    return "".join(separator.join(line) + end for line in lines)


CLEAN = table()
SAME = {
    "BOM and CRLF": "\ufeff" + table(end="\r\n"),
    "CR": table(end="\r"),
    "tabs": table("\t"),
    "spaces after commas": table(", "),
    "decimal commas": table(";", lambda x: str(x).replace(".", ",")),
    "semicolons and points": table(";"),
    "quoted decimal commas": table(",", lambda x: f'"{x}"'.replace(".", ",")),
    "thousands": table(",", lambda x: f'"{x:,}"'),
    "German thousands": table(";", lambda x: f"{x:,}".translate(str.maketrans(",.", ".,"))),
    "French thousands": table(";", lambda x: f"{x:,}".translate(str.maketrans(",.", "\u202f,"))),
    "typeset minus": table(number=lambda x: str(x).replace("-", "−")),
    "percent": table(number=lambda x: f"{x}%"),
    "header case and spaces": table(header=(" Policy", "Eval Seed", "SCORE ")),
    "blank rows": "\n" + table(end="\n\n,,\n  \n"),
    "title": "Results, March\n\n" + CLEAN,
    "padded title": "sep=;\nResults;;\n;;\n" + table(";"),
    "empty last column": table(end=",\n"),
    "index": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
    "float seeds": CLEAN.replace(",1,", ",1.0,"),
    "wide with a title": "Results\nSeed;old;new\n"
    + "".join(f"{a[1]};{a[2]};{b[2]}\n" for a, b in zip(ROWS, ROWS[4:], strict=False)).replace(".", ","),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_a_spreadsheet_form_gives_the_clean_result(folder, text):
    clean, found = (folder.report(folder.write("결과 1/a.csv", own)) for own in (CLEAN, text))
    assert found["comparisons"][0]["mean_diff"] == 1238
    assert (found["policies"], found["comparisons"]) == (clean["policies"], clean["comparisons"])


REFUSED = {
    "a word for a score": ("Title\n\n" + CLEAN + "\nnew,9,oops\n", ["line 13", '"oops"', "not a number"]),
    "a dash": ("a,b\n-,-\n1,2\n", ["line 2", "not a number"]),
    "a formula error": (CLEAN + "new,9,#DIV/0!\n", ["line 10", "#DIV/0!"]),
    "comma or thousands": ('policy,score\na,"1,234"\n', ["line 2", '"1,234"', "--decimal"]),
    "point or thousands": ("policy;score\na;7\na;1.234\n", ["line 3", '"1.234"', "--decimal"]),
    "both marks": ("policy;score\na;1,5\na;2,5\na;3.5\n", ["line 4", '"3.5"', "one way"]),
    "some percentages": ("policy,score\na,82.9%\na,0.76\n", ["line 3", '"0.76"', "%"]),
    "unquoted decimal comma": (CLEAN + "new,9,1,5\n", ["line 10", "3 cells"]),
    "open quote": ('policy,score,note\na,1,"x\na,2,y\n', ["never closed"]),
    "total of seeds": ("seed,a,b\n1,2,3\n2,3,4\nTotal,5,7\n", ["line 4", "summary"]),
    "total of policies": ("policy,score\na,1\na,2\nTotal,3\n", ["line 4", "summary"]),
    "stray spelling": (CLEAN.replace("new,3", "New,3"), ["line 9", '"New"', '"new"']),
    "merged cells": (CLEAN.replace("new,3", ",3"), ["line 9", "policy is empty"]),
    "empty seed": (CLEAN.replace("new,3", "new,"), ["line 9", "seed is empty"]),
    "stray seed": (CLEAN.replace("new,3", "new,3b"), ["line 9", '"3b"']),
    "empty task": ("policy,task,score\na,x,1\na,,2\n", ["line 3", "no task"]),
    "unknown status": ("policy,score,status\na,1,odd\n", ["line 2", '"odd"', "--ignore"]),
    "no header": ("1,2\n3,4\n", ["line 1", "header"]),
    "header twice": ("a,a\n1,2\n", ['headed "a"']),
    "no score column": ("policy,return\na,1\n", ["--column score="]),
    "no policy column": ("algo,score\na,1\na,2\nb,1\nb,2\n", ['"algo"', "--column policy="]),
    "row numbers": ("id,a,b\n1,2,3\n", ['"id"', "--column seed="]),
    "notes in a wide table": ("base,mcts,note\n1,2,fine\n", ['line 2, column "note"', "--ignore"]),
    "UTF-16": (CLEAN.encode("utf-16"), ["UTF-8"]),
    "Latin-1 far down": (b"policy,score\n" + b"a,1\n" * 5000 + b"\xe9,1\n", ["UTF-8"]),
    "only a header": ("policy,score", ["no rows"]),
    "nothing": ("", ["empty"]),
}


@pytest.mark.parametrize(("text", "words"), REFUSED.values(), ids=REFUSED)
def test_what_cannot_be_read_safely_is_refused_with_its_place(folder, text, words):
    message = folder.refusal(folder.write("a.csv", text))
    assert all(word in message for word in ["a.csv", *words]), message


@pytest.mark.parametrize(("decimal", "mean"), [("point", 1234), ("comma", 1.234)])
def test_decimal_settles_what_could_be_either(folder, decimal, mean):
    file = folder.write("a.csv", "policy;score\na;1,234\n")
    assert folder.report(file, "--decimal", decimal)["policies"][0]["mean"] == mean


def test_columns_can_be_named_and_ignored(folder):
    file = folder.write("a.csv", table(header=("algo", "case", "Return")))
    named = ["--column", "policy=algo", "--column", "seed=case", "--column", "score=return"]
    assert folder.comparison(file, *named)["mean_diff"] == 1238
    assert folder.comparison(folder.write("b.csv", "base,mcts,note\n1,2,fine\n"), "--ignore", "note")["mean_diff"] == 1


@pytest.mark.parametrize(
    "names", [("007", "7"), ("NA", "null"), ("1e3", "2024-01-01"), ("a", "A"), ("=1+1", "[bold]x")]
)
def test_policy_names_stay_text(folder, names):
    csv = "policy,seed,score\n" + "".join(f"{name},0,1\n" for name in names)
    lines = "".join(f'{{"policy": "{name}", "seed": 0, "score": 1}}\n' for name in names)
    for file in (folder.write("a.csv", csv), folder.write("a.jsonl", lines)):
        assert tuple(folder.report(file)["by_name"]) == names
    assert names[1] in folder.run("a.csv").stdout


def test_a_damaged_table_never_ends_in_a_traceback(folder):
    rng, outcomes = random.Random(0), set()
    for _ in range(80):
        text = list(rng.choice(list(SAME.values())))
        for _ in range(rng.randint(1, 3)):
            text[rng.randrange(len(text))] = rng.choice(["", *',;"\n\r\t\0.%-e9 é'])
        try:
            outcomes.add(folder.run(folder.write("a.csv", "".join(text)), "--json").exit_code)
        except BadInput:
            outcomes.add(2)
    assert outcomes == {0, 2}
