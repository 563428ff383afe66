# The recorder for macOS. It uses the variables of recorder.mk, which is included before it.

ifeq ($(OS),darwin)
RECORDER := $(BUILD)/lib/vmsnap/libvmsnap-recorder.dylib
# Both CPUs in one file, since a Mac runs programs for either. The cross compiler builds one at a time.
RECORDER_ARCHITECTURES ?= $(if $(filter Darwin,$(shell uname -s)),-arch arm64 -arch x86_64)

all: $(RECORDER)

$(RECORDER): $(RECORDER_INPUTS) agent/recorder/darwin/layout.h
	@mkdir -p $(@D)
	$(CC) $(RECORDER_FLAGS) $(RECORDER_ARCHITECTURES) -fno-omit-frame-pointer -fno-optimize-sibling-calls -shared \
		-Wl,-install_name,@rpath/$(@F) -o $@ $(RECORDER_SOURCES)
endif
