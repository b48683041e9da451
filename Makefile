# Every target installs the Python packages that it needs in .venv. `kaldi` fills .tools.
PYTHON ?= python$(shell cat .python-version)
CONDA ?= micromamba
# Kaldi's folder goes last, since it brings a Python of its own.
export PATH := $(CURDIR)/.venv/bin:$(PATH):$(CURDIR)/.tools/kaldi/bin

.PHONY: demo test test-slurm lint bench docs install kaldi

demo: install
	recipes/demo.sh exp/demo

test: .venv/.test
	OMP_NUM_THREADS=1 .venv/bin/pytest --quiet --numprocesses=auto --maxprocesses=4 --dist=loadfile

test-slurm: .venv/.test
	tests/slurm/run.sh

lint: .venv/.lint
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	git ls-files -z '*.sh' .ci/run | xargs -0 .venv/bin/shellcheck --external-sources

bench: .venv/.bench kaldi
	.venv/bin/pip install --quiet --no-deps hyperion-ml==0.3.2
	.venv/bin/python -m recipes.benchmark.speed $(OPTIONS)

docs: install
	.venv/bin/python docs/commands.py > .venv/commands.md
	mv .venv/commands.md docs/commands.md

install: .venv/.install

kaldi:
	command -v ivector-compute-plda >/dev/null || \
	  $(CONDA) create --yes --quiet --prefix ./.tools/kaldi --channel conda-forge 'kaldi=*=cpu*'

.venv/bin/pip:
	$(PYTHON) -m venv .venv

.venv/.install: pyproject.toml | .venv/bin/pip
	.venv/bin/pip install --quiet --editable .
	.venv/bin/python -m compileall -q daadapt
	touch $@

.venv/.%: pyproject.toml | .venv/bin/pip
	.venv/bin/pip install --quiet --editable '.[$*]'
	.venv/bin/python -m compileall -q daadapt
	touch $@
