"""Where the daily loop stops, the message names the cause and a way on that works."""

SWEEP = 'baseline = "a"\nseeds = 4\nray = false\npolicies.a.command = "sh a.sh"'


def test_reuse_names_the_variable_that_a_new_shell_brought(empty_desk, monkeypatch):
    empty_desk.write({"sweep.toml": SWEEP, "a.sh": "echo 1"})
    empty_desk.go()
    monkeypatch.setenv("TICKET", "7")
    assert "$TICKET changed since runs/p-1" in empty_desk.cli("run", "-j1", "--reuse").output
    monkeypatch.setenv("TICKET", "8")
    monkeypatch.setenv("PAIRSWEEP_IGNORE_VARIABLES", "TICKET")
    assert "Reusing 4 seeds" in empty_desk.cli("run", "-j1", "--reuse").output


def test_confirm_says_how_to_go_on_from_a_lone_or_pruned_version(empty_desk):
    empty_desk.write({"sweep.toml": SWEEP, "a.sh": "echo 1"})
    empty_desk.go()
    assert "run --against" in empty_desk.refusal("confirm", "p-1")
    empty_desk.write({"a.sh": "echo 3"})
    empty_desk.go("--against", "p-1")
    empty_desk.cli("prune", "--keep", "1")
    assert "pairsweep restore p-1" in empty_desk.refusal("confirm", "p-1")
    assert empty_desk.json("confirm", "p-2", "-j1")["comparisons"][0]["mean_diff"] == 2
