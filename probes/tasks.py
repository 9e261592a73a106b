"""The probes' own environments. Each has one difficulty, and knows its best action.

Where chance decides a reward, `info["expected"]` is its mean, which scores with less noise.
"""

import gymnasium
import numpy as np
from gymnasium import spaces

MOVES = np.array([[0, 1], [1, 0], [0, -1], [-1, 0]])


class Task(gymnasium.Env):
    """One with a `limit` is cut off there, but can be stepped further, as values assume."""

    limit: int | None = None

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        self.begin()
        return self.observe(), {}

    def step(self, action):
        reward, expected, terminated = self.advance(action)
        self.steps += 1
        truncated = self.steps == self.limit
        return self.observe(), float(reward), bool(terminated), truncated, {"expected": expected}

    def begin(self) -> None:
        """Draw the first state."""


class Bet(Task):
    """Pass for 0, or bet for `usual`, which one time in 20 is `rare`."""

    action_space = spaces.Discrete(2)
    observation_space = spaces.Box(0, 1, (1,), np.float32)

    def __init__(self, usual: float, rare: float) -> None:
        self.usual, self.rare, self.mean = usual, rare, 0.95 * usual + 0.05 * rare

    def observe(self):
        return np.float32([self.steps])

    def advance(self, action):
        paid = self.rare if self.np_random.random() < 0.05 else self.usual
        return action * paid, action * self.mean, True

    def best(self):
        return int(self.mean > 0)


class Bridge(Task):
    """The road pays 0.5 a step later. The bridge pays 1, but one time in 10 it breaks, for -12."""

    action_space = spaces.Discrete(2)
    observation_space = spaces.Discrete(4)
    START, ROAD, ACROSS, FALLEN = range(4)
    PAY = (0, 0.5, 1, -12)

    def begin(self) -> None:
        self.place = self.START

    def observe(self):
        return self.place

    def advance(self, action):
        if self.place != self.START:
            return self.PAY[self.place], 0, True
        crossing = self.FALLEN if self.np_random.random() < 0.1 else self.ACROSS
        self.place = crossing if action else self.ROAD
        mean = 0.1 * self.PAY[self.FALLEN] + 0.9 * self.PAY[self.ACROSS]
        return 0, mean if action else self.PAY[self.ROAD], False

    def best(self):
        return 0


class Cue(Task):
    """A fresh random reading tells which of two actions pays 1. Beside it is a nuisance."""

    action_space = spaces.Discrete(2)
    limit = 20

    def __init__(self, nuisance: str) -> None:
        self.nuisance = nuisance
        size = 21 if nuisance == "distractors" else 2
        self.observation_space = spaces.Box(-np.inf, np.inf, (size,), np.float32)

    def observe(self):
        rng = self.np_random
        readings = rng.uniform(0, 10, self.observation_space.shape).astype(np.float32)
        if self.nuisance == "clock":
            readings[1] = self.steps % self.limit
        elif self.nuisance == "no_echo" and rng.random() < 0.02:
            readings[0] = 9999
        elif self.nuisance == "spikes" and rng.random() < 0.08:
            readings[0] = rng.choice([-1, 1]) * 10 ** rng.uniform(2, 6)
        self.high = readings[0] > 5
        return readings

    def advance(self, action):
        right = float(action == self.high)
        noise = self.np_random.normal() if self.nuisance == "noisy_reward" else 0
        return right + noise, right, False

    def best(self):
        return int(self.high)


class Ladder(Task):
    """Each right answer to a cue pays three times the last, from 0.01. A wrong one ends it."""

    action_space = spaces.Discrete(3)
    observation_space = spaces.MultiDiscrete([9, 3])

    def observe(self):
        self.cue = self.np_random.integers(3)
        return np.array([self.steps, self.cue])

    def advance(self, action):
        reward = 0.01 * 3**self.steps * (action == self.cue)
        return reward, reward, action != self.cue or self.steps == 7

    def best(self):
        return self.cue


class PictureAndKey(Task):
    """The answer needs both a random picture and a random key."""

    action_space = spaces.Discrete(2)
    observation_space = spaces.Dict(
        picture=spaces.Box(0, 255, (24, 24, 1), np.uint8), key=spaces.Discrete(2)
    )
    limit = 10

    def observe(self):
        self.side, self.key, row = self.np_random.integers([2, 2, 16])
        picture = np.zeros((24, 24, 1), np.uint8)
        picture[row : row + 8, 2 + 12 * self.side : 10 + 12 * self.side] = 255
        return {"picture": picture, "key": self.key}

    def advance(self, action):
        right = float(action == self.best())
        return right, right, False

    def best(self):
        return self.side ^ self.key


class Room(Task):
    """Reaching the far corner of 6 by 6 cells pays 1, and ends the episode."""

    action_space = spaces.Discrete(4)
    limit = 25
    SIDE, PIXELS = 6, 4

    def __init__(self, form: str) -> None:
        self.form, side = form, self.SIDE
        self.observation_space = {
            "grid": spaces.Box(0, 1, (side, side, 1), np.float32),
            "image": spaces.Box(0, 255, (side * self.PIXELS, side * self.PIXELS, 1), np.uint8),
        }[form]

    def begin(self) -> None:
        self.place = self.np_random.integers(self.SIDE - 1, size=2)

    def observe(self):
        cells = np.zeros((self.SIDE, self.SIDE, 1), np.float32)
        cells[tuple(self.place)] = 1
        if self.form == "grid":
            return cells
        return (255 * cells).repeat(self.PIXELS, 0).repeat(self.PIXELS, 1).astype(np.uint8)

    def advance(self, action):
        self.place = (self.place + MOVES[action]).clip(0, self.SIDE - 1)
        there = float((self.place == self.SIDE - 1).all())
        return there, there, there

    def best(self):
        return int(self.place[0] < self.SIDE - 1)


class Dock(Task):
    """Steering into the middle pays 1, and ends the episode."""

    action_space = spaces.Box(-1, 1, (2,), np.float32)
    observation_space = spaces.Box(-1, 1, (2,), np.float32)
    limit = 30

    def begin(self) -> None:
        angle = self.np_random.uniform(0, 2 * np.pi)
        self.place = 0.8 * np.array([np.cos(angle), np.sin(angle)])

    def observe(self):
        return self.place.astype(np.float32)

    def advance(self, action):
        self.place = (self.place + 0.2 * action).clip(-1, 1)
        there = float(np.linalg.norm(self.place) < 0.25)
        return there, there, there

    def best(self):
        return (-5 * self.place).clip(-1, 1)


class Puck(Task):
    """A hand pushes a puck along a rail, while it is lowered beside it. On its mark the puck pays.

    Away from the puck nothing changes, so an agent can idle for the rest of a long episode.
    """

    action_space = spaces.Box(-1, 1, (2,), np.float32)
    observation_space = spaces.Box(-1, 1, (3,), np.float32)
    limit = 150

    def begin(self) -> None:
        self.hand, self.puck, self.mark = self.np_random.uniform(-0.8, 0.8, 3)

    def observe(self):
        return np.float32([self.hand, self.puck, self.mark])

    def advance(self, action):
        move = 0.1 * action[0]
        if action[1] > 0 and abs(self.hand - self.puck) < 0.15:
            self.puck = np.clip(self.puck + move, -1, 1)
        self.hand = np.clip(self.hand + move, -1, 1)
        there = float(abs(self.puck - self.mark) < 0.1)
        return there, there, False

    def best(self):
        beside = abs(self.hand - self.puck) < 0.15
        way = self.mark - self.puck if beside else self.puck - self.hand
        return np.array([np.clip(10 * way, -1, 1), 1])


class Effort(Task):
    """Ten motors each cost the square of their effort, and a gentle push keeps a body moving."""

    action_space = spaces.Box(-1, 1, (10,), np.float32)
    observation_space = spaces.Box(-1, 1, (2,), np.float32)
    limit = 50
    JOINTS = np.linspace(0, 2 * np.pi, 10, endpoint=False)

    def begin(self) -> None:
        self.phase = self.np_random.uniform(0, 2 * np.pi)

    def observe(self):
        return np.float32([np.cos(self.phase), np.sin(self.phase)])

    def advance(self, action):
        reward = 0.5 + self.best() @ action - 0.5 * action @ action
        self.phase += 0.4
        return reward, reward, False

    def best(self):
        return 0.4 * np.sin(self.phase + self.JOINTS)


class Inventory(Task):
    """Lost sales (Zipkin, 2008): an order takes 2 steps, holding costs 1 and a lost sale 4."""

    observation_space = spaces.Box(0, 40, (2,), np.float32)
    limit = 100
    ORDERS, SHELF, DEMAND = 11, 40, 5

    def __init__(self, box: bool = False) -> None:
        most = self.ORDERS - 1
        self.action_space = spaces.Box(0, most, (1,)) if box else spaces.Discrete(self.ORDERS)
        demand = np.arange(self.SHELF)
        chance = np.exp(-self.DEMAND) * np.cumprod(np.append(1, self.DEMAND / demand[1:]))
        surplus = np.arange(self.SHELF + 1)[:, None] - demand
        self._chance, self._left = chance, surplus.clip(0)
        self._mean, self._orders = self._reward(surplus) @ chance, None

    @staticmethod
    def _reward(surplus):
        return np.minimum(-surplus, 4 * surplus)

    def begin(self) -> None:
        self.stock, self.coming = 7, 5

    def observe(self):
        return np.float32([self.stock, self.coming])

    def advance(self, action):
        surplus, mean = self.stock - self.np_random.poisson(self.DEMAND), self._mean[self.stock]
        self.stock = min(max(surplus, 0) + self.coming, self.SHELF)
        self.coming = round(float(np.squeeze(action)))
        return self._reward(surplus), mean, False

    def best(self):
        if self._orders is None:  # by value iteration over [stock, coming, order]
            after = (self._left[:, None] + np.arange(self.ORDERS)[:, None]).clip(max=self.SHELF)
            value = np.zeros((self.SHELF + 1, self.ORDERS))
            for _ in range(30):
                worth = self._mean[:, None, None] + self._chance @ value[after]
                value = worth.max(2)
            self._orders = worth.argmax(2)
        return self._orders[self.stock, self.coming]


class Valve(Task):
    """A mixed action: which of three pipes leaks, and how far to close it. Both must be right."""

    action_space = spaces.Dict(pipe=spaces.Discrete(3), amount=spaces.Box(0, 10, (1,), np.float32))
    observation_space = spaces.Box(0, 10, (3,), np.float32)
    limit = 20

    def observe(self):
        self.pipe, self.leak = self.np_random.integers(3), self.np_random.uniform(2, 8)
        return self.leak * np.eye(3, dtype=np.float32)[self.pipe]

    def advance(self, action):
        reward = (action["pipe"] == self.pipe) * (1 - ((action["amount"][0] - self.leak) / 5) ** 2)
        return reward, reward, False

    def best(self):
        return {"pipe": self.pipe, "amount": [self.leak]}


class Orders(Task):
    """Six orders of 0 to 4 make 15,625 actions. Each costs as much as it misses its demand."""

    action_space = spaces.MultiDiscrete([5] * 6)
    observation_space = spaces.Box(0, 4, (2,), np.float32)
    limit = 20

    def observe(self):
        self.demands = self.np_random.integers(5, size=2)
        return np.float32(self.demands)

    def advance(self, action):
        reward = 1 - np.abs(action - self.best()).mean()
        return reward, reward, False

    def best(self):
        return np.concatenate([self.demands, 4 - self.demands, [1, 3]])


class Recall(Task):
    """A cue shows in the first step alone, beside noise. Ten steps later it must be named."""

    action_space = spaces.Discrete(2)
    observation_space = spaces.Box(-1, 1, (3,), np.float32)
    DELAY = 10

    def begin(self) -> None:
        self.cue = self.np_random.integers(2)

    def observe(self):
        cue, asked = (2 * self.cue - 1) * (self.steps == 0), self.steps == self.DELAY
        return np.float32([cue, asked, self.np_random.uniform(-1, 1)])

    def advance(self, action):
        reward = float(self.steps == self.DELAY and action == self.cue)
        return reward, reward, self.steps == self.DELAY

    def best(self):
        return self.cue
