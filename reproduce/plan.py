"""Which runs there are, in the order in which they are made."""

from typing import NamedTuple

CONTROL_TASKS = (
    "cartpole_balance",
    "cartpole_swingup",
    "ball_in_cup_catch",
    "reacher_easy",
    "finger_spin",
    "pendulum_swingup",
    "walker_walk",
    "cheetah_run",
)
SEEDS = (0, 1, 2)  # seeds from 100 up are for tuning
AGE_TASKS = ("cartpole_swingup", "walker_walk", "cheetah_run")
AGES = {"200": ["reanalyze.max_age=200"], "preset": [], "off": ["reanalyze.max_age=null"]}
AGE_TRANSITIONS = 10_000
ATARI = (("Pong", 0), ("Breakout", 0), ("Boxing", 0), ("Pong", 1))


class Job(NamedTuple):
    study: str
    game: str
    seed: int
    settings: tuple[str, ...]
    cores: int = 1  # 1: a single process. 2: under Ray, with the machine to itself

    @property
    def name(self) -> str:
        return f"{self.study}/{self.game}-{self.seed}"


def control(game: str, seed: int) -> Job:
    return Job("control", game, seed, ("exp_config=dmc_state_cpu",))


def aged(game: str, age: str) -> Job:
    short = (f"data.total_transitions={AGE_TRANSITIONS}", "train.eval_interval=1000000")
    return Job(f"max_age_{age}", game, 0, ("exp_config=dmc_state_cpu", *short, *AGES[age]))


def atari(game: str, seed: int) -> Job:
    return Job("atari", game, seed, ("exp_config=atari_cpu",), cores=2)


# The first 20,000 transitions of the paper's run: no offline steps, and its warm-up of the rate.
PAPER = Job(
    "paper",
    "cartpole_swingup",
    0,
    (
        "exp_config=dmc_state",
        "data.total_transitions=20000",
        "train.offline_ratio=0",
        "optimizer.lr_warm_up=0.05",
    ),
)
JOBS = (
    *(control(game, seed) for seed in SEEDS for game in CONTROL_TASKS),
    *(aged(game, age) for game in AGE_TASKS for age in AGES),
    *(atari(game, seed) for game, seed in ATARI),
    PAPER,
)
