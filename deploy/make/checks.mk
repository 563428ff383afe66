# The checks that need clang's runtimes, on Linux. docs/testing.md describes them.
#
#   make fuzz            run each fuzz target (ONLY=name picks one) FUZZ_RUNS times, or for FUZZ_SECONDS
#   make coverage        run every suite under ASan and UBSan, and report the lines that they reached
#   make test-threads    run the daemon's suites under ThreadSanitizer

COVERAGE_FLOOR ?= 85
CHECKED := $(BUILD)/checked
# %c maps the counters into their file, so a process that is killed, calls _exit or changes its user loses none.
COUNTING = -fprofile-instr-generate=$(abspath $(CHECKED))/counts/%c%m.profraw -fcoverage-mapping \
	-mllvm -runtime-counter-relocation -Wno-unused-command-line-argument
# One build serves the sanitized suites, the coverage figure and the fuzzers.
AS_CHECKED = BUILD=$(CHECKED) PROGRAM_CC=clang SANITIZE=address,undefined,fuzzer-no-link \
	CFLAGS='-O1 -gline-tables-only $(COUNTING)'
AS_THREADED = BUILD=$(BUILD)/threads PROGRAM_CC=clang SANITIZE=thread CFLAGS='-O0 -gline-tables-only'

FUZZER := $(BUILD)/tests/fuzz/fuzz
$(FUZZER): $(call objects_of,$(call sources_in,tests/fuzz) tests/support/garble.c tests/support/records.c) \
		$(addprefix $(BUILD)/obj/,agent.a viewer.a common.a)
	@mkdir -p $(@D)
	$(LINK) -fsanitize=fuzzer $(AGENT_LIBS) $(VIEWER_LIBS) $(COMMON_LIBS)

FUZZ_TARGETS := frames vmsnap reports lackey texts macho table heap
FUZZ_SEED ?= 1
FUZZ_RUNS ?= 3000
FUZZ_OPTIONS = -seed=$(FUZZ_SEED) $(if $(FUZZ_SECONDS),-max_total_time=$(FUZZ_SECONDS),-runs=$(FUZZ_RUNS))

.PHONY: fuzz run-fuzzers coverage run-coverage test-threads run-threaded
fuzz:
	$(INSTALL_DEPS) checks
	$(MAKE) $(SUB_MAKE_FLAGS) $(AS_CHECKED) run-fuzzers

run-fuzzers: $(FUZZER) $(BUILD)/bin/vmclient $(addprefix $(BUILD)/tests/macho/,fat arm64-2.program arm64-4.stripped arm64-5.o)
	tests/fuzz/run.sh $(BUILD) $(JOBS) '$(FUZZ_OPTIONS)' $(or $(ONLY),$(FUZZ_TARGETS))

coverage:
	$(INSTALL_DEPS) test checks zig
	$(MAKE) $(SUB_MAKE_FLAGS) $(AS_CHECKED) SUITE_FOLDERS='tests/unit tests/e2e tests/faults' run-coverage

COUNTED = $(PROGRAMS) $(FAKE)/tests/arm64/vmagent
run-coverage: test-programs fake-mac-programs
	rm -rf $(BUILD)/counts
	@# Tests run the programs as other users too, who add to the same files.
	umask 0 && mkdir $(BUILD)/counts && for program in $(COUNTED); do $$program --version >/dev/null || exit 1; done
	CK_TIMEOUT_MULTIPLIER=4 tests/run.sh $(JOBS) $(CHOSEN_SUITES) $(FAKE_SUITES)
	tests/coverage.sh $(BUILD) $(COVERAGE_FLOOR) $(COUNTED)

THREADED_SUITES := $(addprefix $(BUILD)/tests/,faults/test_crowds \
	$(addprefix e2e/test_,watch settings permissions protocol fleet program_snapshots))
test-threads:
	$(INSTALL_DEPS) checks
	$(MAKE) $(SUB_MAKE_FLAGS) $(AS_THREADED) SUITE_FOLDERS='tests/e2e tests/faults' run-threaded

# Reports go to files, since a daemon's stderr may be its log.
RACES = $(abspath $(BUILD))/races
RACE_OPTIONS = log_path=$(RACES)/report suppressions=$(CURDIR)/tests/races.supp atexit_sleep_ms=0
run-threaded: all $(THREADED_SUITES) $(addprefix $(BUILD)/tests/targets/,holder grower self_portrait)
	rm -rf $(RACES) && mkdir -m 777 $(RACES)
	status=0; TSAN_OPTIONS='$(RACE_OPTIONS)' tests/run.sh $(JOBS) $(THREADED_SUITES) || status=1; \
	for report in $(RACES)/*; do [ ! -e "$$report" ] || { cat "$$report"; status=1; }; done; exit $$status
