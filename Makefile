PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --disable-pip-version-check --constraint requirements.txt

.PHONY: run test lint learn chaos test-install test-envs bench bench-peers reproduce opengl

run: .venv/.base
	$(BIN)/python main.py exp_config=cartpole

test: lint opengl
	$(BIN)/python -m pytest -n 2 --dist loadfile --no-loadscope-reorder

lint: .venv/.full
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

learn: opengl
	$(BIN)/python -m pytest -m learning

chaos: .venv/.full
	$(BIN)/python -m pytest -m chaos

test-install: .venv/.full
	$(BIN)/python -m pytest -m install

test-envs: .venv/.full
	$(INSTALL) minigrid minatar highway-env popgym gym-anytrading stable-baselines3
	$(BIN)/python -m pytest -m outside

bench: .venv/.full
	$(BIN)/python -m benchmarks

bench-peers: .venv/.full
	$(BIN)/python -m benchmarks lightzero

reproduce: .venv/.full
	$(BIN)/python -m reproduce

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv || { rm -f $@; exit 1; }

.venv/.base: pyproject.toml requirements.txt | $(BIN)/python
	$(INSTALL) --editable .
	@touch $@

.venv/.full: pyproject.toml requirements.txt | $(BIN)/python
	$(INSTALL) --editable '.[atari,dmc,mujoco,minari,export,sweep,tensorboard,dev]'
	@touch $@ .venv/.base

# DeepMind Control needs OpenGL for pixels. A library can be there without a driver, so try it out.
CAN_RENDER = (for backend in osmesa egl cgl; do \
	MUJOCO_GL=$$backend $(BIN)/python -c 'import mujoco; mujoco.GLContext(8, 8).make_current()' \
	&& exit 0; done; exit 1) >/dev/null 2>&1
APT = $$([ "$$(id -u)" = 0 ] || echo sudo -n) env DEBIAN_FRONTEND=noninteractive apt-get -qq

opengl: .venv/.full
	@$(CAN_RENDER) \
	|| { command -v apt-get >/dev/null && echo "Installing libosmesa6, to render without a display." \
		&& { $(APT) update; $(APT) install --no-install-recommends libosmesa6 >/dev/null; }; } \
	|| echo "DeepMind Control's pixels need OpenGL. Install OSMesa (Debian: apt-get install libosmesa6)."
