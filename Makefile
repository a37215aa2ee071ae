# Each target does its own set-up, on Debian 12 with Python 3.15 and make, as root or with sudo.

PYTHON ?= python3
NEEDED := $(file <.python-version)
# $(call new_enough,PYTHON) is that interpreter's real path, or nothing.
new_enough = $(shell $(1) -c 'import os, sys; sys.version_info >= tuple(map(int, "$(NEEDED)".split("."))) \
	and print(os.path.realpath(sys.executable))' 2>/dev/null)
# Found before .venv is on the PATH.
INTERPRETER := $(call new_enough,$(PYTHON))
ifeq ($(INTERPRETER),)
$(error This needs Python $(NEEDED) or later, and $(PYTHON) is $(or $(shell $(PYTHON) --version 2>/dev/null),missing). \
	Install it, then put it first on the PATH or run make PYTHON=/path/to/python$(NEEDED))
endif

BIN := .venv/bin
VENV_WORKS := $(and $(call new_enough,$(BIN)/python),$(wildcard $(BIN)/pip))
export PATH := $(CURDIR)/$(BIN):$(PATH):/usr/sbin
# ansible-core imports DSA, so cryptography warns at the start of every command.
export PYTHONWARNINGS := ignore:DSA is deprecated
# The lab needs root. -E keeps proxy settings, and the rest keeps root's files out of your home and this clone.
ROOT := $(if $(filter 0,$(shell id -u)),,sudo -EH env "PATH=$(PATH)" PYTHONDONTWRITEBYTECODE=1 PYTEST_ADDOPTS=-pno:cacheprovider)
# Many tests wait for a server, so three processes keep two cores busy. tests/lab/fixtures.py groups them.
PYTEST := $(ROOT) $(BIN)/pytest --durations=10 --numprocesses=3 --dist=loadgroup --no-loadscope-reorder
BENCHMARKS ?= $(basename $(notdir $(shell grep -l __main__ tests/benchmarks/*.py)))

# $(call debian,PACKAGES) installs those that are missing.
define debian
@missing=$$(for name in $(1); do dpkg-query -Wf '$${Status}' $$name 2>/dev/null | grep -q 'ok installed' || echo $$name; done); \
if [ -n "$$missing" ]; then \
	echo Installing $$missing; \
	$(ROOT) apt-get -qq update; \
	$(ROOT) env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends $$missing; \
fi
endef

.PHONY: help demo test test-full bench lint pins lab-packages test-packages $(if $(VENV_WORKS),,.venv/installed)
.NOTPARALLEL:

help:
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/make \1\t\2/p' Makefile | expand -t 16

demo: lab-packages .venv/installed ## tune and label a real cluster on this machine; KEEP=1 leaves it up
	@$(ROOT) $(BIN)/python -m tests.lab demo $(if $(filter-out 0,$(KEEP)),--keep)

test: lint test-packages ## lint, types, unit and integration tests, and the molecule scenarios
	$(PYTEST) tests/unit tests/integration

# Its clusters run alone: they count failed requests and health checks, which a starved machine fails by itself.
test-full: test ## also every Kubernetes version, three masters, failures and sanity
	$(PYTEST) --timeout=3600 tests/full -m "not cluster"
	$(PYTEST) --timeout=3600 tests/full -m cluster

bench: test-packages .venv/installed ## time everything beside its peers; BENCHMARKS=labels picks one
	@set -e; for name in $(BENCHMARKS); do echo "== $$name"; $(ROOT) $(BIN)/python -m tests.benchmarks.$$name; done

lint: .venv/installed ## ruff, mypy, the layers of imports and ansible-lint
	$(call debian,git)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
	@# ansible-lint resets Python's warning filters, so the same warning is dropped from its output.
	@echo $(BIN)/ansible-lint
	@bash -o pipefail -c '$(BIN)/ansible-lint </dev/null 2>&1 | sed "/DSA is deprecated/d"'

pins: .venv/installed ## resolve pyproject.toml's dependency groups anew
	for group in dev docs; do \
		$(BIN)/uv pip compile --quiet --upgrade --no-header --no-annotate --group $$group \
			--python-version $(NEEDED) --output-file tests/pins/$$group.txt || exit; \
	done

lab-packages:
	$(call debian,ca-certificates iproute2 openssh-client openssl)

test-packages: lab-packages
	$(call debian,chromium fonts-dejavu-core git poppler-utils)

.venv/installed: tests/pins/dev.txt
	$(call debian,ca-certificates)
	$(if $(VENV_WORKS),,"$(INTERPRETER)" -m venv --clear .venv)
	@echo Installing the pinned Python packages into .venv
	@$(BIN)/pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@
