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

# Other makefiles add what their tests need to this.
test-programs: all $(TARGETS) $(CHOSEN_SUITES)

run-tests: test-programs
	tests/run.sh $(JOBS) $(CHOSEN_SUITES)
