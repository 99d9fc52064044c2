BUILD ?= build
# A launch spends more time paging its code in than running it.
OPTIMIZE ?= -Os
JOBS ?= $(shell nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)
CMAKE_FLAGS ?=
# A pytest expression that picks the end-to-end tests.
SELECT ?=
# Those of tests/hosts/run; by default, all but arm64.
HOSTS ?=
PREFIX ?= /usr/local
CCACHE := $(if $(shell command -v ccache),-DCMAKE_CXX_COMPILER_LAUNCHER=ccache)

.PHONY: all deps demo test test-programs test-tools test-agents test-hosts test-targets test-kubernetes test-sanitized fuzz bench compare lint format clean

all: $(BUILD)/build.ninja
	@cmake --build $(BUILD) -j $(JOBS) --target cordon_program cordon_launch_program

$(BUILD)/build.ninja: | deps
	@cmake -S . -B $(BUILD) -G Ninja -DCMAKE_CXX_FLAGS='$(OPTIMIZE)' $(CCACHE) $(CMAKE_FLAGS)

deps:
	@scripts/install-packages build

demo: all
	@scripts/demo $(BUILD)/bin/cordon

test-programs: $(BUILD)/build.ninja
	@cmake --build $(BUILD) -j $(JOBS)

test: test-programs
	@scripts/install-packages test
	@scripts/install-clients
	@scripts/run-tests $(BUILD) -k '$(SELECT)'

.PHONY: reference

# The pages of docs/reference/ that come from the program's tables.
reference: all
	@cmake --build $(BUILD) -j $(JOBS) --target list-settings
	@/usr/bin/python3 -B packaging/reference_pages.py $(BUILD)/bin docs/reference

.PHONY: library install package package-arm64 npm wheel

library: all
	@cmake --build $(BUILD) -j $(JOBS) --target cordon_shared

install: library
	@scripts/install-packages install
	@cmake --install $(BUILD) --prefix '$(abspath $(PREFIX))' --strip
	@CORDON_PREFIX='$(abspath $(PREFIX))' packaging/apparmor-hook configure

package: library
	@scripts/install-packages package
	@packaging/make-packages $(BUILD)

npm: all
	@npm/pack $(BUILD)

wheel: library
	@scripts/install-packages python
	@rm -rf $(BUILD)/wheel
	@CORDON_BUILD='$(abspath $(BUILD))' /usr/bin/python3 -m pip wheel --quiet --no-build-isolation --no-index \
	  --wheel-dir $(BUILD)/wheel .
	@ls $(BUILD)/wheel/*.whl

.PHONY: arm64 test-arm64

arm64:
	@scripts/install-packages arm64
	@test -d build-arm64/sysroot || packaging/arm64-libraries build-arm64/sysroot
	@$(MAKE) --no-print-directory BUILD=build-arm64 CMAKE_FLAGS='--toolchain cmake/arm64.cmake $(CMAKE_FLAGS)'

package-arm64: arm64
	@$(MAKE) --no-print-directory package BUILD=build-arm64

test-arm64: arm64
	@scripts/install-packages test hosts
	@cmake --build build-arm64 -j $(JOBS) --target helpers
	@SELECT='$(SELECT)' tests/hosts/run build-arm64 arm64

.PHONY: macos windows

# Cross builds, in build-macos/ and build-windows/.
macos windows:
	@scripts/install-packages build cross $@
	@scripts/cross-libraries build-tools/libraries
	@$(MAKE) --no-print-directory library BUILD=build-$@ CMAKE_FLAGS='--toolchain cmake/$@.cmake \
	  -DCORDON_CROSS_LIBRARIES=$(CURDIR)/build-tools/libraries -DCORDON_TESTS=OFF $(CMAKE_FLAGS)'

test-tools: all
	@scripts/install-toolchains
	@tests/tools/run $(BUILD) -n $(JOBS) tests/tools

test-agents: all
	@scripts/install-agents
	@tests/tools/run $(BUILD) -n $(JOBS) tests/agents

test-hosts: test-programs
	@scripts/install-packages test hosts
	@tests/hosts/run $(BUILD) $(HOSTS)

test-targets: test-programs
	@scripts/install-packages test targets
	@tests/targets/run $(BUILD) -- -k '$(SELECT)'

test-kubernetes: all
	@scripts/install-packages test hosts kubernetes
	@CORDON_BIN='$(abspath $(BUILD))/bin' tests/kubernetes/cluster $(BUILD) \
	  /usr/bin/python3 -m pytest -q -p no:cacheprovider tests/kubernetes

.PHONY: sanitized thread-sanitized

# clang builds this in about half the time that g++ takes.
SANITIZED = BUILD=build-sanitized OPTIMIZE=-O0 CMAKE_FLAGS='$(CMAKE_FLAGS) -DCORDON_SANITIZE=address,undefined \
  -DCMAKE_C_COMPILER=clang-19 -DCMAKE_CXX_COMPILER=clang++-19'

sanitized:
	@scripts/install-packages sanitized
	@$(MAKE) --no-print-directory test-programs $(SANITIZED)

# A launch takes ten times as long there, so this leaves out the tests that go through the same code again and again.
OTHER_HOSTS = (bwrap and not test_running) or root-namespace or ordinary-landlock
REPETITIVE = test_many_paths or test_git_layouts or test_session_stores or test_undo_property or test_verify \
  or at_once or no_failure_of_its_own or swap_links or (test_front_ends and not acp) or test_conformance \
  or test_include_check or test_mcp_clients or test_passed_descriptors or test_unwritable_output \
  or (test_target_connection and not (side_by_side or nonsense)) or test_undo_actors or test_undo_late_calls \
  or test_undo_keeping or killed_at_any_moment or extends_the_hosts_deadline or test_advice_property or cache_in_turn

# To see where a report's memory was allocated and freed, run it again with ASAN_OPTIONS=malloc_context_size=30.
test-sanitized: sanitized
	@ASAN_OPTIONS=detect_leaks=0:malloc_context_size=0:$$ASAN_OPTIONS \
	  $(MAKE) --no-print-directory test $(SANITIZED) SELECT='not (($(OTHER_HOSTS)) or $(REPETITIVE))'

thread-sanitized:
	@$(MAKE) --no-print-directory BUILD=build-tsan OPTIMIZE=-O0 \
	  CMAKE_FLAGS='$(CMAKE_FLAGS) -DCORDON_SANITIZE=thread'
	@cmake --build build-tsan -j $(JOBS) --target helper-c_api

fuzz: all
	@scripts/install-packages fuzz
	@scripts/fuzz

bench: test-programs
	@scripts/install-packages test targets
	@npm install --silent --no-save --ignore-scripts --prefix $(BUILD)/rivals @landstrip/landstrip-linux-x64@0.19.2 || \
	  echo "landstrip could not be installed, and is left out"
	@test -e build-tools/toolchains/bin/uv || scripts/install-toolchains || true
	@for each in bench/bench_*.py; do /usr/bin/python3 $$each $(abspath $(BUILD))/bin && echo || exit; done
	@node --expose-gc bench/bench_npm.mjs "$$(npm/pack $(BUILD))"

compare: test-programs
	@scripts/install-packages test compare
	@/usr/bin/python3 bench/compare_peers.py $(abspath $(BUILD))/bin

lint: $(BUILD)/build.ninja
	@scripts/install-packages lint
	@scripts/lint $(BUILD)
	@scripts/install-clients
	@npm --prefix tests/clients run --silent lint

format:
	@git ls-files -co --exclude-standard '*.cpp' '*.hpp' '*.c' '*.h' | xargs clang-format-19 -i

clean:
	rm -rf build build-*
