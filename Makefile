# Every target sets up what it needs inside the checkout. contributing/building.md has the details.
PREFIX ?= $(HOME)/.local
JOBS ?= $(shell toolchain/jobs)
BENCH ?= ratios
DEVICE ?= cpu
DIST ?= dist
PYTHON ?= python3
PYTHONS ?= 3.11 3.12 3.13
TORCH ?= 2.11
# Settings for CMake, which count when build/ is first made.
CONFIGURE ?=

# `make CUDA=12.9` holds until the next such choice. A variable of that name in the environment is someone else's.
ifeq ($(origin CUDA),command line)
  $(if $(shell toolchain/variant "$(CUDA)"),,$(error CUDA cannot be "$(CUDA)"))
endif

IN_BUILD := toolchain/run build
IN_DEV := toolchain/run dev
COMPILE = $(IN_BUILD) ninja -C build -j $(JOBS)
CXX_FILES = $(shell find src python tests bench examples -name '*.h' -o -name '*.cpp')
SLOWEST_CXX_TESTS = sed -n -E 's/.*<testcase name="([^"]*)".* time="([^"]*)".* classname="([^"]*)".*/\2s \3.\1/p' build/bin/*_tests.xml | sort -rn | head

.PHONY: all demo test-programs bench-programs test sanitize lint format reference options strict bench peer-check release-check gpu-check gpu-bundle install conda-package wheel wheels package-check arm-check docs clean pypi-tools wheel-tools build-tools dev-tools gpu-tools package-tools
.NOTPARALLEL:

all: build/.configured
	@$(COMPILE) lanner

demo: all
	build/bin/lanner demo

test-programs: build/.configured
	@$(COMPILE) lanner lanner_tests

bench-programs: build/.configured
	@$(COMPILE) lanner lanner_python lanner_benches

# The C++ tests run beside pytest's workers, so that no core waits for a disk or a child. Idle OpenMP threads must not spin.
test: export KMP_BLOCKTIME = 0
test: test-programs pypi-tools
	@(set -e; for tests in build/bin/*_tests; do echo "$$tests"; $(IN_BUILD) "$$tests" --gtest_brief=1 --gtest_output="xml:$$tests.xml"; done) >build/tests.log 2>&1 & \
	  $(IN_DEV) python -m pytest --numprocesses $(JOBS) --dist loadfile --no-loadscope-reorder --durations 25; status=$$?; \
	  wait $$! || status=1; cat build/tests.log; $(SLOWEST_CXX_TESTS); exit $$status

# The tests below LibTorch. Without optimisation they build several times faster, and still run in seconds.
# On some processors, the OpenMP that OpenCV loads leaks while it asks how the cores are laid out. It does not ask if told "flat".
sanitize: export KMP_TOPOLOGY_METHOD = flat
sanitize: build/.configured
	@test -f build/sanitize/build.ninja || $(IN_BUILD) cmake -S . -B build/sanitize -G Ninja -C toolchain/conda.cmake --log-level=WARNING \
	  -DLANNER_WHOLE_LAYERS=ON -DCMAKE_BUILD_TYPE=None \
	  -DCMAKE_CXX_FLAGS="-fsanitize=address,undefined -fno-sanitize-recover=all --param=asan-instrumentation-with-call-threshold=0"
	@$(IN_BUILD) ninja -C build/sanitize -j $(JOBS) core_tests
	$(IN_BUILD) build/sanitize/bin/core_tests --gtest_brief=1

lint: strict bench-programs dev-tools
	@$(IN_DEV) clang-format --dry-run --Werror $(CXX_FILES)
	$(IN_DEV) ruff format --check
	$(IN_DEV) ruff check
	$(IN_DEV) mypy
	$(IN_DEV) biome check --error-on-warnings pages
	$(IN_DEV) python toolchain/tidy.py --jobs $(JOBS) $(FILES)

# The manual's pages of options and diagnostics, and Python's keywords, from the program's own tables.
reference options: all
	$(IN_BUILD) python toolchain/generate_reference.py

# The manual as a site, from a copy of the pages that keeps their links. A broken link or anchor is an error.
docs: pypi-tools
	@rm -rf build/site-source && mkdir -p build/site-source
	@cp -r README.md CHANGELOG.md CONTRIBUTING.md LICENSE docs contributing examples build/site-source
	toolchain/run pypi python -m mkdocs build --strict

format: dev-tools
	@$(IN_DEV) clang-format -i $(CXX_FILES)
	$(IN_DEV) ruff format
	$(IN_DEV) biome format --write pages

# Warnings in src/ and bench/ are errors from here on, until `make clean`, so that nothing is compiled twice.
strict: build/.configured
	@grep -q LANNER_WERROR:BOOL=ON build/CMakeCache.txt || $(IN_BUILD) cmake build -DLANNER_WERROR=ON >/dev/null

ifeq ($(DEVICE),cpu)
bench: bench-programs pypi-tools
	@set -e; for script in bench/$(BENCH).py; do echo "$$script"; $(IN_DEV) python "$$script"; done
else
bench: all gpu-tools
	toolchain/run gpu python bench/training_step.py --device $(DEVICE)
endif

gpu-check: all gpu-tools
	toolchain/run gpu python packaging/gpu_check/try_all.py --out build/gpu-check

# The same checks as one small archive, for a machine that has only pip's torch of this version.
gpu-bundle: wheel-tools
	toolchain/run wheel python packaging/gpu_bundle.py "$(TORCH)" "$(DIST)"

# The comparisons with MMDetection, rfdetr and detectron2, which the dev environment does not have.
peer-check: build/.configured dev-tools
	@$(COMPILE) lanner model_probe
	$(IN_DEV) "$$(toolchain/peers)" -m pytest tests/parity/test_mmdetection.py tests/parity/test_rfdetr.py
	@toolchain/setup detectron2
	toolchain/run detectron2 python -m pytest tests/parity/test_detectron2.py

# What each released commit stored, and what its manual shows, still works. It builds those commits, once, in .toolchain/released.
release-check: export KMP_BLOCKTIME = 0
release-check: build/.configured pypi-tools
	@$(COMPILE) lanner lanner_library lanner_python model_probe work_clock
	$(IN_DEV) python -m pytest tests/release --numprocesses $(JOBS) --dist worksteal --durations 10

install: build/.configured
	@$(COMPILE) lanner lanner_library
	@$(IN_BUILD) python packaging/install.py "$(PREFIX)"

conda-package: package-tools
	LANNER_VARIANT=$$(toolchain/variant) toolchain/run package rattler-build build --recipe packaging/recipe.yaml --output-dir "$(DIST)/conda" --channel conda-forge

# For the torch that PYTHON imports.
wheel: wheel-tools
	toolchain/run wheel python packaging/wheels.py "$(DIST)" --like "$$(command -v $(PYTHON))"

# For PyPI's torch of the version TORCH, and each of PYTHONS.
wheels: wheel-tools
	toolchain/run wheel python packaging/wheels.py "$(DIST)" --torch "$(TORCH)" --pythons $(PYTHONS)

arm-check:
	@toolchain/arm/check $(JOBS)

package-check: package-tools gpu-bundle
	toolchain/run package python packaging/check.py $(PACKAGES)

clean:
	rm -rf build

pypi-tools:
	@toolchain/pypi

build-tools dev-tools gpu-tools package-tools wheel-tools:
	@toolchain/setup $(@:-tools=)

.toolchain/build/.ready: build-tools ;

build/.configured: .toolchain/build/.ready toolchain/conda.cmake
	@rm -rf build
	@$(IN_BUILD) cmake -S . -B build -G Ninja -C toolchain/conda.cmake --log-level=WARNING $(CONFIGURE)
	@touch $@
