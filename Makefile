PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
PY := $(BIN)/python
export PATH := $(BIN):$(PATH)
export PYSPARK_PYTHON := $(PY)
export SPARK_CONF_DIR := $(CURDIR)/conf
export SPARK_LOCAL_IP ?= 127.0.0.1
# Tests start hundreds of Python processes, and each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE
export PIP_DISABLE_PIP_VERSION_CHECK := 1

.PHONY: run test test-slow test-platforms test-services test-pairings lint docs bench bench-full dist java

run: java .venv/.ready
	@$(BIN)/spark-submit jobs/fit.py conf/adult.yaml

test: java .venv/.ready
	$(PY) -m pytest -q

test-slow: java .venv/.ready
	$(PY) -m pytest -q -m slow

test-platforms: java dist
	$(PY) -m pytest -q -m 'platform and not pairing'

test-services: java
	$(call with_services,service and not pairing)

# The same tests on more platforms than CI has time for. Run it before a release.
test-pairings: java dist
	$(PY) -m pytest -q -m 'platform and pairing'
	$(call with_services,service and pairing)

with_services = tests/services/services.sh start && trap 'tests/services/services.sh stop' EXIT && \
	. .services/env && pytest -q -m '$(1)' tests/services

lint: .venv/.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.ready
	$(PY) tools/manual.py
	$(BIN)/zensical build --strict --clean
	@echo "To read it, run: python3 -m http.server --bind 127.0.0.1 --directory site"

bench: java .venv/.ready
	$(PY) -m benchmarks quick

bench-full: java .venv/.ready
	$(PY) -m benchmarks full

# The zip carries the pure-Python dependencies too. Clusters bring NumPy, pandas and pyarrow.
dist: .venv/.ready
	rm -rf build dist
	$(PY) -m pip wheel -q --no-deps -w dist .
	$(PY) -m pip install -q --no-deps --no-compile --target build/zip dist/*.whl PyYAML 'sqlglot>=30.41,<30.43'
	rm -rf build/zip/bin build/zip/_yaml build/zip/yaml/*.so
	cd build/zip && $(PY) -m zipfile -c ../../dist/prepspark.zip *

java:
	@"$${JAVA_HOME:+$$JAVA_HOME/bin/}java" -version >/dev/null 2>&1 || \
		{ echo "Spark needs Java: install version 25, or set JAVA_HOME." >&2; exit 1; }

.venv/.ready: pyproject.toml
	@echo "Installing into .venv, which takes a few minutes the first time."
	@$(PYTHON) -m venv .venv
	@$(PY) -m pip install -q -e ".[dev]"
	@touch $@
