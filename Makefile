# A front for CMake and its presets. Each target first installs what it lacks; docs/building.md lists them.
PREFIX ?= /usr/local
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
CONFIGURE = cmake --log-level=WARNING --preset
BUILD = cmake --build --parallel $(JOBS) --preset
VENV = build/venv/bin
VERSION = $(shell sed -n 's/.*define TN_VERSION "\(.*\)"/\1/p' include/tenon/core.h)
WEB_TOOLS = CONDA_PREFIX="$(CURDIR)/build/web-tools" PATH="$(CURDIR)/build/web-tools/bin:$$PATH"
# CI may skip nothing, so it also installs the large peers and data.
PYTHON_REQUIREMENTS = tests/python/requirements$(if $(CI),-peers).txt
TEST_PACKAGES = tests packaging $(if $(CI),data mpi)
# CI also holds the model runtimes to ONNX Runtime's real header and to a double of Core ML.
ONNX_HEADER = $(if $(CI),build/onnxruntime-cpp)
RUNTIME_CHECKS = -DTENON_ONNXRUNTIME_PREFIX="$(abspath $(ONNX_HEADER))" -DTENON_CHECK_COREML=$(if $(CI),ON,OFF)

.NOTPARALLEL:
.PHONY: web web-toolchain web-site web-package bench-web test-web test-web-quick lint-web
.PHONY: package wheel test-release reference test-musl cross-macos
.PHONY: all demo install python-package bench bench-gpu test-gpu accuracy test test-c test-python test-sanitize test-threads test-huge test-minimal test-aarch64 abi lint clean
.PHONY: test-windows test-windows-quick
.PHONY: test-aarch64-all test-llama-cpp test-onnx test-mpi-network coverage fuzz

all:
	@scripts/require compiler libraries
	$(CONFIGURE) release
	$(BUILD) release

demo:
	@scripts/require compiler
	$(CONFIGURE) demo
	$(BUILD) demo
	build/demo/examples/label_propagation

install: all
	cmake --install build/release --prefix "$(PREFIX)"
	@if [ -z "$(DESTDIR)" ] && [ -w /etc/ld.so.cache ]; then /sbin/ldconfig; fi

package: all
	@scripts/require packaging
	cpack --config build/release/CPackConfig.cmake -B build/packages
	mkdir -p dist && mv build/packages/tenon* dist

wheel:
	@scripts/require compiler libraries python
	@scripts/require-python scripts/wheel-requirements.txt
	PATH="$(abspath $(VENV)):$$PATH" CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) scripts/wheel

test-release: wheel package
	@scripts/require-python tests/project/requirements.txt
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) tests/project/release.sh \
		"$(CURDIR)"/dist/*-$(VERSION)-*.whl "$(CURDIR)"/dist/tenon_$(VERSION)_*.deb "$(abspath $(VENV))/hf"

reference:
	@scripts/require reference
	rm -rf build/reference
	doxygen docs/doxygen/Doxyfile
	@echo "Open build/reference/index.html"

bench: python-package
	@scripts/require data
	@scripts/require-python bench/requirements.txt
	$(CONFIGURE) release
	$(BUILD) release --target limits timed semantic_search tenon_command
	$(VENV)/python bench/run.py $(SUITES) --filter "$(FILTER)"

bench-gpu:
	$(MAKE) bench SUITES=gpu

bench-web: web-toolchain
	$(CONFIGURE) web-test
	$(BUILD) web-test --target timed
	$(MAKE) bench SUITES=web

test-gpu: python-package
	@scripts/require tests
	@scripts/require-python tests/python/requirements-peers.txt
	$(CONFIGURE) test
	$(BUILD) test --target gpu_tests
	$(VENV)/pytest tests/cuda

accuracy:
	@scripts/require compiler libraries tests
	$(CONFIGURE) test
	$(BUILD) test --target $@

# pip compiles the library again. It gets the first build's objects from ccache only if the commands are the same: the
# compiler's name, the flags, and the paths from the build folder.
test: export CMAKE_C_COMPILER_LAUNCHER = env;CCACHE_DIR=$(CURDIR)/build/ccache;CCACHE_BASEDIR=$(CURDIR);CCACHE_DEPEND=1;ccache
test: export CC := $(CC)
test: export SKBUILD_BUILD_DIR = build/pip
test: export SKBUILD_CMAKE_DEFINE = TENON_WARNINGS_AS_ERRORS=$(if $(CI),ON,OFF)
test:
	@scripts/require cache
	$(MAKE) test-c test-python

define run_preset
	$(CONFIGURE) $(1) $(2)
	$(BUILD) $(1)
	ctest --parallel $(JOBS) --preset $(1)
endef

build/onnxruntime-cpp:
	micromamba create --yes --quiet --no-deps --prefix "$(CURDIR)/$@" --channel conda-forge 'onnxruntime-cpp=1.24.*=*cpu'

test-c: $(ONNX_HEADER)
	@scripts/require compiler libraries python $(TEST_PACKAGES) $(if $(CI),clang objc)
	@scripts/require-python tests/model/requirements.txt
	$(call run_preset,test,$(RUNTIME_CHECKS) -DTENON_CHECK_NVRTC=$(if $(CI),ON,OFF))

test-sanitize:
	@scripts/require compiler libraries python $(TEST_PACKAGES)
	@scripts/require-python tests/model/requirements.txt
	$(call run_preset,sanitize)

test-threads:
	@scripts/require compiler tests clang instruments
	$(call run_preset,threads)

test-huge:
	@scripts/require compiler libraries tests
	$(CONFIGURE) test
	$(BUILD) test --target huge_tests

test-mpi-network:
	@scripts/require compiler libraries tests mpi namespaces
	$(CONFIGURE) test
	$(BUILD) test --target mpi_tests
	tests/mpi/network.sh build/release

test-minimal:
	@scripts/require compiler $(TEST_PACKAGES) clang
	$(call run_preset,minimal)

test-musl:
	@scripts/require compiler musl
	@scripts/cross-libraries build/musl-libraries -DCMAKE_C_COMPILER=musl-gcc
	$(call run_preset,musl)

cross-macos:
	@scripts/require compiler python instruments
	@scripts/require-python scripts/macos-requirements.txt
	$(CONFIGURE) macos
	$(BUILD) macos

test-aarch64:
	@scripts/require compiler aarch64
	$(call run_preset,aarch64)

test-aarch64-all: test-aarch64
	ctest --parallel $(JOBS) --preset aarch64-slow

web-toolchain:
	@scripts/require compiler
	@scripts/install-emscripten build/emscripten
	@scripts/cross-libraries build/web-libraries --toolchain "$(CURDIR)/cmake/emscripten.cmake"

test-windows test-windows-quick: test-%:
	@scripts/require compiler clang windows
	@scripts/cross-libraries build/windows-libraries --toolchain "$(CURDIR)/cmake/mingw.cmake"
	$(CONFIGURE) $*
	$(BUILD) $*
	scripts/wine --during ctest --parallel $(JOBS) --preset $*

# Debian's ESLint and TypeScript are too old for today's JavaScript.
build/web-tools:
	micromamba create --yes --quiet --prefix "$(CURDIR)/$@" --channel conda-forge nodejs=24 typescript=5.9 eslint=10.1 prettier=3.8

web-site: web-toolchain build/web-tools
	$(CONFIGURE) web
	$(BUILD) web --target tenon_web_single tenon_web_threaded
	$(WEB_TOOLS) web/assemble

web: web-site
	$(WEB_TOOLS) node web/serve.js build/web-site $(PORT)

web-package: web-site
	mkdir -p dist && $(WEB_TOOLS) npm pack --offline --silent --pack-destination dist ./build/web-site/tenon

test-web: web-site
	@scripts/require browser
	$(call run_preset,web-test)
	$(WEB_TOOLS) node --test tests/web/*.test.js

test-web-quick: web-toolchain build/web-tools
	$(CONFIGURE) web-test
	$(BUILD) web-quick
	ctest --parallel $(JOBS) --preset web-quick
	$(WEB_TOOLS) web/assemble
	$(WEB_TOOLS) node --test tests/web/tensors.test.js tests/web/operations.test.js

coverage:
	@scripts/require compiler libraries python $(TEST_PACKAGES) clang instruments
	@scripts/require-python tests/model/requirements.txt
	rm -rf build/coverage/profiles
	$(call run_preset,coverage)
	scripts/coverage

fuzz:
	@scripts/require compiler libraries tests clang instruments
	$(CONFIGURE) fuzz
	$(BUILD) fuzz
	scripts/fuzz $(or $(DURATION),300) "$(FILTER)"

python-package:
	@scripts/require compiler libraries python
	@scripts/require-python $(PYTHON_REQUIREMENTS)
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) $(VENV)/pip install --quiet --disable-pip-version-check .

test-python: all python-package
	@scripts/require $(if $(CI),data)
	$(VENV)/pytest
	tests/project/run_docs.sh python "$(CURDIR)/$(VENV)/python"

test-llama-cpp: all python-package
	@scripts/require data
	@scripts/require-python tests/python/requirements-llama-cpp.txt
	$(VENV)/pytest -rP --show-capture=stdout tests/python/against_llama_cpp.py

test-onnx: python-package
	@scripts/require-python tests/onnx/requirements.txt
	$(VENV)/pytest -rP --show-capture=stdout tests/python/test_onnx_*.py tests/onnx

abi:
	@scripts/require compiler libraries mpi abi
	$(CONFIGURE) release
	$(BUILD) release --target tenon tenon_mpi
	scripts/abi check build/release/libtenon.so build/release/mpi/libtenon-mpi.so
	tests/compatibility/trials.sh

lint-web: build/web-tools
	$(WEB_TOOLS) node web/generate.js build/web-generated
	$(WEB_TOOLS) tsc --project web
	$(WEB_TOOLS) NODE_PATH=build/web-tools/lib/node_modules eslint --config web/eslint.config.cjs --max-warnings 0 web tests/web
	$(WEB_TOOLS) prettier --check --log-level warn --print-width 120 'web/**/*.{js,cjs,json,css,html}'

lint: reference lint-web
	@scripts/require compiler libraries tests python mpi clang linters
	@scripts/require-python tests/python/requirements.txt scripts/lint-requirements.txt
	scripts/check-layers
	git ls-files '*.c' '*.h' '*.m' '*.cpp' '*.cu' '*.cuh' | xargs clang-format --dry-run --Werror
	$(VENV)/ruff check
	$(VENV)/ruff format --check
	$(VENV)/mypy
	$(CONFIGURE) lint
	git ls-files '*.c' ':!*/windows.c' ':!*/windows/*' | JOBS=$(JOBS) xargs scripts/tidy

clean:
	rm -rf build
