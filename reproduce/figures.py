"""The results page's learning curves."""

from matplotlib.figure import Figure

from frugalzero.report.reference import atari_baselines
from reproduce import plan
from reproduce.atari import played
from reproduce.curves import Runs

_STYLES = ("-", "--", ":")  # by seed


def gym(runs: Runs) -> Figure:
    figure = Figure(figsize=(12, 5.6), layout="constrained")
    for axes, game in zip(figure.subplots(2, 4).flat, plan.GYM_TASKS, strict=True):
        for seed in plan.SEEDS:
            jobs = (plan.gym(game, seed), *plan.sb3(game, seed))
            for index, method in enumerate(("FrugalZero", "PPO", "DQN or SAC")):
                if run := runs.get(jobs[index]):
                    frames, scores = run.score_by_frames.T
                    axes.plot(frames / 1000, scores, color=f"C{index}", label=method)
        axes.set(title=game)
    return _labelled(figure)


def control(runs: Runs) -> Figure:
    figure = Figure(figsize=(12, 5.6), layout="constrained")
    grid = figure.subplots(2, 4, sharex=True, sharey=True)
    for axes, game in zip(grid.flat, plan.CONTROL_TASKS, strict=True):
        for seed in plan.SEEDS:
            if run := runs.get(plan.control(game, seed)):
                frames, scores = run.score_by_frames.T
                axes.plot(frames / 1000, scores, _STYLES[seed], color="C0", label=f"seed {seed}")
        for index, (method, score) in enumerate(zip(plan.METHODS, plan.rivals(game), strict=True)):
            axes.plot(100, score, "osD^"[index], color=f"C{index + 1}", mfc="none", label=method)
        axes.set(title=game, xlim=(0, 105), ylim=(0, 1040))
    return _labelled(figure)


def atari(runs: Runs) -> Figure:
    games = list(played(runs, plan.ATARI_GAMES))
    rows = -(-len(games) // 4)
    figure = Figure(figsize=(12, 0.8 + 2.4 * rows), layout="constrained")
    panels = {game: figure.add_subplot(rows, 4, 1 + index) for index, game in enumerate(games)}
    for game, axes in panels.items():
        lines = [(plan.atari(game, s), _STYLES[s], "C0", f"seed {s}") for s in plan.ATARI_SEEDS]
        for job, style, color, label in (*lines, (plan.atari_patches(game), "-", "C2", "patches")):
            if run := runs.get(job):
                frames, scores = run.score_by_frames.T
                axes.plot(frames / 1000, scores, style, color=color, label=label)
        random, human = atari_baselines()[game]
        axes.axhline(random, color="C7", label="random")
        axes.axhline(human, color="C1", label="human")
        axes.set(title=game, xlim=(0, 405))
    return _labelled(figure)


def _labelled(figure: Figure) -> Figure:
    for axes in figure.axes:
        axes.grid(alpha=0.3)
    lines = {line.get_label(): line for axes in figure.axes for line in axes.lines}
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=len(lines))
    figure.supxlabel("Thousands of frames")
    figure.supylabel("Evaluation score")
    return figure
