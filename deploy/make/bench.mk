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
bench-programs: all $(BENCH_PROGRAMS) $(BENCH_TOOLS)

bench:
	deploy/install-deps.sh bench
	$(MAKE) --no-print-directory -j$(JOBS) bench-programs
	status=0; for bench in $(CHOSEN_BENCHES); do BUILD='$(abspath $(BUILD))' $$bench || status=1; done; exit $$status
