# What is built beside vmagent and vmclient.

# The library that `vmagent run` loads into a program. It is never sanitized, and exports only its hooks.

RECORDER_SOURCES := $(sort $(shell find agent/recorder/abi agent/recorder/library -name '*.c' ! -path '*/$(OTHER_OS)/*'))
# A hook's path crosses several files, and link-time optimisation makes it one function.
RECORDER_CFLAGS ?= -O2 -g $(if $(filter linux,$(OS)),-flto=auto,-flto)
RECORDER_FLAGS = $(BASE_FLAGS) $(WARNINGS) $(RECORDER_CFLAGS) -fPIC -fvisibility=hidden -fasynchronous-unwind-tables
RECORDER_INPUTS := $(RECORDER_SOURCES) $(shell find agent/recorder/abi agent/recorder/library -name '*.h')

ifeq ($(OS),linux)
RECORDER := $(BUILD)/lib/vmsnap/libvmsnap-recorder.so

ifdef WITHOUT_RECORDER
.PHONY: no-recorder
all: no-recorder
no-recorder:
	@echo 'The recorder needs glibc, so it is left out: `vmagent run` will not work, and everything else will.'
else
all: $(RECORDER)
endif

# Bound at once, so that no hook enters the loader. Its own system calls mind the program's seccomp filters.
LINK_RECORDER = $(CC) $(RECORDER_FLAGS) -Dsyscall=vms_kernel_call_for_exec -fno-plt -shared -static-libgcc \
	-Wl,-z,now,-z,relro,-z,defs,-z,nodelete -Wl,-soname,$(@F) -Wl,--exclude-libs,ALL -o $@ $(RECORDER_SOURCES) -ldl -lpthread
$(RECORDER): $(RECORDER_INPUTS)
	@mkdir -p $(@D)
	$(LINK_RECORDER)
endif

ifeq ($(OS),darwin)
RECORDER := $(BUILD)/lib/vmsnap/libvmsnap-recorder.dylib
# Every architecture in one file, since a Mac runs programs for each. The cross compiler builds one at a time.
RECORDER_ARCHITECTURES ?= $(if $(filter Darwin,$(shell uname -s)),-arch arm64 -arch arm64e -arch x86_64)

all: $(RECORDER)

# With -g, Apple's compiler leaves a dSYM folder beside it, where `install` and `codesign` expect only files.
$(RECORDER): $(RECORDER_INPUTS)
	@mkdir -p $(@D)
	$(CC) $(RECORDER_FLAGS) $(RECORDER_ARCHITECTURES) -fno-omit-frame-pointer -fno-optimize-sibling-calls -shared \
		-Wl,-install_name,@rpath/$(@F) -o $@ $(RECORDER_SOURCES)
	rm -rf $(BUILD)/$(@F).dSYM
	test ! -d $@.dSYM || mv $@.dSYM $(BUILD)
endif

# The child that `vmagent doctor` examines. It is never sanitized, since that would replace its allocator.

TEST_PROGRAM := $(BUILD)/lib/vmsnap/vmsnap-selftest
all: $(TEST_PROGRAM)

$(TEST_PROGRAM): agent/doctor/test_program/main.c agent/doctor/expected.h
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(WARNINGS) -O1 -rdynamic -o $@ $< -lpthread

# The report's page is embedded in vmclient.

REPORT_PAGE := $(GENERATED)/report_page

$(BUILD)/obj/viewer.a: $(REPORT_PAGE).o
$(REPORT_PAGE).o: $(REPORT_PAGE).c
$(REPORT_PAGE).c: viewer/report/embed.sh $(wildcard viewer/report/page/*)
	@mkdir -p $(@D)
	viewer/report/embed.sh >$@

# The program that `make demo` finds a leak in.
DEMO_PROGRAM := $(BUILD)/demo/leaky

$(DEMO_PROGRAM): deploy/demo/leaky.c
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -O2 -g $(OS_CPPFLAGS) $(WARNINGS) -o $@ $<

.PHONY: demo
demo:
	$(if $(WITHOUT_RECORDER),$(error The demo uses the recorder, which needs glibc; `make` builds everything else))
	deploy/install-deps.sh build
	$(MAKE) --no-print-directory -j$(JOBS) all $(DEMO_PROGRAM)
	deploy/demo/run.sh $(BUILD)
