"""A drone that must stay over its target, and the linear controllers that fly it."""

import json
import math

import gymnasium
import numpy as np

STEPS = 40


class Drone(gymnasium.Env):
    """It sees its position and speed, and earns up to 1 a step for being near 0."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (2,), np.float64)
    action_space = gymnasium.spaces.Discrete(3)

    def __init__(self, drag, thrust=1.0, wind=0.0):
        self.drag = drag
        self.thrust = thrust
        self.wind = wind

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.speed = self.np_random.uniform(-1, 1, 2)
        self.steps = 0
        return np.array([self.position, self.speed]), {}

    def step(self, action):
        force = self.thrust * (action - 1) + self.np_random.normal(self.wind, 0.3)
        self.speed += 0.3 * force - self.drag * self.speed
        self.position += 0.3 * self.speed
        self.steps += 1
        reward = math.exp(-4 * self.position**2)
        return np.array([self.position, self.speed]), reward, False, self.steps == STEPS, {}


def controller(weights):
    def act(observation):
        push = weights[0] * observation[0] + weights[1] * observation[1] + weights[2]
        return 0 if push < -0.3 else 2 if push > 0.3 else 1

    return act


def load(path):
    with open(path) as file:
        return controller(json.load(file))
