# The recorder for macOS. It uses the variables of recorder.mk, which is included before it.

ifeq ($(OS),darwin)
RECORDER := $(BUILD)/lib/vmsnap/libvmsnap-recorder.dylib
# Every architecture in one file, since a Mac runs programs for each. The cross compiler builds one at a time.
RECORDER_ARCHITECTURES ?= $(if $(filter Darwin,$(shell uname -s)),-arch arm64 -arch arm64e -arch x86_64)

all: $(RECORDER)

# With -g, Apple's compiler leaves a dSYM folder beside it, where `install` and `codesign` expect only files.
$(RECORDER): $(RECORDER_INPUTS) agent/recorder/darwin/layout.h
	@mkdir -p $(@D)
	$(CC) $(RECORDER_FLAGS) $(RECORDER_ARCHITECTURES) -fno-omit-frame-pointer -fno-optimize-sibling-calls -shared \
		-Wl,-install_name,@rpath/$(@F) -o $@ $(RECORDER_SOURCES)
	rm -rf $(BUILD)/$(@F).dSYM
	test ! -d $@.dSYM || mv $@.dSYM $(BUILD)
endif

ifeq ($(OS),linux)
# For tests: the same sources over a fake libSystem, in a program and in a vmagent of their own.
LIBSYSTEM := $(BUILD)/tests/libsystem
LIBSYSTEM_FAKES := tests/fakes/libsystem/linux
# Short enough for a socket's address, wherever the checkout is.
LIBSYSTEM_DOORS := /tmp/vmsnap-doors-$(shell id -u)-$(firstword $(shell echo '$(abspath $(BUILD))' | cksum))
LIBSYSTEM_FLAGS = $(BASE_FLAGS) $(TEST_WARNINGS) -I$(LIBSYSTEM)/include -DVMS_DOOR_FOLDER='"$(LIBSYSTEM_DOORS)"' -g -MMD -MP
LIBSYSTEM_HEADERS := libproc.h mach/mach.h mach-o/dyld.h mach-o/loader.h malloc/malloc.h sys/event.h sys/sysctl.h
libsystem_objects = $(patsubst %.c,$(BUILD)/obj/libsystem/%.o,$(1))

test-programs: $(addprefix $(LIBSYSTEM)/,program bin/vmagent bin/vmclient)
$(BUILD)/obj/tests/e2e/linux/test_recorder_darwin.o $(BUILD)/obj/lint/tests/e2e/linux/test_recorder_darwin.c.tidy: \
	CPPFLAGS += -DVMS_DOOR_FOLDER='"$(LIBSYSTEM_DOORS)"'

# Apple's headers are empty here. The library is too, since the program has it linked in.
$(LIBSYSTEM)/ready:
	mkdir -p $(LIBSYSTEM)/bin $(LIBSYSTEM)/lib/vmsnap $(addprefix $(LIBSYSTEM)/include/,$(dir $(LIBSYSTEM_HEADERS)))
	touch $(addprefix $(LIBSYSTEM)/include/,$(LIBSYSTEM_HEADERS)) $(LIBSYSTEM)/lib/vmsnap/libvmsnap-recorder.dylib $@

# Unoptimised, so that every function has a frame, as on a Mac.
$(BUILD)/obj/libsystem/%.o: %.c $(LIBSYSTEM)/ready
	@mkdir -p $(@D)
	$(CC) $(LIBSYSTEM_FLAGS) -O0 -fPIE $(if $(findstring /darwin/,$<),-include $(LIBSYSTEM_FAKES)/libsystem.h) -c -o $@ $<

$(LIBSYSTEM)/program: $(call libsystem_objects,$(wildcard agent/recorder/preload/*.c agent/recorder/preload/darwin/*.c \
		$(LIBSYSTEM_FAKES)/*.c) agent/recorder/door.c agent/recorder/darwin/door.c)
	$(CC) -pie -rdynamic -Wl,--build-id=md5 -o $@ $^ -ldl -lpthread

# The objects come first, so that Linux's are never taken from the archive.
$(LIBSYSTEM)/bin/vmagent: $(call libsystem_objects,$(wildcard agent/recorder/darwin/*.c) $(LIBSYSTEM_FAKES)/kernel.c) \
		$(addprefix $(BUILD)/obj/,agent/main.o agent.a common.a)
	$(LINK) $(AGENT_LIBS) $(COMMON_LIBS) -ldl

$(LIBSYSTEM)/bin/vmclient: $(BUILD)/bin/vmclient $(LIBSYSTEM)/ready
	cp $< $@
endif
