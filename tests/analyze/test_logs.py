"""Training logs are read as their tools write them, and judged at their end."""

import json
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

# The new policy learns slowly and ends 12 ahead, so the mean of its curve is the worse.
CURVES = {"old": [0, 60, 70], "new": [0, 20, 82]}
STEPS = [0, 1000, 2000]


def monitor(folder, file, returns, start=0, environment="Toy-v0"):
    rows = "".join(f"{score},{200 + time % 7},{time}.5\r\n" for time, score in enumerate(returns))
    return folder.write(file, f"#{json.dumps({'t_start': start, 'env_id': environment})}\nr,l,t\r\n{rows}")


def means(report):
    return {name: policy["mean"] for name, policy in report["by_name"].items()}


def runs(report, policy):
    return {run["training_run"]: run["mean"] for run in report["by_name"][policy]["training"]["runs"]}


def test_a_monitors_score_is_its_return(folder):
    files = monitor(folder, "old/monitor.csv", [4, 6, 5]), monitor(folder, "new/monitor.csv", [9, 7, 8])
    assert means(folder.report(*files)) == means(folder.report("old", "new")) == {"old": 5, "new": 8}
    assert means(folder.report("old", "--column", "score=l")) == {"old": 201}


def test_files_under_one_name_are_training_runs_in_every_format(folder):
    rng = np.random.default_rng(0)
    for name, levels in {"a": (10, 30, 50), "b": (20, 60, 40)}.items():
        for run, level in enumerate(levels):
            scores = rng.normal(level, 1, 50).round(3)
            monitor(folder, f"{name}{run}/monitor.csv", scores)
            np.savetxt(f"{name}{run}/scores.txt", scores)
            np.savez(f"{name}{run}/evaluations.npz", timesteps=[5], results=[scores])
    for file in ("monitor.csv", "scores.txt", "evaluations.npz", ""):
        result = folder.comparison(f"a=a?/{file}", f"b=b?/{file}")
        assert (result["verdict"], result["mean_diff"]) == ("inconclusive", approx(10, abs=0.3))


def test_a_monitor_of_training_is_not_averaged(folder):
    file = monitor(folder, "ppo/monitor.csv", [*range(200), *[500, 502] * 50])
    assert "--last" in folder.refusal(file)
    assert means(folder.report(file, "--last", 100)) == {"ppo": 501}
    assert "monitor" in folder.refusal(folder.write("a.txt", "1\n2\n"), "--last", 1)


def test_the_numbered_monitors_of_a_folder_are_one_training_run(folder):
    monitor(folder, "ppo/0.monitor.csv", [1, 8], start=100.2)
    monitor(folder, "ppo/1.monitor.csv", [2, 3, 10], start=99)
    assert runs(folder.report("ppo=ppo/*.csv", "--last", 2), "ppo") == {"ppo": 9}


def test_monitors_of_different_environments_are_different_tasks(folder):
    for environment in ("Maze", "Pole"):
        monitor(folder, f"ppo/{environment}/monitor.csv", [1, 2], environment=environment)
    problems = folder.report("ppo=ppo/*")["by_name"]["ppo"]["problems"]
    assert [problem["problem"] for problem in problems] == ["Maze", "Pole"]


def progress(folder, run, curve):
    rows = [f"{-x},{step + 8},,9\n,{step},{x}," for step, x in zip(STEPS, curve, strict=True)]
    header = "rollout/ep_rew_mean,time/total_timesteps,eval/mean_reward,time/fps"
    folder.write(f"{run}/progress.csv", "\n".join([header, *rows]))


def tensorboard_csv(folder, run, curve):
    rows = [f"1.7e9,{step},{x}" for step, x in zip(STEPS, curve, strict=True)]
    folder.write(f"{run}/run-tag.csv", "\n".join(["Wall time,Step,Value", *rows]))


def wandb_history(folder, run, curve):
    rows = [f"{step},{step},{x},3.5" for step, x in zip(STEPS, curve, strict=True)]
    folder.write(f"{run}/history.csv", "\n".join([",_step,charts/episodic_return,_runtime", *rows]))


def events(folder, run, curve):
    pytest.importorskip("tensorboard")
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.plugins.scalar.summary_v2 import scalar_pb
    from tensorboard.summary.writer.record_writer import RecordWriter

    Path(run).mkdir(parents=True)
    # A file for each restart. PyTorch writes plain values, and TensorFlow tensors.
    for step, x in zip(STEPS, curve, strict=True):
        plain = {"value": [{"tag": "train/loss", "simple_value": 1}, {"tag": "eval/mean_reward", "simple_value": x}]}
        summary = scalar_pb("eval/mean_reward", x) if run.endswith("1") else plain
        with open(f"{run}/events.out.tfevents.{17_000 + step}.host", "wb") as stream:
            RecordWriter(stream).write(Event(step=step, summary=summary).SerializeToString())


@pytest.mark.parametrize("write", [progress, tensorboard_csv, wandb_history, events])
def test_a_curve_is_judged_at_its_last_step(folder, write):
    for name, curve in CURVES.items():
        for run in range(3):
            write(folder, f"{name}/{run}", [x + run for x in curve])
    report = folder.report("old=old/*/*", "new=new/*/*")
    assert sorted(runs(report, "new").values()) == [82, 83, 84]
    assert (report["comparisons"][0]["verdict"], report["comparisons"][0]["mean_diff"]) == ("better", 12)


def test_an_event_file_may_be_cut_short_but_not_damaged(folder):
    events(folder, "a", [1, 2, 3])
    parts = sorted(Path("a").iterdir())
    data = b"".join(part.read_bytes() for part in parts)
    assert means(folder.report(folder.write("b/events.out.tfevents.1", data[:-9]))) == {"b": 2}
    middle = len(data) // 2
    assert "damaged" in folder.refusal(folder.write("b/events.out.tfevents.1", data[:middle] + b"?" + data[middle:]))


def test_logs_are_compared_on_one_metric(folder):
    progress(folder, "a", [1, 2, 3])
    folder.write("b/progress.csv", "time/total_timesteps,rollout/ep_rew_mean\n1,5\n2,6\n")
    assert "--column score=" in folder.refusal("a", "b")
    assert means(folder.report("a", "b", "--column", "score=rollout/ep_rew_mean")) == {"a": -3, "b": 6}
    monitor(folder, "c/monitor.csv", [1, 2])
    assert "in common" in folder.refusal("a", "c")
    assert "loss" in folder.refusal(folder.write("d.csv", "_step,loss,gain\n1,2,3\n"))


def test_a_long_curve_keeps_its_end_and_one_that_goes_back_is_refused(folder):
    rows = "Wall time,Step,Value\n" + "".join(f"0,{step},{step}\n" for step in range(1234))
    assert means(folder.report(folder.write("a.csv", rows + "0,1233,7\n"))) == {"a": 7}
    assert "not one training run" in folder.refusal(folder.write("a.csv", rows + "0,5,7\n"))
    assert "summary" in folder.refusal(folder.write("a.csv", rows + "Total,9999,7\n"))


def test_the_lines_of_a_wandb_chart_are_training_runs(folder):
    lines = {f"{name}-{run}": [x + run for x in curve] for name, curve in CURVES.items() for run in range(3)}
    ends = ("", "__MIN", "__MAX")
    rows = [["global_step", *(f"{run} - {metric}{end}" for run in lines for metric in ("_step", "r") for end in ends)]]
    rows += [[step, *(x for curve in lines.values() for x in [i] * 3 + [curve[i]] * 3)] for i, step in enumerate(STEPS)]
    rows += [[3000, *[""] * 36]]
    file = folder.write("export.csv", "\n".join(",".join(f'"{cell}"' for cell in row) for row in rows))
    assert "--group" in folder.report(file)["noted"]["chart_lines"]
    assert len(runs(folder.report(f"all={file}"), "all")) == 6
    result = folder.comparison(file, "--group", "old=old-*", "--group", "new=new-*")
    assert (result["verdict"], result["mean_diff"]) == ("better", 12)
    assert "matches both" in folder.refusal(file, "--group", "a=*-1", "--group", "b=new*")


def test_the_rows_of_a_wandb_table_are_training_runs(folder):
    rows = [f"run-{i},{'crashed' if i == 5 else 'finished'},60,{'ab'[i % 2]},{i // 2},{i}" for i in range(6)]
    file = folder.write("export.csv", "\n".join(["Name,State,Runtime,algo,seed,gain", *rows]))
    report = folder.report(file, "--column", "score=gain", "--column", "policy=algo")
    assert runs(report, "b") == {"run-1": 1, "run-3": 3, "run-5": None}


@pytest.mark.parametrize("shape", [(2, 3), (2, 3, 1), (2, 1, 3), (2,)])
def test_evaluations_have_many_shapes(folder, shape):
    results = np.reshape([1, 8] if shape == (2,) else [1, 2, 3, 7, 8, 9], shape)
    np.savez("a.npz", timesteps=[1, 2], results=results, successes=np.array([[1], [1, 0]], dtype=object))
    assert means(folder.report("a.npz")) == {"a": 8}
