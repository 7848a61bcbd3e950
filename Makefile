PYTHON ?= python3
VENV ?= .venv
DATA =
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
DEV_INSTALLED := $(VENV)/.installed-dev
CPU_TORCH ?= https://download.pytorch.org/whl/cpu

.PHONY: run test lint bench install install-dev browser

# Builds the demo and serves it. `make run DATA=folder` uses the data sets in a local folder.
run: install
	$(BIN)/uqcore demo $(if $(DATA),--data "$$DATA")

# Torch's idle threads would otherwise spin, and starve the other worker.
test: install-dev browser
	OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest -n 2 --dist loadfile

lint: install-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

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

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

# On Linux, PyPI's torch brings gigabytes of CUDA libraries that only a GPU needs. The CPU index is
# asked first: without it, pip may pair a torch and a torchvision from its other sources that clash.
$(INSTALLED): pyproject.toml | $(BIN)/pip
	if [ "$$(uname)" = Linux ] && ! nvidia-smi >/dev/null 2>&1 \
		&& curl --fail --silent --max-time 10 --output /dev/null $(CPU_TORCH)/torch/; \
	then $(BIN)/pip install --index-url $(CPU_TORCH) torch torchvision; fi
	$(BIN)/pip install -e .
	touch $@

$(DEV_INSTALLED): $(INSTALLED)
	$(BIN)/pip install -e ".[dev]"
	touch $@
