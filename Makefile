PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/python -m pytest --dist=loadgroup --no-loadscope-reorder
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: demo test quick lint bench install demo-packages test-packages
.NOTPARALLEL:

demo: demo-packages install
	@command -v mpicc >/dev/null || test -x $(BIN)/mpicc || $(PIP) -e '.[demo]'
	$(BIN)/popassess demo

# Many tests wait for Slurm or a server, so two cores have work for three processes.
test: test-packages .venv/dev-installed build/mpich/installed
	$(PYTEST) --numprocesses=3

quick: .venv/dev-installed
	$(PYTEST) --numprocesses=2 -m 'not slow and not slurm'

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p popassess -p benchmarks
	$(BIN)/lint-imports --no-cache

bench: .venv/dev-installed
	@PYTHON=$(PYTHON) tools/system-packages bench
	$(BIN)/python -m benchmarks $(TOPICS)

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) -e .
	$(BIN)/python -m compileall -q src flows metrics
	@touch $@

.venv/dev-installed: .venv/installed
	$(PIP) -e '.[dev,postgresql]'
	@touch $@

# A second MPI for the tests, kept apart so that it does not shadow the system's.
build/mpich/installed: constraints.txt | .venv/installed
	$(PYTHON) -m venv --without-pip build/mpich
	$(BIN)/python -m pip --python build/mpich/bin/python install --quiet -c constraints.txt mpich mpi4py
	@touch $@

# The demo goes on without Pango, and then writes HTML only.
demo-packages:
	-@PYTHON=$(PYTHON) tools/system-packages demo

test-packages:
	@PYTHON=$(PYTHON) tools/system-packages test
