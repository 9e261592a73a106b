"""The results page's learning curves."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from frugalzero.report.reference import atari_baselines
from reproduce import plan
from reproduce.curves import Runs, played

_STYLES = ("-", "--", ":")  # by seed


def gym(runs: Runs) -> Figure:
    figure, panels = _panels(list(plan.GYM_TASKS))
    for game, axes in panels.items():
        for seed in plan.SEEDS:
            jobs = (plan.gym(game, seed), *plan.sb3(game, seed))
            for index, method in enumerate(("FrugalZero", "PPO", "DQN or SAC")):
                if run := runs.get(jobs[index]):
                    frames, scores = run.score_by_frames.T
                    axes.plot(frames / 1000, scores, color=f"C{index}", label=method)
    return _labelled(figure)


def control(runs: Runs) -> Figure:
    tasks = played(runs, "control", plan.CONTROL_TASKS)
    figure, panels = _panels(list(tasks))
    for game, axes in panels.items():
        for job in tasks[game]:
            frames, scores = runs[job].score_by_frames.T
            label = f"seed {job.seed}"
            axes.plot(frames / 1000, scores, _STYLES[job.seed], color="C0", label=label)
        end = plan.control_frames(game) / 1000
        for index, (method, score) in enumerate(zip(plan.METHODS, plan.rivals(game), strict=True)):
            axes.plot(end, score, "osD^"[index], color=f"C{index + 1}", mfc="none", label=method)
        axes.set(xlim=(0, 1.05 * end), ylim=(0, 1040))
    return _labelled(figure)


def atari(runs: Runs) -> Figure:
    figure, panels = _panels(list(played(runs, "atari", plan.ATARI_GAMES)))
    for game, axes in panels.items():
        for seed in plan.ATARI_SEEDS:
            if run := runs.get(plan.atari(game, seed)):
                frames, scores = run.score_by_frames.T
                axes.plot(frames / 1000, scores, _STYLES[seed], color="C0", label=f"seed {seed}")
        random, human = atari_baselines()[game]
        axes.axhline(random, color="C7", label="random")
        axes.axhline(human, color="C1", label="human")
        axes.set(xlim=(0, 405))
    return _labelled(figure)


def _panels(games: list[str]) -> tuple[Figure, dict[str, Axes]]:
    rows = -(-len(games) // 4)
    figure = Figure(figsize=(12, 0.8 + 2.4 * rows), layout="constrained")
    places = enumerate(games, 1)
    return figure, {game: figure.add_subplot(rows, 4, place, title=game) for place, game in places}


def _labelled(figure: Figure) -> Figure:
    for axes in figure.axes:
        axes.grid(alpha=0.3)
    lines = {line.get_label(): line for axes in figure.axes for line in axes.lines}
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=len(lines))
    figure.supxlabel("Thousands of frames")
    figure.supylabel("Evaluation score")
    return figure
