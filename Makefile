PYTHON ?= python$(shell cat .python-version)
VENV := .venv
PINS := requirements.txt
BIN := $(VENV)/bin
CLUSTER_PACKAGES := slurmctld slurmd slurm-client munge iproute2
INSTALL := $(BIN)/python -m pip install --disable-pip-version-check --constraint $(PINS)

.PHONY: run test lint learn probe probe-peers chaos test-install test-envs test-floors \
	test-clusters test-builds bench bench-peers reproduce opengl

run: $(VENV)/.base
	$(BIN)/python main.py exp_config=cartpole

test: lint opengl
	$(BIN)/python -m pytest -n 2 --dist loadfile --no-loadscope-reorder

lint: $(VENV)/.full
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

learn: opengl
	$(BIN)/python -m pytest -m learning

probe: $(VENV)/.full
	$(INSTALL) 'bsuite==0.3.6'
	$(BIN)/python -m probes

probe-peers: $(VENV)/.full
	$(INSTALL) 'bsuite==0.3.6' sb3-contrib
	$(BIN)/python -m probes.peers

chaos: $(VENV)/.full
	$(BIN)/python -m pytest -m chaos

test-builds: $(VENV)/.full
	$(BIN)/python -m pytest -m builds -n 2

test-install: $(VENV)/.full
	$(BIN)/python -m pytest -m install

test-envs: $(VENV)/.full
	$(INSTALL) minigrid minatar highway-env popgym gym-anytrading stable-baselines3
	$(BIN)/python -m pytest -m outside

# Needs root: the nodes are namespaces of this machine, with no route out.
test-clusters: $(VENV)/.full
	$(INSTALL) 'ray[default]'
	dpkg --status $(CLUSTER_PACKAGES) >/dev/null 2>&1 \
	|| { $(APT) update; $(APT) install --no-install-recommends $(CLUSTER_PACKAGES); }
	$(BIN)/python -m pytest -m clusters

# The tests again, with the oldest release of each dependency that pyproject.toml admits.
test-floors: .venv-floors/pins.txt
	$(MAKE) VENV=.venv-floors PINS=$< opengl
	.venv-floors/bin/python -m pytest -n 2 --dist loadfile --no-loadscope-reorder

.venv-floors/pins.txt: pyproject.toml
	mkdir -p $(@D)
	sed '/^dev = /,$$d' $< | grep -oE '[[:alnum:]_-]+(\[[a-z0-9-]+\])?>=[0-9.]+,' \
		| sed -E 's/(\[.*\])?>=(.*),/==\2/' > $@

bench: $(VENV)/.full
	$(BIN)/python -m benchmarks

bench-peers: $(VENV)/.full
	$(BIN)/python -m benchmarks lightzero

# Box2D has no wheel for our Python, and is built with SWIG.
reproduce: $(VENV)/.full
	command -v swig >/dev/null || { $(APT) update; $(APT) install --no-install-recommends swig; }
	$(INSTALL) 'gymnasium[box2d]' minatar
	$(BIN)/python -m reproduce

$(BIN)/python:
	$(PYTHON) -m venv $(VENV) || { rm -f $@; exit 1; }

$(VENV)/.base: pyproject.toml $(PINS) | $(BIN)/python
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.full: pyproject.toml $(PINS) | $(BIN)/python
	$(INSTALL) --editable '.[atari,dmc,mujoco,games,minari,export,sweep,tensorboard,dev]'
	$(INSTALL) --no-deps dm_control
	@touch $@ $(VENV)/.base

# DeepMind Control needs OpenGL for pixels. A library can be there without a driver, so try it out.
CAN_RENDER = (for backend in osmesa egl cgl; do \
	MUJOCO_GL=$$backend $(BIN)/python -c 'import mujoco; mujoco.GLContext(8, 8).make_current()' \
	&& exit 0; done; exit 1) >/dev/null 2>&1
APT = $$([ "$$(id -u)" = 0 ] || echo sudo -n) env DEBIAN_FRONTEND=noninteractive apt-get -qq

opengl: $(VENV)/.full
	@$(CAN_RENDER) \
	|| { command -v apt-get >/dev/null && echo "Installing libosmesa6, to render without a display." \
		&& { $(APT) update; $(APT) install --no-install-recommends libosmesa6 >/dev/null; }; } \
	|| echo "DeepMind Control's pixels need OpenGL. Install OSMesa (Debian: apt-get install libosmesa6)."
