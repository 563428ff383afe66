# Each test_*.c under tests/unit and tests/e2e is a Check program. Each file in tests/targets is a program to inspect.
# Those under tests/faults are slow, and `make test-faults` runs them.

SUITE_FOLDERS ?= tests/unit tests/e2e
SUITE_SOURCES := $(call sources_in,$(SUITE_FOLDERS))
SUITES := $(patsubst tests/%.c,$(BUILD)/tests/%,$(SUITE_SOURCES))
suites_with = $(foreach suite,$(SUITES),$(if $(findstring $(1),$(suite:$(BUILD)/tests/%=%)),$(suite)))
CHOSEN_SUITES = $(if $(ONLY),$(sort $(foreach word,$(ONLY),$(call suites_with,$(word)))),$(SUITES))
TARGET_SOURCES := $(wildcard tests/targets/*.c tests/targets/*.cc tests/targets/$(OS)/*.c tests/targets/$(OS)/*.cc)
TARGETS := $(patsubst tests/%,$(BUILD)/tests/%,$(basename $(TARGET_SOURCES)))
TEST_CPPFLAGS = -DVMS_BUILD_DIR='"$(abspath $(BUILD))"' -DVMS_SOURCE_DIR='"$(CURDIR)"'
CHECK_LIBS = $(shell pkg-config --libs check)
# Optimised, as the programs that people inspect are. On Linux that also leaves out frame pointers.
TARGET_FLAGS = -O2 -g -I. $(OS_CPPFLAGS) $(TEST_WARNINGS) -MMD -MP -MF $(BUILD)/obj/target-$(@F).d

$(BUILD)/obj/tests/%.o: WARNINGS = $(TEST_WARNINGS) $(TEST_CPPFLAGS)
$(BUILD)/obj/support.a: $(call objects_of,$(call sources_in,tests/support))

# The little that the programs use of Apple's SDK and that zig lacks.
FAKE_SDK := tests/fakes/sdk
ifeq ($(OS),linux)
# The reader of a Mac's signatures is tested and fuzzed here too, over a fake CoreFoundation.
FAKE_CORE_FOUNDATION := $(FAKE_SDK)/linux/core_foundation.c
SIGNATURE_OBJECTS := $(call objects_of,$(FAKE_CORE_FOUNDATION) \
	$(addprefix agent/recorder/inject/darwin/,signature.c core_foundation.c))
$(SIGNATURE_OBJECTS) $(BUILD)/obj/lint/$(FAKE_CORE_FOUNDATION).tidy: BASE_FLAGS += -isystem $(FAKE_SDK)
$(BUILD)/obj/support.a: $(SIGNATURE_OBJECTS)
endif

$(SUITES): $(BUILD)/tests/%: $(BUILD)/obj/tests/%.o $(addprefix $(BUILD)/obj/,support.a agent.a viewer.a common.a)
	@mkdir -p $(@D)
	$(LINK) $(AGENT_LIBS) $(VIEWER_LIBS) $(COMMON_LIBS) $(CHECK_LIBS)

$(BUILD)/tests/targets/%: tests/targets/%.c
	@mkdir -p $(@D) $(BUILD)/obj
	$(CC) -std=gnu11 $(TARGET_FLAGS) -o $@ $< -lpthread $(TARGET_LIBS)

$(BUILD)/tests/targets/%: tests/targets/%.cc
	@mkdir -p $(@D) $(BUILD)/obj
	$(CXX) -std=gnu++17 $(TARGET_FLAGS) -o $@ $< -lpthread $(TARGET_LIBS)

.PHONY: test test-programs run-tests
test:
	deploy/install-deps.sh test
	$(MAKE) --no-print-directory -j$(JOBS) run-tests

.PHONY: test-faults
test-faults:
	$(MAKE) --no-print-directory test SUITE_FOLDERS=tests/faults

# A thousand searches of a program that streams, and a thousand more in which the agent is killed.
.PHONY: soak
soak:
	VMSNAP_SEARCHES=1000 CK_TIMEOUT_MULTIPLIER=10 $(MAKE) --no-print-directory test-faults ONLY=streams

# Rules below add what their tests need to this.
test-programs: all $(TARGETS) $(CHOSEN_SUITES)

run-tests: test-programs
	tests/run.sh $(JOBS) $(CHOSEN_SUITES)

test-programs: $(DEMO_PROGRAM)
$(BUILD)/tests/targets/sampled: TARGET_LIBS = -lm

# Real Mach-O files for the symbol tests: from Xcode's tools on a Mac, and elsewhere from clang, lld and dsymutil.
# Without the tools nothing is built, and the tests skip.

SHAPES := tests/fixtures/symbols/shapes.cc
SHAPES_FLAGS := -O1 -fno-rtti -fno-exceptions -nostdinc -nostdinc++
MACHO := $(BUILD)/tests/macho

ifeq ($(OS),darwin)
MACHO_LINK_FLAGS :=
DSYMUTIL := dsymutil
LIPO := lipo
MACHO_STRIP := strip
MACHO_TOOLS := yes
else
llvm_tool = $(shell command -v "$$(clang -print-prog-name=$(1) 2>/dev/null)")
MACHO_LINK_FLAGS := -nostdlib -fuse-ld=lld
DSYMUTIL := $(call llvm_tool,dsymutil)
LIPO := $(call llvm_tool,llvm-lipo)
MACHO_STRIP := $(call llvm_tool,llvm-strip)
MACHO_TOOLS := $(and $(DSYMUTIL),$(LIPO),$(MACHO_STRIP),$(call llvm_tool,ld64.lld))
endif

# The stem is CPU-DWARF_VERSION. dsymutil 14 garbles DWARF 5, so that version is tested in ELF files.
macho_clang = clang -target $(firstword $(subst -, ,$*))-apple-macos13
$(MACHO)/%.o: $(SHAPES)
	@mkdir -p $(@D)
	$(macho_clang) $(SHAPES_FLAGS) -gdwarf-$(lastword $(subst -, ,$*)) -c -o $@ $<

$(MACHO)/%.program: $(MACHO)/%.o
	$(macho_clang) $(MACHO_LINK_FLAGS) -Wl,-e,_entry -o $@ $< 2>$@.log || { cat $@.log; exit 1; }
	$(DSYMUTIL) $@

# Only its exported names are left.
$(MACHO)/%.stripped: $(MACHO)/%.o
	$(macho_clang) $(MACHO_LINK_FLAGS) -dynamiclib -o $@ $<
	$(MACHO_STRIP) -x $@

$(MACHO)/fat: $(MACHO)/arm64-4.program $(MACHO)/x86_64-4.program
	$(LIPO) -create -output $@ $^

ifneq ($(MACHO_TOOLS),)
test-programs: $(addprefix $(MACHO)/,fat arm64-2.program x86_64-3.program arm64-4.stripped)
endif

ifeq ($(OS),linux)
# At a fixed address and without a build id, unlike the usual build.
test-programs: $(BUILD)/tests/targets/linux/layout-no-id
$(BUILD)/tests/targets/linux/layout-no-id: tests/targets/linux/layout.c
	@mkdir -p $(@D) $(BUILD)/obj
	$(CC) -std=gnu11 $(TARGET_FLAGS) -no-pie -Wl,--build-id=none -o $@ $< -lpthread

# Libraries for the symbol tests. The stem is COMPILER-DWARF_VERSION; clang's are left out where it is absent.
ELF := $(BUILD)/tests/elf
ELF_BUILDS := gcc-2 gcc-4 gcc-5 $(if $(shell command -v clang),clang-4 clang-5)
test-programs: $(ELF_BUILDS:%=$(ELF)/%.so)
$(ELF)/%.so: tests/fixtures/symbols/shapes.cc
	@mkdir -p $(@D)
	$(firstword $(subst -, ,$*)) $(SHAPES_FLAGS) -gdwarf-$(lastword $(subst -, ,$*)) -ffunction-sections -fPIC -shared \
		-nostdlib -Wl,--build-id -o $@ $<

test-programs: $(BUILD)/tests/targets/linux/known_heap-no-rtti
$(BUILD)/tests/targets/linux/known_heap-no-rtti: tests/targets/linux/known_heap.cc
	@mkdir -p $(@D) $(BUILD)/obj
	$(CXX) -std=gnu++17 $(TARGET_FLAGS) -fno-rtti -o $@ $< -lpthread

# Every import is bound at the start, is read-only afterwards, and is called without a PLT.
test-programs: $(BUILD)/tests/targets/linux/attachable-hardened
$(BUILD)/tests/targets/linux/attachable-hardened: tests/targets/linux/attachable.cc
	@mkdir -p $(@D) $(BUILD)/obj
	$(CXX) -std=gnu++17 $(TARGET_FLAGS) -fno-plt -Wl,-z,relro,-z,now -o $@ $< -lpthread

# Its heap is at low addresses.
test-programs: $(BUILD)/tests/targets/linux/hider-no-pie
$(BUILD)/tests/targets/linux/hider-no-pie: tests/targets/linux/hider.c
	@mkdir -p $(@D) $(BUILD)/obj
	$(CC) -std=gnu11 $(TARGET_FLAGS) -no-pie -o $@ $< -lpthread

# The recorder with the unwinder that other CPUs use, so that it is tested too.
PORTABLE_RECORDER := $(BUILD)/tests/portable/libvmsnap-recorder.so
test-programs: $(PORTABLE_RECORDER)
$(PORTABLE_RECORDER): $(RECORDER_INPUTS)
	@mkdir -p $(@D)
	$(LINK_RECORDER) -DVMS_PORTABLE_UNWINDER

# Libraries and programs for the recorder's tests that are built in unusual ways.
RECORDER_PARTS := $(BUILD)/tests/targets/linux/parts
test-programs: $(addprefix $(RECORDER_PARTS)/,first.so second.so localized.so operators.so own_malloc static \
	deep.so bump.so stalling.so bump unknown_name)

# Lazy binding alone takes more stack than its coroutine has.
$(BUILD)/tests/targets/linux/confined: TARGET_LIBS = -Wl,-z,now

$(RECORDER_PARTS)/first.so: PLUGIN_FLAGS = -DNAME=first_block -DFRAME=1000
$(RECORDER_PARTS)/second.so: PLUGIN_FLAGS = -DNAME=second_block -DFRAME=3000
$(RECORDER_PARTS)/first.so $(RECORDER_PARTS)/second.so: tests/targets/linux/parts/plugin.c
	@mkdir -p $(@D) $(BUILD)/obj
	$(CC) $(TARGET_FLAGS) $(PLUGIN_FLAGS) -shared -fPIC -o $@ $<

$(addprefix $(RECORDER_PARTS)/,localized.so deep.so bump.so stalling.so): $(RECORDER_PARTS)/%.so: tests/targets/linux/parts/%.c
	@mkdir -p $(@D) $(BUILD)/obj
	$(CC) $(TARGET_FLAGS) -shared -fPIC -o $@ $<

# The C++ library allocates before the recorder's constructor has run.
$(RECORDER_PARTS)/bump: TARGET_LIBS = -DPROGRAM -Wl,--no-as-needed -lstdc++
$(RECORDER_PARTS)/unknown_name: TARGET_LIBS = $(abspath $(RECORDER_PARTS)/bump.so)
$(RECORDER_PARTS)/unknown_name: $(RECORDER_PARTS)/bump.so

$(RECORDER_PARTS)/operators.so: tests/targets/linux/operators.cc
	@mkdir -p $(@D) $(BUILD)/obj
	$(CXX) -std=gnu++17 $(TARGET_FLAGS) -shared -fPIC -o $@ $<

$(RECORDER_PARTS)/static: tests/targets/holder.c
	@mkdir -p $(@D) $(BUILD)/obj
	$(CC) $(TARGET_FLAGS) -static -o $@ $<
endif

# `make test-report` checks the report's scripts with tsc and ESLint, and drives it in headless Chromium.
REPORT_TOOLS := tests/report/node_modules/.package-lock.json
$(REPORT_TOOLS): tests/report/package-lock.json
	cd tests/report && npm ci --no-audit --no-fund --ignore-scripts

.PHONY: report-tools test-report
report-tools:
	deploy/install-deps.sh browser
	$(MAKE) --no-print-directory $(REPORT_TOOLS)

test-report: report-tools
	$(MAKE) --no-print-directory -j$(JOBS) all $(BUILD)/tests/bench/workloads/leakd $(BUILD)/tests/targets/reuser \
		$(BUILD)/tests/targets/two_lines
	tests/report/node_modules/.bin/tsc -p tests/report
	tests/report/node_modules/.bin/eslint -c tests/report/eslint.config.js viewer/report tests/report
	BUILD='$(abspath $(BUILD))' node --test tests/report/views.test.js

# `make compat-fixture FIXTURE=v2` records this build's files and exchanges in tests/fixtures/compat. See docs/testing.md.

COMPAT_RELAY := $(BUILD)/tests/fixtures/compat/relay

$(COMPAT_RELAY): $(addprefix $(BUILD)/obj/,tests/fixtures/compat/relay.o support.a common.a)
	@mkdir -p $(@D)
	$(LINK) $(COMMON_LIBS)

.PHONY: compat-fixture
compat-fixture: all $(COMPAT_RELAY)
	tests/fixtures/compat/record.sh $(BUILD) tests/fixtures/compat/$(FIXTURE)

# `make bench` runs each script in tests/bench (ONLY=word picks some). docs/performance.md has the method.

BENCHES := $(filter-out tests/bench/common.sh,$(sort $(wildcard tests/bench/*.sh)))
CHOSEN_BENCHES = $(if $(ONLY),$(foreach bench,$(BENCHES),$(if $(findstring $(ONLY),$(bench)),$(bench))),$(BENCHES))
BENCH_PROGRAMS := $(patsubst tests/%.c,$(BUILD)/tests/%,$(wildcard tests/bench/workloads/*.c))
BENCH_TOOLS := $(patsubst tests/%.c,$(BUILD)/tests/%,$(wildcard tests/bench/tools/*.c))

$(BUILD)/tests/bench/workloads/%: tests/bench/workloads/%.c
	@mkdir -p $(@D) $(BUILD)/obj
	$(CC) -std=gnu11 $(TARGET_FLAGS) -o $@ $< -lpthread

$(BENCH_TOOLS): $(BUILD)/tests/%: $(BUILD)/obj/tests/%.o $(addprefix $(BUILD)/obj/,support.a agent.a viewer.a common.a)
	@mkdir -p $(@D)
	$(LINK) $(AGENT_LIBS) $(VIEWER_LIBS) $(COMMON_LIBS)

.PHONY: bench bench-programs
bench-programs: all $(BUILD)/tests/targets/linux/planted $(BENCH_PROGRAMS) $(BENCH_TOOLS)

bench:
	deploy/install-deps.sh bench
	$(MAKE) --no-print-directory -j$(JOBS) bench-programs
	status=0; for bench in $(CHOSEN_BENCHES); do BUILD='$(abspath $(BUILD))' $$bench || status=1; done; exit $$status
