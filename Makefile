PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test-kernels test fuzz lint docs benchmark

demo: .venv/.package
	$(BIN)/cliquecut demo -o demo.png

# Compiling first keeps the two test workers from each compiling the same kernels.
test-kernels: .venv/.test
	NUMBA_BOUNDSCHECK=1 $(BIN)/cliquecut compile

test: .venv/.test test-kernels
	$(BIN)/pytest -q -n 2 --dist worksteal

fuzz: .venv/.test
	PYTHONPATH=tests $(BIN)/python -m differential $(FUZZ)

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python .ci/check_kernels.py
	$(BIN)/mypy
	$(BIN)/lint-imports
	! grep -rn 'engine\._' --include='*.py' --exclude-dir=engine src | grep -v import  # its state is private

docs: .venv/.docs
	$(BIN)/mkdocs build --quiet

benchmark: .venv/.peers
	$(BIN)/python -m benchmarks $(SUITES)

.venv/.package: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	$(BIN)/python -m pip install --quiet --editable ".[all]"
	touch $@

.venv/.test .venv/.lint .venv/.docs .venv/.peers: .venv/.%: .venv/.package
	$(BIN)/python -m pip install --quiet --group $*
	touch $@
