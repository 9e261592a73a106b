import json

import pytest
import yaml


@pytest.fixture
def write_run(tmp_path):
    """Writes a run whose evaluations rise evenly to its final score."""

    def write(name, final=100.0, *, status="finished", env=(), **top):
        folder = tmp_path / name
        folder.mkdir(parents=True)
        config = {
            "env": {"env": "Gym", "game": "CartPole-v1", "base_seed": 0, **dict(env)},
            "tag": "run",
            **top,
        }
        (folder / "config.yaml").write_text(yaml.safe_dump(config))
        rows = [
            {"frames": 25_000 * n, "wall_seconds": 10.0 * n, "eval/score": final * n / 4}
            for n in (1, 3, 2, 4)
        ]
        rows.append({"frames": 500, "wall_seconds": 1.0, "train/return": 9.0, "train/length": 9})
        (folder / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        if status:
            summary = {"status": status, "frames": 100_000, "wall_seconds": 41.0}
            summary |= {"final_score": final, "best_score": final + 1}
            (folder / "summary.json").write_text(json.dumps(summary))
        return folder

    return write
