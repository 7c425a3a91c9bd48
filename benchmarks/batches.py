"""Batched policies, against one rollout at a time and against the peers.

    python benchmarks/batches.py agents [--scale X]    # needs stable-baselines3
    python benchmarks/batches.py vectors [--scale X]

`agents` plays PPO models. Rates are steps a second, from the first episode's start to the last one's end, so
that neither side is charged for importing PyTorch. `vectors` plays a function that does nothing.
"""

import argparse
import subprocess
from importlib.util import find_spec
from time import perf_counter

import pyarrow.dataset
from measure import EMPTY, WORKERS, command, figure, folder, rows, span
from throughput import peer_rate

ENVIRONMENTS = ("CartPole-v1", "Pendulum-v1")
EPISODES = 1024
# Their hidden layers.
NETWORKS = ([64, 64], [512, 512])
PEER_ENVIRONMENTS = 64
ONE_AT_A_TIME = """
from stable_baselines3 import PPO

def load(path):
    model = PPO.load(path, device="cpu")
    return lambda observation: model.predict(observation, deterministic=True)[0]
"""
VECTOR = "def run(seeds):\n    return seeds % 7\n"
VECTOR_SEEDS = 2_000_000
ROUNDS = 3


def make_model(name: str, layers: list[int]):
    """On CartPole it imitates a rule that balances, so that its episodes are as long as a trained model's."""
    import torch
    from stable_baselines3 import PPO

    torch.set_num_threads(1)
    model = PPO("MlpPolicy", name, policy_kwargs={"net_arch": layers}, seed=0, device="cpu")
    for _ in range(200 if name == "CartPole-v1" else 0):
        seen = torch.randn(128, 4) * 0.2
        wanted = (seen @ torch.tensor([0.05, 0.1, 1.0, 0.5]) > 0).long()
        model.policy.optimizer.zero_grad()
        (-model.policy.evaluate_actions(seen, wanted)[1].mean()).backward()
        model.policy.optimizer.step()
    return model


def our_rate(model, name: str, agent: str, episodes: int, workers: int) -> float:
    text = f'baseline = "a"\nseeds = {episodes}\n[problem]\ngymnasium = "{name}"\n'
    text += f'[policies.a]\nagent = "{agent}"\ncheckpoints = "model.zip"\n'
    with folder({"one.py": ONE_AT_A_TIME, "sweep.toml": text}) as home:
        model.save(home / "model.zip")
        subprocess.run(command("--no-ray", workers=workers), cwd=home, check=True, capture_output=True)
        table = pyarrow.dataset.dataset(home / "run/rollouts", format="arrow").to_table()
    assert table["score"].null_count == 0
    # A batch's rows share its start, and their times add up to its own.
    batches = (
        table.group_by("started_at").aggregate([("elapsed_ms", "sum")]).rename_columns({"elapsed_ms_sum": "elapsed_ms"})
    )
    return table["steps"].to_numpy().sum() / span(batches)


def evaluate_policy_rate(model, name: str, episodes: int, in_subprocesses: bool, threads: int = 1) -> float:
    import torch
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.vec_env import SubprocVecEnv

    options = {"vec_env_cls": SubprocVecEnv, "vec_env_kwargs": {"start_method": "fork"}} if in_subprocesses else {}
    env = make_vec_env(name, PEER_ENVIRONMENTS, seed=0, **options)
    env.reset()
    torch.set_num_threads(threads)
    began = perf_counter()
    _, lengths = evaluate_policy(model, env, episodes, return_episode_rewards=True)
    seconds = perf_counter() - began
    torch.set_num_threads(1)
    env.close()
    return sum(lengths) / seconds


def agents(scale: float) -> None:
    if not find_spec("stable_baselines3"):
        print("Skipped: pip install stable-baselines3")
        return
    episodes = max(2, round(EPISODES * scale / PEER_ENVIRONMENTS)) * PEER_ENVIRONMENTS
    print(f"Steps a second over {episodes} episodes, with the default batch. evaluate_policy has 64 environments.")
    print(f"{'':<24}{'one at a time':>14}{'batched':>18}{'in-process':>12}{'subprocesses':>14}{'2 workers':>18}")
    for name in ENVIRONMENTS:
        for layers in NETWORKS:
            model = make_model(name, layers)
            single = our_rate(model, name, "one.py:load", episodes // 32, workers=1)
            one = our_rate(model, name, "sb3:PPO", episodes, workers=1)
            two = our_rate(model, name, "sb3:PPO", episodes, workers=2)
            # The peer has the better of one thread and of as many as we have workers.
            inside = max(evaluate_policy_rate(model, name, episodes, False, threads) for threads in (1, WORKERS))
            outside = evaluate_policy_rate(model, name, PEER_ENVIRONMENTS, in_subprocesses=True)
            print(
                f"{name + ' ' + str(layers):<24}{single:>14,.0f}{one:>10,.0f} ({one / single:4.1f}x)"
                f"{inside:>12,.0f}{outside:>14,.0f}{two:>10,.0f} ({two / max(inside, outside):4.2f}x)",
                flush=True,
            )


def vectors(scale: float) -> None:
    seeds = int(VECTOR_SEEDS * scale)
    tables = "".join(f'[policies.{name}]\nrollout = "work.py:run"\nbatch = 4096\n' for name in ("old", "new"))
    steady = []
    whole = []
    peer = []
    for _ in range(ROUNDS):
        with folder({"work.py": VECTOR, "sweep.toml": f'baseline = "old"\nseeds = {seeds}\n{tables}'}) as home:
            began = perf_counter()
            subprocess.run(command("--no-ray"), cwd=home, check=True, capture_output=True)
            whole.append(2 * seeds / (perf_counter() - began))
            table = rows(home)
        assert len(table) == 2 * seeds
        assert (table["score"].to_numpy() == table["position"].to_numpy() % 7).all()
        steady.append(len(table) / span(table))
        peer.append(peer_rate("joblib", EMPTY, seeds // 10))
    print(f"Rollouts a second on 2 workers, {2 * seeds:,} in all, median of {ROUNDS} (range)")
    print(f"from the first rollout to the last      {figure(steady)}")
    print(f"the whole command, with its report      {figure(whole)}")
    print(f"joblib, without its start               {figure(peer)}")
    print(f"the whole command against joblib        {figure([a / b for a, b in zip(whole, peer, strict=True)], '.1f')}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["agents", "vectors"])
    parser.add_argument("--scale", type=float, default=1.0)
    arguments = parser.parse_args()
    {"agents": agents, "vectors": vectors}[arguments.part](arguments.scale)
