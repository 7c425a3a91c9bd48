"""Making the world that a problem declares."""

from pairsweep.workers.code.loader import Sources
from pairsweep.workers.players.agents.world import Broken, World, world_fault
from pairsweep.workers.spec.job import Problem


def load_world(problem: Problem, sources: Sources) -> World:
    try:
        if problem.simulator:
            from pairsweep.workers.players.agents.simulator import SimulatorWorld

            if ":" not in problem.simulator:
                raise Broken('it names no class. Write it like "sim.py:Inventory".')
            target = sources.problem_object(problem.simulator)
            with sources.as_problem(problem.simulator):
                return SimulatorWorld(problem, target, sources.cases)
        from pairsweep.workers.players.agents.gym import GymWorld

        return GymWorld(problem, sources)
    except Exception as error:
        raise world_fault(problem, "to load", error) from error
