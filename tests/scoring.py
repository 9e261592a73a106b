"""Whole runs through the command line, for `make learn`."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from support import ROOT, arguments, summary

from frugalzero.host import hardware


def shown(name, folder):
    ended = summary(folder)
    facts = {key: ended[key] for key in ("final_score", "transitions", "wall_seconds")}
    print(name, json.dumps(facts))
    return ended


def alone(folder, values):
    values = values | {"ray.single_process": True, "save_path": folder, "eval.videos": 0}
    command = [sys.executable, ROOT / "main.py", *arguments(values | {"wandb.mode": "disabled"})]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return shown(folder.name, folder)["final_score"]


def over_seeds(folder, values, seeds):
    def score(seed):
        return alone(folder / f"seed_{seed}", values | {"env.base_seed": seed})

    with ThreadPoolExecutor(min(2, hardware.cores())) as pool:
        return list(pool.map(score, seeds))
