# Each target does its own set-up, on Debian 12 with Python and make, as root or with sudo.

BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH):/usr/sbin
# The lab needs root. -E keeps proxy settings, and the rest keeps root's files out of your home and this clone.
ROOT := $(if $(filter 0,$(shell id -u)),,sudo -EH env "PATH=$(PATH)" PYTHONDONTWRITEBYTECODE=1 PYTEST_ADDOPTS=-pno:cacheprovider)
PYTEST := $(ROOT) $(BIN)/pytest --durations=10
# Tests on a cluster mostly wait, so these run beside them.
NO_CLUSTER := tests/full/htcondor tests/full/packaging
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

.PHONY: help demo test test-full bench lint pins lab-packages test-packages
.NOTPARALLEL:

help:
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/make \1\t\2/p' Makefile | expand -t 16

demo: lab-packages .venv/installed ## tune and label a real cluster on this machine; KEEP=1 leaves it up
	@$(ROOT) $(BIN)/python -m tests.lab demo $(if $(filter-out 0,$(KEEP)),--keep)

test: lint test-packages ## lint, types, unit and integration tests, and the molecule scenarios
	$(PYTEST) tests/unit tests/integration

test-full: test ## also every Kubernetes version, three masters, failures, other ansible-cores and sanity
	$(PYTEST) $(NO_CLUSTER) & beside=$$!; \
	$(PYTEST) tests/full $(addprefix --ignore=,$(NO_CLUSTER)); status=$$?; wait $$beside && exit $$status

bench: test-packages .venv/installed ## time everything beside its peers; BENCHMARKS=labels picks one
	@set -e; for name in $(BENCHMARKS); do echo "== $$name"; $(ROOT) $(BIN)/python -m tests.benchmarks.$$name; done

lint: .venv/installed ## ruff, mypy and ansible-lint
	$(call debian,git)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/ansible-lint </dev/null

pins: .venv/installed ## resolve pyproject.toml's dependency groups anew
	for pin in dev:3.11 docs:3.11 oldest-core:3.11 newest-core:3.13; do \
		$(BIN)/uv pip compile --quiet --upgrade --no-header --no-annotate --group $${pin%:*} \
			--python-version $${pin#*:} --output-file tests/pins/$${pin%:*}.txt || exit; \
	done

lab-packages:
	$(call debian,ca-certificates iproute2 openssh-client openssl)

test-packages: lab-packages
	$(call debian,chromium fonts-dejavu-core git)

.venv/installed: tests/pins/dev.txt
	$(call debian,ca-certificates python3-venv)
	python3 -m venv .venv
	@echo Installing the pinned Python packages into .venv
	@$(BIN)/pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@
