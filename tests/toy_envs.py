"""Small tasks whose scores are known, for `env.factory=tests/toy_envs.py:name`."""

import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import TimeLimit


def pixel_catch(render_mode=None):
    """Catch a ball that falls diagonally, seen as 28x28 pixels. 7 steps, then +1 or -1.

    The paddle is locked until the ball is right above it, two rows up, and then needs both its
    moves. That one frame looks the same for either direction, and the lock keeps a policy from
    using the paddle as memory. Best 1; best from single frames 0; random -7/9.
    """
    return PixelCatch(render_mode)


def masked(where="info"):
    """In state k, actions k, k + 1 and k + 2 (modulo 6) are legal, and k + 1 pays 1. 8 steps.

    Any other action raises. `where` is "info", "observation" or "method". Best 8; random 8/3.
    """
    return TimeLimit(MaskedByMethod("info") if where == "method" else Masked(where), 8)


def reach(scale=1.0):
    """Move a point to a goal 0.8 away. 25 steps, each paying `scale` * max(0, 1 - distance).

    In units of `scale`: best 24.0; random 5.1; standing still 5.
    """
    return TimeLimit(Reach(scale), 25)


def arrive():
    """Only a goal at a random spot pays, and it ends the episode. The best score is 1."""
    return TimeLimit(Arrive(), 50)


def pixel_reach():
    """`reach`, seen as 32x32 pixels: a red point and a green goal. Within 0.2 of it, a step pays 1.

    Best 24.25 to 24.56, by the goal's direction; random 6.4; standing still 6.25.
    """
    return TimeLimit(PixelReach(), 25)


def two_parts():
    """An image shows one of 3 bars, a vector one of 3 shifts; their sum modulo 3 pays 1. 8 steps.

    Best 8; random, and the best from either part alone, 8/3.
    """
    return TimeLimit(TwoParts(), 8)


def table(shape=(10, 5), unit=1.0):
    """Columns of very different sizes, in any `unit`. The sign of the last is the action that pays.

    20 steps. Best 20; random 10.
    """
    return TimeLimit(Table(tuple(shape), unit), 20)


def counting(
    length=10,
    truncate=False,
    continuous=False,
    delay=0.0,
    nan_at=None,
    raise_at=None,
    hang_at=None,
    once=None,
):
    """Observes [seed % 1,000,000, step]; step n pays n. Every policy scores 1 + ... + `length`.

    The episode terminates (or with `truncate`, truncates) after `length` steps; None never ends.
    Each step takes `delay` seconds. `nan_at`, `raise_at` and `hang_at` name the step of a fault,
    counted from 1 over all episodes of one instance. With `once`, a file's path, the fault happens
    only if it can create that file.
    """
    faults = {nan_at: "nan", raise_at: "raise", hang_at: "hang"}
    return Counting(length, truncate, continuous, delay, faults, once)


def unrepeatable():
    """Observes noise that ignores the seed. 10 steps; action 1 pays 1. Best 10; random 5."""
    return TimeLimit(Unrepeatable(), 10)


class PixelCatch(gymnasium.Env):
    CELLS, PIXELS, BORDER, RELEASE_ROW = 8, 3, 2, 5

    def __init__(self, render_mode):
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": 4}
        self.render_mode = render_mode
        self.observation_space = spaces.Box(0, 255, (28, 28, 1), np.uint8)
        self.action_space = spaces.Discrete(3)  # left, stay, right

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.paddle = self.crossing = int(self.np_random.integers(2, self.CELLS - 2))
        self.direction, self.row = int(self.np_random.choice([-1, 1])), 0
        return self.draw(), {}

    def step(self, action):
        if self.row >= self.RELEASE_ROW:
            self.paddle += int(action) - 1
        self.row += 1
        landed = self.row == self.CELLS - 1
        reward = (1.0 if self.paddle == self.column() else -1.0) if landed else 0.0
        return self.draw(), reward, landed, False, {}

    def column(self):
        last = self.CELLS - 1
        straight = self.crossing + self.direction * (self.row - self.RELEASE_ROW)
        return last - abs(last - abs(straight))  # it bounces off the walls

    def draw(self):
        cells = np.zeros((self.CELLS, self.CELLS), np.uint8)
        cells[-1, self.paddle] = 255 if self.row >= self.RELEASE_ROW else 160
        cells[self.row, self.column()] = 255
        pixels = cells.repeat(self.PIXELS, 0).repeat(self.PIXELS, 1)
        return np.pad(pixels, self.BORDER, constant_values=80)[..., None]

    def render(self):
        return self.draw().repeat(3, 2)


class Masked(gymnasium.Env):
    def __init__(self, where):
        self.in_info = {"info": True, "observation": False}[where]
        self.action_space, state = spaces.Discrete(6), spaces.Discrete(6)
        both = spaces.Dict({"state": state, "action_mask": spaces.MultiBinary(6)})
        self.observation_space = state if self.in_info else both

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.deal()

    def step(self, action):
        offset = (action - self.state) % 6
        if offset > 2:
            raise ValueError(f"Illegal action {action} in state {self.state}.")
        observation, info = self.deal()
        return observation, float(offset == 1), False, False, info

    def deal(self):
        self.state = int(self.np_random.integers(6))
        mask = {"action_mask": np.roll(np.int8([1, 1, 1, 0, 0, 0]), self.state)}
        return (self.state, mask) if self.in_info else ({"state": self.state} | mask, {})


class MaskedByMethod(Masked):
    def deal(self):
        state, self.told = super().deal()
        return state, {}

    def action_masks(self):
        return self.told["action_mask"]


class Reach(gymnasium.Env):
    def __init__(self, scale):
        self.scale = scale
        self.observation_space = spaces.Box(-1, 1, (4,), np.float32)  # the point, then the goal
        self.action_space = spaces.Box(-1, 1, (2,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        angle = self.np_random.uniform(0, 2 * np.pi)
        self.point, self.goal = np.zeros(2), 0.8 * np.array([np.cos(angle), np.sin(angle)])
        return self.observe(), {}

    def step(self, action):
        self.point = np.clip(self.point + 0.2 * action, -1, 1)
        reward = self.scale * max(0.0, 1 - float(np.linalg.norm(self.point - self.goal)))
        return self.observe(), reward, False, False, {}

    def observe(self):
        return np.concatenate([self.point, self.goal], dtype=np.float32)


class Arrive(gymnasium.Env):
    observation_space = spaces.Box(-1, 1, (4,), np.float32)  # the point, then the goal
    action_space = spaces.Box(-1, 1, (2,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.np_random.uniform(-1, 1, 4).astype(np.float32)
        return self.state.copy(), {}

    def step(self, action):
        self.state[:2] = np.clip(self.state[:2] + 0.15 * action, -1, 1)
        arrived = bool(np.linalg.norm(self.state[:2] - self.state[2:]) < 0.2)
        return self.state.copy(), float(arrived), arrived, False, {}


class PixelReach(Reach):
    def __init__(self):
        super().__init__(scale=1.25)
        self.observation_space = spaces.Box(0, 255, (32, 32, 3), np.uint8)

    def step(self, action):
        frame, reward, *rest = super().step(action)
        return frame, min(1.0, reward), *rest

    def observe(self):
        frame, axis = np.zeros((32, 32, 3), np.uint8), np.linspace(-1.25, 1.25, 32)
        for colour, (y, x) in enumerate((self.point, self.goal)):
            frame[..., colour] = 255 * np.exp(
                -np.add.outer((axis - y) ** 2, (axis - x) ** 2) / 0.05
            )
        return frame


class TwoParts(gymnasium.Env):
    def __init__(self):
        image = spaces.Box(0, 255, (16, 16, 1), np.uint8)
        self.observation_space = spaces.Dict({"bar": image, "shift": spaces.Box(0, 1, (3,))})
        self.action_space = spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.deal(), {}

    def step(self, action):
        reward = float(action == self.answer)
        return self.deal(), reward, False, False, {}

    def deal(self):
        bar, shift = self.np_random.integers(3, size=2)
        self.answer = (bar + shift) % 3
        image = np.full((16, 16, 1), 80, np.uint8)
        image[2:-2, 2:-2] = 0
        image[2:-2, 2 + 4 * bar : 6 + 4 * bar] = 255
        return {"bar": image, "shift": np.eye(3, dtype=np.float32)[shift]}


class Table(gymnasium.Env):
    def __init__(self, shape, unit):
        self.observation_space = spaces.Box(-np.inf, np.inf, shape, np.float32)
        self.action_space = spaces.Discrete(2)
        self.sizes = unit * np.geomspace(1e6, 1, shape[-1])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.deal(), {}

    def step(self, action):
        reward = float(action == self.answer)
        return self.deal(), reward, False, False, {}

    def deal(self):
        self.answer = int(self.np_random.integers(2))
        cells = self.np_random.normal(10, 1, self.observation_space.shape)
        cells[..., -1] = 2 * self.answer - 1
        return np.float32(cells * self.sizes)


gymnasium.register("Table-v0", table)


class Counting(gymnasium.Env):
    def __init__(self, length, truncate, continuous, delay, faults, once):
        self.length, self.truncate, self.delay = length, truncate, delay
        self.faults, self.once, self.lifetime = faults, once, 0
        self.observation_space = spaces.Box(0, np.inf, (2,), np.float32)
        self.action_space = spaces.Box(-1, 1, (2,)) if continuous else spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.id = (self.np_random.integers(2**31) if seed is None else seed) % 1_000_000
        self.count = 0
        return np.float32([self.id, 0]), {}

    def step(self, action):
        self.count += 1
        self.lifetime += 1
        fault = self.fault()
        if fault == "raise":
            raise RuntimeError(f"The counting environment broke at step {self.lifetime}.")
        if self.delay or fault == "hang":
            time.sleep(3600 if fault == "hang" else self.delay)
        observation = np.float32([self.id, np.nan if fault == "nan" else self.count])
        over = self.count == self.length
        truncated = over and self.truncate
        return observation, float(self.count), over and not truncated, truncated, {}

    def fault(self):
        fault = self.faults.get(self.lifetime)
        if fault and self.once:
            try:
                Path(self.once).touch(exist_ok=False)
            except FileExistsError:
                return None
        return fault


class Unrepeatable(gymnasium.Env):
    def __init__(self):
        self.observation_space = spaces.Box(0, 1, (2,), np.float32)
        self.action_space = spaces.Discrete(2)
        self.noise = np.random.default_rng()

    def reset(self, *, seed=None, options=None):
        return self.noise.random(2, np.float32), {}

    def step(self, action):
        return self.noise.random(2, np.float32), float(action), False, False, {}


def respaced(bound=1.0, names=("a", "b"), whole=False):
    """`reach`, with other bounds on its actions, and with its observation twice in a Dict."""
    env = reach()
    (size,), kind = env.action_space.shape, np.int64 if whole else np.float32
    env = gymnasium.wrappers.TransformAction(
        env, lambda action: action / bound, spaces.Box(-bound, bound, (size,), kind)
    )
    space = spaces.Dict([(name, env.observation_space) for name in names])
    return gymnasium.wrappers.TransformObservation(env, lambda x: dict.fromkeys(names, x), space)
