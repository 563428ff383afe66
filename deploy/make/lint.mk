# A stamp for each file, so that only what changed is checked again.

OURS := -name node_modules -prune -o
FORMATTED := $(sort $(shell find agent common viewer tests deploy $(OURS) \( -name '*.[ch]' -o -name '*.cc' \) -print))
SCRIPTS := .ci/run $(sort $(shell find deploy tests viewer $(OURS) \
	\( -name '*.sh' -o -name '*.bash' -o -name postinst -o -name prerm -o -name postrm \) -print))
TIDIED := $(filter %.c %.cc,$(foreach file,$(FORMATTED),$(if $(findstring /$(OTHER_OS)/,$(file)),,$(file))))
STRICT := $(filter agent/% common/% viewer/%,$(TIDIED))

.PHONY: lint lint-all lint-own-system format
lint:
	$(MAKE) --no-print-directory -j$(JOBS) -k lint-all

lint-all: $(TIDIED:%=$(BUILD)/obj/lint/%.tidy) $(STRICT:%=$(BUILD)/obj/lint/%.strict)
	clang-format --dry-run -Werror $(FORMATTED)
	shellcheck -x $(SCRIPTS)
	@echo 'lint: clean'

# Only this system's own folders: `make lint-darwin` asks for it, with a TIDY_TARGET.
lint-own-system: $(foreach file,$(TIDIED),$(if $(findstring /$(OS)/,$(file)),$(BUILD)/obj/lint/$(file).tidy))

# The paths that the analyser follows in a function. Its default takes seconds on each parser.
ANALYZER_BUDGET ?= -Xclang -analyzer-config -Xclang max-nodes=30000
tidy_flags = $(if $(filter %.cc,$(1)),$(filter-out -std=%,$(BASE_FLAGS)) -std=gnu++17,$(BASE_FLAGS)) $(TEST_CPPFLAGS)

$(BUILD)/obj/lint/%.tidy: % .clang-tidy $(PROTO_STAMP)
	@mkdir -p $(@D)
	clang-tidy --quiet $< -- $(TIDY_TARGET) $(ANALYZER_BUDGET) $(call tidy_flags,$<) >$@.log 2>&1 || { cat $@.log; exit 1; }
	$(CC) $(call tidy_flags,$<) -MM -MP -MT $@ -MF $@.d $<
	@touch $@

$(BUILD)/obj/lint/%.strict: % $(PROTO_STAMP)
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(WARNINGS) -Werror -O2 -MMD -MP -MF $@.d -MT $@ -c -o $@ $<

format:
	clang-format -i $(FORMATTED)
