PYTHON ?= python3
VENV ?= .venv
DATA =
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
DEV_INSTALLED := $(VENV)/.installed-dev
LOCK := requirements.lock
PIP_INSTALL := $(BIN)/python -m pip install --constraint $(LOCK)
# Torch's idle threads would otherwise spin, and starve the other worker.
PYTEST := OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest -n 2 --dist loadfile
QUICK_TESTS := $(addprefix tests/,stats tasks data fitting store study present dashboard)
CPU_TORCH ?= https://download.pytorch.org/whl/cpu

.PHONY: run check test lint format bench install install-dev browser venv lock

# Builds the demo and serves it. `make run DATA=folder` uses the data sets in a local folder.
run: install
	$(BIN)/uqcore demo $(if $(DATA),--data "$$DATA")

check: lint
	$(PYTEST) -m "not slow" $(QUICK_TESTS)

test: install-dev browser
	$(PYTEST)

lint: install-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/deno lint
	$(BIN)/deno fmt --check
	$(BIN)/deno check --quiet uqcore/dashboard/static

format: install-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/deno fmt

# `make bench ONLY="heads decoding"` runs some.
bench: install-dev browser
	$(BIN)/python -m benchmarks $(ONLY)

install: $(INSTALLED)

install-dev: $(DEV_INSTALLED)

# The tests drive the `chromium` on PATH where there is one, and otherwise Playwright's own.
browser: install-dev
	command -v chromium \
		|| { [ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -qq -y chromium && command -v chromium; } \
		|| $(BIN)/playwright install chromium

# --clear empties a folder, so it is given only for one that is a virtual environment.
venv:
	@$(PYTHON) scripts/check_python.py
	$(PYTHON) -m venv $(if $(wildcard $(VENV)/pyvenv.cfg),--clear) $(VENV)

# An environment that is half made, was moved, or has the wrong Python or none is made again.
VENV_WORKS := $(shell { $(BIN)/python scripts/check_python.py && $(BIN)/pip --version; } \
	>/dev/null 2>&1 && echo yes)

# On Linux, PyPI's torch brings gigabytes of CUDA libraries that only a GPU needs. The CPU index
# gives torch alone: its copies of other packages are not the locked ones, and older pips reject them.
$(INSTALLED): pyproject.toml $(LOCK) $(if $(VENV_WORKS),,venv)
	$(PIP_INSTALL) pip
	if [ "$$(uname)" = Linux ] && ! nvidia-smi >/dev/null 2>&1; then \
		$(PIP_INSTALL) --no-deps --retries 1 --index-url $(CPU_TORCH) torch torchvision \
		|| echo "The CPU build of torch could not be had. Taking the larger default build."; fi
	$(PIP_INSTALL) -e .
	touch $@

$(DEV_INSTALLED): $(INSTALLED)
	$(PIP_INSTALL) -e ".[dev]"
	touch $@

# Pins what the environment holds. CUDA's libraries are left to torch, whose builds differ in them.
lock:
	$(BIN)/pip freeze --all --exclude-editable > $(VENV)/frozen.txt
	{ echo '# The tested versions, used as constraints. `make lock` writes this: see docs/install.md.'; \
		grep -Ev '^(nvidia-|cuda-|triton=)' $(VENV)/frozen.txt | sed 's/+.*//'; } > $(LOCK)
