"""The package as users get it. The git URL installs the last commit, the wheel the working tree."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.install

CHECKOUT = Path(__file__).parents[1]


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    ended = subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=600
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


def source_files():
    listing = run("git", "ls-files", "-z", "-c", "-o", "--exclude-standard", cwd=CHECKOUT)
    return [name for name in listing.split("\0") if name and (CHECKOUT / name).exists()]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    # From a copy, so that no leftovers of an earlier build get in and none are left.
    folder = tmp_path_factory.mktemp("wheel")
    for name in source_files():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / name, folder / name, follow_symlinks=False)
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir=dist", ".", cwd=folder)
    (built,) = (folder / "dist").glob("*.whl")
    return built


def test_the_wheel_holds_the_whole_package_and_the_presets(wheel):
    files = [name for name in source_files() if (CHECKOUT / name).is_file()]
    expected = {name.removeprefix("app/") for name in files if name.startswith("app/")}
    expected |= {f"frugalzero/{name}" for name in files if name.startswith("config/")}
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_command_trains_and_reports_from_another_folder(source, wheel, tmp_path):
    scratch, work = tmp_path / "venv", tmp_path / "work"
    work.mkdir()
    venv.create(scratch, symlinks=True)
    python, command = scratch / "bin/python", scratch / "bin/frugalzero"
    # This lends the dependencies. The .pth files of a folder that is named in one are not read,
    # so the editable install stays out of sight.
    (packages,) = scratch.glob("lib/python*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    target = wheel if source == "wheel" else f"git+{CHECKOUT.as_uri()}"
    run(python, "-m", "pip", "install", "--no-deps", "--ignore-installed", target, cwd=work)
    imported = run(python, "-c", "import frugalzero; print(frugalzero.__file__)", cwd=work)
    assert Path(imported.strip()).is_relative_to(packages)

    budget = ("data.total_transitions=400", "train.start_transitions=200", "eval.n_episodes=1")
    run(command, "exp_config=cartpole", *budget, "save_path=run", cwd=work)
    summary = json.loads((work / "run/summary.json").read_text())
    assert (summary["status"], summary["transitions"]) == ("finished", 400)
    run(command, "mode=report", "report.runs=run", cwd=work)
    assert "CartPole-v1" in (work / "run/report.html").read_text(encoding="utf-8")
    assert [path.name for path in work.iterdir()] == ["run"]


def test_a_read_only_install_trains_under_ray_without_a_home(wheel, tmp_path, network):
    site, work = tmp_path / "site", tmp_path / "work"
    work.mkdir()
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, wheel, cwd=work)
    # Permissions do not bind root, so the package and the account's folder are mounted read-only.
    seal = 'for each in "$0" ~; do mount --bind -o ro "$each" "$each" || exit; done; exec "$@"'
    sealed = ("unshare", "--map-root-user", "--mount", "sh", "-c", seal, site)
    bare = ("env", "-i", f"PYTHONPATH={site}", f"TMPDIR={work}", sys.executable)
    budget = ("data.total_transitions=400", "train.start_transitions=200", "eval.n_episodes=1")
    run(
        *network.prefix, *sealed, *bare, site / "bin/frugalzero", *budget, "save_path=run", cwd=work
    )
    assert json.loads((work / "run/summary.json").read_text())["status"] == "finished"
    assert list(work.glob("frugalzero-numba-*/*/*.nbi"))
