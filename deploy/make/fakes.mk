# `make test-darwin` runs the macOS back end on Linux, against the fake Mac in tests/fakes, once for each CPU.
#
# The fake kernel, and the sources that include darwin/mach.h, are compiled against Apple's headers. The rest of the
# back end is plain POSIX, and is compiled as usual.

FAKE := $(BUILD)/fake
FAKE_CPUS := arm64 x86_64
BACK_END_SOURCES := $(wildcard agent/platform/darwin/*.c) common/symbols/darwin/demangle.c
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

$(FAKE)/agent.a: $(filter-out $(BUILD)/obj/agent/platform/linux/%,$(AGENT_OBJECTS))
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
