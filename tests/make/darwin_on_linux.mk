# What Debian can check of the build for macOS.
#
#   make cross-darwin     link everything for macOS 13 on both CPUs, into build/darwin-CPU, with no warning
#   make lint-darwin      run clang-tidy on the darwin/ folders

ZIG := $(TOOLCHAIN)/zig/bin/zig
DARWIN_HEADERS := $(TOOLCHAIN)/zig/lib/zig/libc/include/any-macos-any
DARWIN_CPUS := arm64 x86_64

STRICTLY := -Werror -Werror=unguarded-availability-new
# The toolchain's folder for a CPU stands in for Homebrew's prefix.
for_darwin = OS=darwin BUILD=$(BUILD)/darwin-$(1) BREW_PREFIX=$(TOOLCHAIN)/darwin-$(1) SANITIZE= \
	CC='$(TOOLCHAIN)/darwin-$(1)/bin/cc $(STRICTLY)' CXX='$(TOOLCHAIN)/darwin-$(1)/bin/c++ $(STRICTLY)' \
	AR=$(TOOLCHAIN)/darwin-$(1)/bin/ar CFLAGS='$(CROSS_CFLAGS)' RECORDER_CFLAGS='-O2 -g0' CHECK_LIBS=-lcheck \
	CPPFLAGS='-isystem $(FAKE_SDK)' LDFLAGS='-L$(FAKE_SDK) -F$(FAKE_SDK)'

.PHONY: cross-darwin cross-toolchain cross-programs lint-darwin $(DARWIN_CPUS:%=cross-darwin-%)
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

# `make test-darwin` runs the macOS back end on Linux, against the fake Mac in tests/fakes, once for each CPU.
#
# The fake kernel, and the sources that include darwin/mach.h, are compiled against Apple's headers. The rest of the
# back end is plain POSIX, and is compiled as usual.

FAKE := $(BUILD)/fake
FAKE_CPUS := arm64 x86_64
BACK_END_FOLDERS := $(addprefix agent/,platform broker capture sources attach)
BACK_END_SOURCES := $(wildcard $(BACK_END_FOLDERS:%=%/darwin/*.c)) common/symbols/darwin/demangle.c
MACH_SOURCES := $(shell grep -l 'darwin/mach\.h' $(BACK_END_SOURCES)) $(wildcard tests/fakes/darwin/*.c)
FAKE_POSIX_OBJECTS := $(call objects_of,$(filter-out $(MACH_SOURCES),$(BACK_END_SOURCES)) tests/fakes/linux/glue.c)
FAKE_SUITE_NAMES := $(basename $(notdir $(wildcard tests/fakes/linux/test_*.c)))
FAKE_SUITES := $(foreach cpu,$(FAKE_CPUS),$(FAKE_SUITE_NAMES:%=$(FAKE)/tests/$(cpu)/%))

AS_APPLE = -nostdlibinc -isystem $(DARWIN_HEADERS) -idirafter /usr/include -D__APPLE__ -D__MACH__ -D__APPLE_CC__=6000 \
	-D__LITTLE_ENDIAN__ -D__ENVIRONMENT_MAC_OS_X_VERSION_MIN_REQUIRED__=130000 -D_DARWIN_C_SOURCE -D_FORTIFY_SOURCE=0
AS_arm64 := -U__x86_64__ -U__x86_64 -U__amd64__ -D__arm64__ -D__aarch64__
AS_x86_64 := -U__aarch64__ -D__x86_64__
SHARED_RUNTIME = -shared-libsan -Wl,-rpath,$(shell $(PROGRAM_CC) -print-runtime-dir)
FAKE_WRAPS := $(foreach name,dlopen dlsym dladdr vms_spawn vms_monotonic_ns vms_recorder_is_recording \
	vms_recorder_source vms_open_regular_file,-Wl,--wrap=$(name))
# clang links a sanitizer's runtime statically, and its first calls of dlsym would then be wrapped too.
FAKE_WRAPS += $(if $(and $(SANITIZE),$(filter clang%,$(PROGRAM_CC))),$(SHARED_RUNTIME))

$(FAKE)/agent.a: $(filter-out $(foreach folder,$(BACK_END_FOLDERS),$(BUILD)/obj/$(folder)/linux/%),$(AGENT_OBJECTS))
	@mkdir -p $(@D) && rm -f $@
	$(AR) qcs $@ $^

define fake_mac
MACH_OBJECTS_$(1) := $(MACH_SOURCES:%.c=$(BUILD)/obj/fake-$(1)/%.o)
FAKE_MAC_$(1) := $$(MACH_OBJECTS_$(1)) $(FAKE_POSIX_OBJECTS)

$(BUILD)/obj/fake-$(1)/%.o: %.c $(PROTO_STAMP)
	@mkdir -p $$(@D)
	clang -std=gnu11 -I. -isystem $(GENERATED) $$(AS_APPLE) $(AS_$(1)) -Wall $$(CFLAGS) $$(SANITIZE_FLAGS) -MMD -MP \
		-c -o $$@ $$<

# The client beside it starts it as its embedded agent.
$(FAKE)/tests/$(1)/vmagent: $(BUILD)/obj/agent/main.o $$(FAKE_MAC_$(1)) $(FAKE)/agent.a $(BUILD)/obj/common.a
	@mkdir -p $$(@D)
	tests/fakes/check-imports.sh $$(MACH_OBJECTS_$(1))
	$$(LINK) $(FAKE_WRAPS) $$(AGENT_LIBS) -ljansson $$(COMMON_LIBS)

$(FAKE)/tests/$(1)/vmclient: $(BUILD)/bin/vmclient
	@mkdir -p $$(@D)
	cp $$< $$@

$(FAKE)/tests/$(1)/test_%: $(BUILD)/obj/tests/fakes/linux/test_%.o $(BUILD)/obj/tests/fakes/linux/harness.o \
		$$(FAKE_MAC_$(1)) $(BUILD)/obj/support.a $(FAKE)/agent.a $(BUILD)/obj/viewer.a $(BUILD)/obj/common.a
	@mkdir -p $$(@D)
	$$(LINK) $(FAKE_WRAPS) $$(AGENT_LIBS) $$(VIEWER_LIBS) $$(COMMON_LIBS) $$(CHECK_LIBS)
endef
$(foreach cpu,$(FAKE_CPUS),$(eval $(call fake_mac,$(cpu))))

.PHONY: test-darwin fake-mac-programs run-fake-mac
test-darwin:
	$(INSTALL_DEPS) test
	$(INSTALL_DEPS) zig
	$(MAKE) $(SUB_MAKE_FLAGS) run-fake-mac

fake-mac-programs: $(FAKE_SUITES) $(foreach cpu,$(FAKE_CPUS),$(addprefix $(FAKE)/tests/$(cpu)/,vmagent vmclient)) \
		$(BUILD)/tests/macho/fat

run-fake-mac: fake-mac-programs
	tests/run.sh $(JOBS) $(FAKE_SUITES)

ifeq ($(OS),linux)
# The macOS recorder's sources over a fake libSystem, in a program and in a vmagent of their own.
LIBSYSTEM := $(BUILD)/tests/libsystem
LIBSYSTEM_FAKES := tests/fakes/libsystem/linux
# Short enough for a socket's address, wherever the checkout is.
LIBSYSTEM_SOCKETS := /tmp/vmsnap-sockets-$(shell id -u)-$(firstword $(shell echo '$(abspath $(BUILD))' | cksum))
LIBSYSTEM_FLAGS = $(BASE_FLAGS) $(TEST_WARNINGS) -I$(LIBSYSTEM)/include -isystem $(FAKE_SDK) -DVMS_SOCKET_FOLDER='"$(LIBSYSTEM_SOCKETS)"' -g -MMD -MP
LIBSYSTEM_HEADERS := libproc.h mach/mach.h mach-o/dyld.h mach-o/loader.h malloc/malloc.h sys/event.h sys/sysctl.h
libsystem_objects = $(patsubst %.c,$(BUILD)/obj/libsystem/%.o,$(1))

test-programs: $(addprefix $(LIBSYSTEM)/,program bin/vmagent bin/vmclient)
$(BUILD)/obj/tests/e2e/linux/test_recorder_darwin.o $(BUILD)/obj/lint/tests/e2e/linux/test_recorder_darwin.c.tidy: \
	CPPFLAGS += -DVMS_SOCKET_FOLDER='"$(LIBSYSTEM_SOCKETS)"'

# Apple's headers are empty here. The library is too, since the program has it linked in.
$(LIBSYSTEM)/ready:
	mkdir -p $(LIBSYSTEM)/bin $(LIBSYSTEM)/lib/vmsnap $(addprefix $(LIBSYSTEM)/include/,$(dir $(LIBSYSTEM_HEADERS)))
	touch $(addprefix $(LIBSYSTEM)/include/,$(LIBSYSTEM_HEADERS)) $(LIBSYSTEM)/lib/vmsnap/libvmsnap-recorder.dylib $@

# Unoptimised, so that every function has a frame, as on a Mac.
$(BUILD)/obj/libsystem/%.o: %.c $(LIBSYSTEM)/ready
	@mkdir -p $(@D)
	$(CC) $(LIBSYSTEM_FLAGS) -O0 -fPIE $(if $(findstring /darwin/,$<),-include $(LIBSYSTEM_FAKES)/libsystem.h) -c -o $@ $<

$(LIBSYSTEM)/program: $(call libsystem_objects,$(wildcard agent/recorder/library/*.c agent/recorder/library/darwin/*.c \
		$(LIBSYSTEM_FAKES)/*.c) agent/recorder/abi/socket.c agent/recorder/abi/darwin/socket.c)
	$(CC) -pie -rdynamic -Wl,--build-id=md5 -o $@ $^ -ldl -lpthread

# The objects come first, so that Linux's are never taken from the archive.
$(LIBSYSTEM)/bin/vmagent: $(call libsystem_objects,$(wildcard agent/recorder/abi/darwin/*.c agent/recorder/keeper/darwin/*.c \
		agent/recorder/inject/darwin/*.c agent/sources/recorder/darwin/*.c) $(LIBSYSTEM_FAKES)/kernel.c \
		$(FAKE_CORE_FOUNDATION)) \
		$(addprefix $(BUILD)/obj/,agent/main.o agent.a common.a)
	$(LINK) -Wl,--wrap=vms_sandbox_enter $(AGENT_LIBS) $(COMMON_LIBS) -ldl

$(LIBSYSTEM)/bin/vmclient: $(BUILD)/bin/vmclient $(LIBSYSTEM)/ready
	cp $< $@
endif
