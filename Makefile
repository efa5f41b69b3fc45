VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
BIN := .venv/bin
HAS_VERSION := -c 'import sys; sys.exit("%d.%d" % sys.version_info[:2] != "$(VERSION)")' 2>/dev/null

.PHONY: demo test lint bench bench-quick

demo: .venv/installed
	$(BIN)/shapemodel demo -o demo

test: lint
	PYTHONUTF8=1 $(BIN)/pytest -n auto

lint: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# Idle BLAS threads spin, which would count as processor time.
bench-quick: BENCH_OPTIONS := --quick
bench bench-quick: .venv/installed-bench
	for script in $(filter-out benchmarks/measure.py,$(wildcard benchmarks/*.py)); do \
		echo && echo "## $$script" && OPENBLAS_NUM_THREADS=1 $(BIN)/python $$script $(BENCH_OPTIONS) || exit; \
	done

# A virtual environment of another Python version is rebuilt.
ifneq ($(shell $(BIN)/python $(HAS_VERSION) && echo valid),valid)
.PHONY: .venv/pyvenv.cfg
endif

.venv/pyvenv.cfg:
	@if $(PYTHON) $(HAS_VERSION); then $(PYTHON) -m venv --clear .venv; \
	elif command -v uv >/dev/null; then uv venv --clear --seed --python $(VERSION) .venv; \
	else echo "Python $(VERSION) was not found: install it, or install uv (pipx install uv), which downloads it." >&2; exit 1; fi

.venv/installed: pyproject.toml .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-%: pyproject.toml .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
