# Every target installs what it needs. For another Python: make test PYTHON=python3.13 VENV=.venv-3.13
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
TRAINERS = .venv-trainers
BENCHMARL = .venv-benchmarl
LOWEST = .venv-lowest
PIP = -m pip install --quiet --disable-pip-version-check

.PHONY: demo test test-quick test-slow lint docs test-lowest test-trainers test-benchmarl test-browser test-wheel
.PHONY: benchmark benchmark-release benchmark-replays benchmark-trainers
.PHONY: benchmark-coverage benchmark-study benchmark-suite benchmark-training

demo: $(VENV)/.base
	$(BIN)/bots-env watch gatherers --n-red 8 --n-blue 2 --seed 11

test: $(VENV)/.test
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4 -m "not slow"

test-slow: $(VENV)/.test
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4 -m slow

# The physics, the games' rules, a step of each API, and what earlier releases played and stored.
test-quick: $(VENV)/.test
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4 tests/physics tests/released \
		tests/scenarios/test_*_rules.py tests/scenarios/test_settings.py \
		tests/batch/test_batch_env.py tests/batch/test_autoreset.py tests/batch/test_hold.py \
		tests/adapters/test_pettingzoo.py tests/adapters/test_bad_actions.py \
		tests/policies/test_seats.py tests/replays/test_reruns.py

lint: $(VENV)/.lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# A broken link is a warning, and a warning is an error.
docs: $(VENV)/.docs
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --conf-dir docs . build/docs
	cp build/docs/README.html build/docs/index.html
	@echo "Open build/docs/index.html"

# The training libraries' own warnings are not ours to fix.
test-trainers: $(TRAINERS)/.trainers test-benchmarl
	$(TRAINERS)/bin/python -m pytest -q -W ignore tests/trainers --ignore-glob '*benchmarl.py'

test-benchmarl: $(BENCHMARL)/.benchmarl
	$(BENCHMARL)/bin/python -m pytest -q -W ignore tests/trainers/test_benchmarl.py \
		tests/trainers/test_policies_of_benchmarl.py tests/trainers/test_torchrl.py

test-lowest: $(LOWEST)/.lowest
	$(LOWEST)/bin/python -m pytest -q tests/adapters tests/released tests/test_cache.py

# It needs chromium on the PATH, or a browser of that family named in CHROMIUM.
test-browser: $(VENV)/.browser
	$(BIN)/python -m pytest -q tests/browser

test-wheel:
	PYTHON=$(PYTHON) bash .ci/check-wheel

benchmark: $(VENV)/.test benchmark-release
	$(BIN)/python benchmarks/run.py $(FLAGS)

benchmark-release: $(VENV)/.test
	$(BIN)/python benchmarks/release.py $(FLAGS)

benchmark-coverage: $(VENV)/.test
	$(BIN)/python benchmarks/intervals.py $(FLAGS)

benchmark-replays: $(TRAINERS)/.trainers
	$(TRAINERS)/bin/python benchmarks/replays.py $(FLAGS)

benchmark-study: $(TRAINERS)/.trainers
	OMP_NUM_THREADS=1 $(TRAINERS)/bin/python benchmarks/couriers.py $(FLAGS)

benchmark-suite: $(TRAINERS)/.trainers
	$(TRAINERS)/bin/python benchmarks/suite.py $(FLAGS)

benchmark-training: $(TRAINERS)/.trainers
	$(TRAINERS)/bin/python benchmarks/training.py $(FLAGS)

benchmark-trainers: $(TRAINERS)/.trainers $(BENCHMARL)/.benchmarl
	$(TRAINERS)/bin/python benchmarks/run_trainers.py $(FLAGS)

$(VENV)/.base: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python $(PIP) -e .
	touch $@

$(VENV)/.test: $(VENV)/.base
	$(BIN)/python $(PIP) -e '.[test]'
	touch $@

$(VENV)/.lint: $(VENV)/.test
	$(BIN)/python $(PIP) -e '.[lint]'
	touch $@

$(VENV)/.browser: $(VENV)/.test
	$(BIN)/python $(PIP) -e '.[browser]'
	touch $@

$(VENV)/.docs: $(VENV)/.base
	$(BIN)/python $(PIP) -e '.[docs]'
	touch $@

$(LOWEST)/.lowest: pyproject.toml
	$(PYTHON) -m venv $(LOWEST)
	$(LOWEST)/bin/python $(PIP) $$($(PYTHON) .ci/lowest.py) -e '.[test]'
	touch $@

# RLlib pins gymnasium, so the trainers have an environment of their own. Of marl-eval only the
# reader is tested, which needs none of the old pandas and the online logger that it asks for.
$(TRAINERS)/.trainers: pyproject.toml
	$(PYTHON) -m venv $(TRAINERS)
	$(TRAINERS)/bin/python $(PIP) torch==2.13.0 gymnasium==1.2.2 'supersuit~=3.11' \
		moviepy 'skrl[torch]==2.1.1' 'torchrl~=0.15.0' 'ray[rllib]~=2.61.0' colorama \
		-e '.[train,test]'
	$(TRAINERS)/bin/python $(PIP) --no-deps id-marl-eval==0.0.4
	touch $@

# BenchMARL pins an older TorchRL. It also asks for torchvision, only to write videos, and that
# would bring the CUDA build of torch.
$(BENCHMARL)/.benchmarl: pyproject.toml
	$(PYTHON) -m venv $(BENCHMARL)
	$(BENCHMARL)/bin/python $(PIP) torch==2.13.0 'torchrl~=0.11.1' hydra-core tqdm \
		torch_geometric -e '.[test]'
	$(BENCHMARL)/bin/python $(PIP) --no-deps benchmarl==1.5.2
	touch $@
