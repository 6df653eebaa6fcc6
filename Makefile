# Each target makes the virtual environment that it needs, and builds the package into it.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
export PATH := $(abspath $(BIN)):$(PATH)
CYTHON = $(shell find snn_fast/_core -name '*.pyx' -o -name '*.pxd')
SOURCES = setup.py pyproject.toml $(CYTHON)

.PHONY: demo test lint docs bench bench-all wheel sanitize clean

demo: $(VENV)/has-plot
	$(BIN)/snn-fast demo --plot demo.png

test: $(VENV)/has-test
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4

# stubtest would import every CPU variant, so it is given the modules by name.
lint: $(VENV)/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint $(CYTHON)
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml --allowlist .ci/stubtest-allowlist \
		--ignore-unused-allowlist $$($(BIN)/python .ci/runnable_modules.py)

docs: $(VENV)/has-dev
	$(BIN)/python -m sphinx -q -W --keep-going docs build/docs

bench: $(VENV)/has-bench
	$(BIN)/python bench/paper_timing.py

bench-all: bench
	for script in targets quality rules duplicates duplicates_quality functions files matrix \
		beyond_memory on_dask paper_figures; do \
		$(BIN)/python bench/$$script.py || exit 1; done

wheel: $(VENV)/has-dev
	$(BIN)/python -m build
	$(BIN)/auditwheel repair dist/*.whl

# A copy of the sources is built with bounds checks, AddressSanitizer and UBSan. It needs GCC.
SANITIZERS = -fsanitize=address,undefined -fno-sanitize-recover=all
sanitize: $(VENV)/has-test
	rm -rf build/sanitize && mkdir -p build/sanitize
	cp -r snn_fast tests setup.py pyproject.toml README.rst LICENSE build/sanitize
	$(BIN)/pip install -q "setuptools>=77" "Cython>=3.1"
	cd build/sanitize && find . -name '*.so' -delete && \
	SNN_FAST_CHECKED=1 CC=gcc CFLAGS="$(SANITIZERS) -fwrapv" LDFLAGS="$(SANITIZERS)" \
		$(abspath $(BIN))/python setup.py -q build_ext --inplace && \
	LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so)" \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
		$(abspath $(BIN))/python -m pytest -q --capture=sys --ignore tests/test_docs.py $(PYTEST_ARGS)

clean:
	rm -rf $(VENV) build dist wheelhouse *.egg-info demo.png
	find snn_fast -name '*.so' -delete

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-%: $(SOURCES) | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[$*]"
	touch $@ $(if $(filter dev bench,$*),$(VENV)/has-test $(VENV)/has-plot)
