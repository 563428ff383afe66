# The library that `vmagent run` loads into a program. It is never sanitized, and exports only its hooks.

RECORDER_SOURCES := $(sort $(shell find agent/recorder/preload -name '*.c' ! -path '*/$(OTHER_OS)/*')) \
	agent/recorder/door.c agent/recorder/$(OS)/door.c $(wildcard agent/recorder/$(OS)/executable.c)
# A hook's path crosses several files, and link-time optimisation makes it one function.
RECORDER_CFLAGS ?= -O2 -g $(if $(filter linux,$(OS)),-flto=auto,-flto)
RECORDER_FLAGS = $(BASE_FLAGS) $(WARNINGS) $(RECORDER_CFLAGS) -fPIC -fvisibility=hidden -fasynchronous-unwind-tables
RECORDER_INPUTS := $(RECORDER_SOURCES) $(shell find agent/recorder/preload -name '*.h') \
	$(wildcard agent/recorder/*.h agent/recorder/$(OS)/*.h) common/base/linux/arm64.h

$(BUILD)/tests/targets/sampled: TARGET_LIBS = -lm

ifeq ($(OS),linux)
RECORDER := $(BUILD)/lib/vmsnap/libvmsnap-recorder.so
# The same with the unwinder that other CPUs use, so that it is tested too.
PORTABLE_RECORDER := $(BUILD)/tests/portable/libvmsnap-recorder.so

ifdef WITHOUT_RECORDER
.PHONY: no-recorder
all: no-recorder
no-recorder:
	@echo 'The recorder needs glibc, so it is left out: `vmagent run` will not work, and everything else will.'
else
all: $(RECORDER)
endif
test-programs: $(PORTABLE_RECORDER)

# Bound at once, so that no hook enters the loader. Its own system calls mind the program's seccomp filters.
$(PORTABLE_RECORDER): RECORDER_FLAGS += -DVMS_PORTABLE_UNWINDER
$(RECORDER) $(PORTABLE_RECORDER): $(RECORDER_INPUTS)
	@mkdir -p $(@D)
	$(CC) $(RECORDER_FLAGS) -Dsyscall=vms_kernel_call_for_exec -fno-plt -shared -static-libgcc \
		-Wl,-z,now,-z,relro,-z,defs,-z,nodelete -Wl,--exclude-libs,ALL -o $@ $(RECORDER_SOURCES) -ldl -lpthread

# Libraries and programs for its tests that are built in unusual ways.
RECORDER_PARTS := $(BUILD)/tests/targets/linux/parts
test-programs: $(addprefix $(RECORDER_PARTS)/,first.so second.so localized.so operators.so own_malloc static \
	deep.so bump.so bump unknown_name)

# Lazy binding alone takes more stack than its coroutine has.
$(BUILD)/tests/targets/linux/confined: TARGET_LIBS = -Wl,-z,now

$(RECORDER_PARTS)/first.so: PLUGIN_FLAGS = -DNAME=first_block -DFRAME=1000
$(RECORDER_PARTS)/second.so: PLUGIN_FLAGS = -DNAME=second_block -DFRAME=3000
$(RECORDER_PARTS)/first.so $(RECORDER_PARTS)/second.so: tests/targets/linux/parts/plugin.c
	@mkdir -p $(@D) $(BUILD)/obj
	$(CC) $(TARGET_FLAGS) $(PLUGIN_FLAGS) -shared -fPIC -o $@ $<

$(addprefix $(RECORDER_PARTS)/,localized.so deep.so bump.so): $(RECORDER_PARTS)/%.so: tests/targets/linux/parts/%.c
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
