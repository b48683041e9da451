# Every target sets up what it needs in .venv.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

.PHONY: demo test test-slurm lint bench docs install

demo: install
	daadapt simulate --scale 0.1 --dim 100 exp/demo/data
	recipes/adapt/run.sh exp/demo/data exp/demo

test: .venv/.test
	OMP_NUM_THREADS=1 pytest --numprocesses=auto --maxprocesses=4

test-slurm: .venv/.test
	tests/slurm/run.sh

lint: .venv/.lint
	ruff check .
	ruff format --check .
	mypy
	git ls-files -z '*.sh' .ci/run | xargs -0 shellcheck --external-sources

bench: .venv/.bench
	python -m recipes.benchmark.run $(BENCH)

install: .venv/.install

.venv/bin/pip:
	$(PYTHON) -m venv .venv

.venv/.install: pyproject.toml | .venv/bin/pip
	.venv/bin/pip install --quiet --editable .
	touch $@

.venv/.%: pyproject.toml | .venv/bin/pip
	.venv/bin/pip install --quiet --editable '.[$*]'
	touch $@
