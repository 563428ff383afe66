# The checks beyond the suites. docs/testing.md describes them.

TOOLCHAIN ?= $(HOME)/.cache/vmsnap/toolchain
INSTALL_DEPS = TOOLCHAIN='$(TOOLCHAIN)' deploy/install-deps.sh
SUB_MAKE_FLAGS = --no-print-directory -j$(JOBS)
# clang warns alike at every level, so the quickest will do.
CROSS_CFLAGS ?= -O0 -g0

# `make lint` keeps a stamp for each file, so that only what changed is checked again.

OURS := -name node_modules -prune -o
FORMATTED := $(sort $(shell find agent common viewer tests deploy $(OURS) \( -name '*.[ch]' -o -name '*.cc' \) -print))
SCRIPTS := .ci/run $(sort $(shell find deploy tests viewer $(OURS) \
	\( -name '*.sh' -o -name '*.bash' -o -name postinst -o -name prerm -o -name postrm \) -print))
TIDIED := $(filter %.c %.cc,$(foreach file,$(FORMATTED),$(if $(findstring /$(OTHER_OS)/,$(file)),,$(file))))
STRICT := $(filter agent/% common/% viewer/%,$(TIDIED))

.PHONY: lint lint-all lint-layers lint-own-system format
lint:
	$(MAKE) --no-print-directory -j$(JOBS) -k lint-all

lint-all: lint-layers $(TIDIED:%=$(BUILD)/obj/lint/%.tidy) $(STRICT:%=$(BUILD)/obj/lint/%.strict)
	clang-format --dry-run -Werror $(FORMATTED)
	shellcheck -x $(SCRIPTS)
	@echo 'lint: clean'

lint-layers: $(call objects_of,$(STRICT))
	tests/check-layers.sh $(BUILD)/obj $(STRICT)
	@echo 'lint-layers: clean'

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

# The checks that need clang's runtimes, on Linux.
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
$(FUZZER): $(call objects_of,$(call sources_in,tests/fuzz) $(addprefix tests/support/,garble.c records.c buffer_target.c)) \
		$(SIGNATURE_OBJECTS) $(addprefix $(BUILD)/obj/,agent.a viewer.a common.a)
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
	VMSNAP_KILLS=30 VMSNAP_LIES=8 VMSNAP_SEARCHES=12 CK_TIMEOUT_MULTIPLIER=4 \
		tests/run.sh $(JOBS) $(CHOSEN_SUITES) $(FAKE_SUITES)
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

# `make test-mbedtls4` tests TLS on the mbedTLS that Homebrew has, alone and against this machine's.
# Only common/net sees mbedTLS, so its objects are built again and linked ahead of the usual archives.
MBEDTLS4 := $(TOOLCHAIN)/mbedtls4
MBEDTLS4_BUILD := $(BUILD)/mbedtls4
MBEDTLS4_OBJECTS := $(patsubst %.c,$(BUILD)/obj/mbedtls4/%.o,$(call sources_in,common/net))
MBEDTLS4_PROGRAMS := $(addprefix $(MBEDTLS4_BUILD)/,bin/vmagent bin/vmclient tests/unit/common/test_tls)

.PHONY: test-mbedtls4
test-mbedtls4:
	$(INSTALL_DEPS) mbedtls4
	$(MAKE) $(SUB_MAKE_FLAGS) all $(MBEDTLS4_PROGRAMS)
	tests/run.sh 1 $(MBEDTLS4_BUILD)/tests/unit/common/test_tls
	tests/pair-mbedtls.sh $(BUILD) $(MBEDTLS4_BUILD)

$(BUILD)/obj/mbedtls4/%.o: %.c $(PROTO_STAMP)
	@mkdir -p $(@D)
	$(CC) -isystem $(MBEDTLS4)/include $(BASE_FLAGS) $(WARNINGS) -Werror -O0 -MMD -MP -c -o $@ $<

$(BUILD)/obj/mbedtls4/tests/%.o: WARNINGS = $(TEST_WARNINGS) $(TEST_CPPFLAGS)
$(MBEDTLS4_BUILD)/bin/vmagent: $(BUILD)/obj/agent/main.o
$(MBEDTLS4_BUILD)/bin/vmclient: $(BUILD)/obj/viewer/main.o
$(MBEDTLS4_BUILD)/tests/unit/common/test_tls: $(BUILD)/obj/mbedtls4/tests/unit/common/test_tls.o $(BUILD)/obj/support.a
$(MBEDTLS4_PROGRAMS): MBEDTLS_CRYPTO_LIB = -ltfpsacrypto
$(MBEDTLS4_PROGRAMS): $(MBEDTLS4_OBJECTS) $(addprefix $(BUILD)/obj/,agent.a viewer.a common.a)
	@mkdir -p $(@D)
	$(CC) $(SANITIZE_FLAGS) $(OS_LDFLAGS) -L$(TOOLCHAIN)/plain-nng/lib -L$(MBEDTLS4)/lib -Wl,-rpath,$(MBEDTLS4)/lib -o $@ \
		$(filter %.o,$^) $(filter %/support.a,$^) $(filter-out %.o,$^) \
		$(AGENT_LIBS) $(VIEWER_LIBS) $(COMMON_LIBS) $(CHECK_LIBS)

# `make cross-musl` links everything but the recorder with musl, into build/musl.
# Debian has the libraries only for glibc, so this proves that our code compiles and links with musl, but cannot run it.
# The fortified calls are those of Debian's libiberty.a.
MUSL_BUILD := $(BUILD)/musl
MULTIARCH = $(shell gcc -print-multiarch)
MUSL_LDFLAGS = -L/usr/lib/$(subst gnu,musl,$(MULTIARCH)) -L/usr/lib/$(MULTIARCH) -Wl,--allow-shlib-undefined \
	$(foreach name,sprintf snprintf fprintf,-Wl,--defsym,__$(name)_chk=0)
LIBRARY_HEADERS = nng mbedtls psa protobuf-c zstd.h zstd_errors.h zlib.h zconf.h sqlite3.h jansson.h jansson_config.h \
	elfutils libelf.h gelf.h dwarf.h curses.h ncurses.h ncurses_dll.h unctrl.h term.h linux asm-generic $(MULTIARCH)/asm \
	libiberty/demangle.h libiberty/libiberty.h libiberty/ansidecl.h

# The last three headers lie where Fedora and Alpine put them. musl's own FD_SET converts signs.
.PHONY: cross-musl
cross-musl:
	deploy/install-deps.sh musl
	mkdir -p $(MUSL_BUILD)/include
	ln -sf $(LIBRARY_HEADERS:%=/usr/include/%) $(MUSL_BUILD)/include
	$(MAKE) $(SUB_MAKE_FLAGS) BUILD=$(MUSL_BUILD) CC='musl-gcc -Werror -Wno-sign-conversion' SANITIZE= \
		CFLAGS='$(CROSS_CFLAGS)' CPPFLAGS='-isystem $(MUSL_BUILD)/include' LDFLAGS='$(MUSL_LDFLAGS)' all

# The suites on other releases of Debian. These need root, or sudo; tests/distros/enter.sh says where the systems go.
#
#   make test-distros       `make demo` and `make test` on Debian 13 and testing, as an ordinary user
#   make test-newest-libc   the suites that depend on the C library, built here and run on that of testing

ENTER := tests/distros/enter.sh
RELEASES := trixie testing
LIBC_RELEASE ?= testing
LIBC_SUITES := walk leaks hidden_pointers record run_ program_snapshots capture doctor regions_agree

.PHONY: test-distros test-newest-libc run-tests-on-libc $(RELEASES:%=test-on-%)
test-distros: $(RELEASES:%=test-on-%)

$(RELEASES:%=test-on-%): test-on-%:
	$(ENTER) --root $* deploy/install-deps.sh test
	$(ENTER) $* make demo
	$(ENTER) $* make test ONLY='$(ONLY)'

test-newest-libc:
	deploy/install-deps.sh test distros
	$(MAKE) --no-print-directory -j$(JOBS) run-tests-on-libc ONLY='$(or $(ONLY),$(LIBC_SUITES))'

run-tests-on-libc: test-programs
	tests/distros/fetch-libc.sh $(LIBC_RELEASE) $(BUILD)/libc/$(LIBC_RELEASE)
	tests/distros/with-libc.sh $(BUILD)/libc/$(LIBC_RELEASE) tests/run.sh $(JOBS) $(CHOSEN_SUITES)

# Suites in an emulated machine with Debian 13 and its kernel. They are compiled here, against that system's libraries.
#
#   make test-arm64    with 16 KiB pages and pointer authentication
#   make test-amd64    for what this machine's kernel lacks, such as Yama
#   make test-yama     on amd64, the tests that need Yama, a step of the clock or hugetlb pages
#
# ONLY=word picks other suites, AS=root runs them as root, YAMA=1 sets Yama's scope, and RUN=command replaces them.

VMS ?= $(HOME)/.cache/vmsnap/vms
VM_CPUS := arm64 amd64
VM_SUITES := walk leaks hidden_pointers record run_ stops threads call_graph doctor
TRIPLET_arm64 := aarch64-linux-gnu
TRIPLET_amd64 := x86_64-linux-gnu
# As distributions build their packages.
VM_FLAGS_arm64 := -mbranch-protection=standard

# -B puts that system's C library ahead of the cross compiler's own.
vm_compiler = $(TRIPLET_$*)-$(1) --sysroot=$(VMS)/$*/root -B$(VMS)/$*/root/usr/lib/$(TRIPLET_$*) $(VM_FLAGS_$*) -Werror

.PHONY: $(VM_CPUS:%=test-%) run-in-vm
$(VM_CPUS:%=test-%): test-%:
	deploy/install-deps.sh vm-$*
	tests/vm/system.sh $* $(VMS)/$*
	$(MAKE) $(SUB_MAKE_FLAGS) BUILD=build/vm-$* VM_CPU=$* CC='$(call vm_compiler,gcc)' CXX='$(call vm_compiler,g++)' \
		AR=$(TRIPLET_$*)-ar CHECK_LIBS='-lcheck_pic -lsubunit -lm' ONLY='$(or $(ONLY),$(VM_SUITES))' run-in-vm

.PHONY: test-yama
test-yama:
	YAMA=1 $(MAKE) --no-print-directory test-amd64 ONLY='yama containers'
	AS=root $(MAKE) --no-print-directory test-amd64 ONLY=machine_settings

run-in-vm: test-programs
	tests/vm/run.sh $(VM_CPU) $(VMS)/$(VM_CPU) $(BUILD) $(or $(value RUN),tests/run.sh 1 $(CHOSEN_SUITES))
