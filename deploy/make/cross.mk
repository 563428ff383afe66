# What Debian can check of the builds for other systems.
#
#   make cross-darwin     link everything for macOS 13 on both CPUs, into build/darwin-CPU, with no warning
#   make lint-darwin      run clang-tidy on the darwin/ folders
#   make test-mbedtls4    test TLS on the mbedTLS that Homebrew has, alone and against this machine's
#   make cross-musl       link everything but the recorder with musl, into build/musl

TOOLCHAIN ?= $(HOME)/.cache/vmsnap/toolchain
ZIG := $(TOOLCHAIN)/zig/bin/zig
DARWIN_HEADERS := $(TOOLCHAIN)/zig/lib/zig/libc/include/any-macos-any
DARWIN_CPUS := arm64 x86_64
# clang warns alike at every level, so the quickest will do.
CROSS_CFLAGS ?= -O0 -g0

STRICTLY := -Werror -Werror=unguarded-availability-new
INSTALL_DEPS = TOOLCHAIN='$(TOOLCHAIN)' deploy/install-deps.sh
SUB_MAKE_FLAGS = --no-print-directory -j$(JOBS)
# The toolchain's folder for a CPU stands in for Homebrew's prefix.
for_darwin = OS=darwin BUILD=$(BUILD)/darwin-$(1) BREW_PREFIX=$(TOOLCHAIN)/darwin-$(1) SANITIZE= \
	CC='$(TOOLCHAIN)/darwin-$(1)/bin/cc $(STRICTLY)' CXX='$(TOOLCHAIN)/darwin-$(1)/bin/c++ $(STRICTLY)' \
	AR=$(TOOLCHAIN)/darwin-$(1)/bin/ar CFLAGS='$(CROSS_CFLAGS)' RECORDER_CFLAGS='-O2 -g0' CHECK_LIBS=-lcheck

.PHONY: cross-darwin cross-toolchain cross-programs lint-darwin test-mbedtls4 $(DARWIN_CPUS:%=cross-darwin-%)
cross-darwin: $(DARWIN_CPUS:%=cross-darwin-%)

cross-toolchain:
	$(INSTALL_DEPS) cross

$(DARWIN_CPUS:%=cross-darwin-%): cross-darwin-%: cross-toolchain
	$(MAKE) $(SUB_MAKE_FLAGS) $(call for_darwin,$*) cross-programs
	tests/check-macho.sh $* $(BUILD)/darwin-$*

# Test programs in C++ are only compiled: to link one, zig would first build libc++.
cross-programs:
	$(MAKE) --no-print-directory all $(SUITES) $(patsubst tests/%.c,$(BUILD)/tests/%,$(filter %.c,$(TARGET_SOURCES))) \
		$(patsubst %,$(BUILD)/obj/%.o,$(filter %.cc,$(TARGET_SOURCES)))

$(BUILD)/obj/%.cc.o: %.cc
	@mkdir -p $(@D)
	$(CXX) -std=gnu++17 $(TARGET_FLAGS) -c -o $@ $<

lint-darwin: cross-toolchain
	$(MAKE) $(SUB_MAKE_FLAGS) -k $(call for_darwin,arm64) \
		TIDY_TARGET='-target arm64-apple-macos13 -nostdlibinc -isystem $(DARWIN_HEADERS)' lint-own-system
	@echo 'lint-darwin: clean'

# Only common/net sees mbedTLS, so its objects are built again and linked ahead of the usual archives.
MBEDTLS4 := $(TOOLCHAIN)/mbedtls4
MBEDTLS4_BUILD := $(BUILD)/mbedtls4
MBEDTLS4_OBJECTS := $(patsubst %.c,$(BUILD)/obj/mbedtls4/%.o,$(call sources_in,common/net))
MBEDTLS4_PROGRAMS := $(addprefix $(MBEDTLS4_BUILD)/,bin/vmagent bin/vmclient tests/unit/test_tls)

test-mbedtls4:
	$(INSTALL_DEPS) mbedtls4
	$(MAKE) $(SUB_MAKE_FLAGS) all $(MBEDTLS4_PROGRAMS)
	tests/run.sh 1 $(MBEDTLS4_BUILD)/tests/unit/test_tls
	tests/pair-mbedtls.sh $(BUILD) $(MBEDTLS4_BUILD)

$(BUILD)/obj/mbedtls4/%.o: %.c $(PROTO_STAMP)
	@mkdir -p $(@D)
	$(CC) -isystem $(MBEDTLS4)/include $(BASE_FLAGS) $(WARNINGS) -Werror -O0 -MMD -MP -c -o $@ $<

$(BUILD)/obj/mbedtls4/tests/%.o: WARNINGS = $(TEST_WARNINGS) $(TEST_CPPFLAGS)
$(MBEDTLS4_BUILD)/bin/vmagent: $(BUILD)/obj/agent/main.o
$(MBEDTLS4_BUILD)/bin/vmclient: $(BUILD)/obj/viewer/main.o
$(MBEDTLS4_BUILD)/tests/unit/test_tls: $(BUILD)/obj/mbedtls4/tests/unit/test_tls.o $(BUILD)/obj/support.a
$(MBEDTLS4_PROGRAMS): MBEDTLS_CRYPTO_LIB = -ltfpsacrypto
$(MBEDTLS4_PROGRAMS): $(MBEDTLS4_OBJECTS) $(addprefix $(BUILD)/obj/,agent.a viewer.a common.a)
	@mkdir -p $(@D)
	$(CC) $(SANITIZE_FLAGS) $(OS_LDFLAGS) -L$(TOOLCHAIN)/plain-nng/lib -L$(MBEDTLS4)/lib -Wl,-rpath,$(MBEDTLS4)/lib -o $@ \
		$(filter %.o,$^) $(filter %/support.a,$^) $(filter-out %.o,$^) \
		$(AGENT_LIBS) $(VIEWER_LIBS) $(COMMON_LIBS) $(CHECK_LIBS)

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
