# Works with GNU Make 3.81, which is what macOS has.
#
#   make            build into build/bin and build/lib
#   make demo       install what is missing, build, and find a leak
#   make test       install what is missing, build, and run the suites (ONLY=word picks some)
#   make lint       check format, lint and strict warnings; `make format` mends the first
#   make bench      measure speed and memory beside other tools (Linux)
#   make install    copy into PREFIX (and DESTDIR); `make uninstall` removes it

BUILD ?= build
PREFIX ?= /usr/local
ifndef OS
OS := $(shell uname -s | tr A-Z a-z)
endif
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
# protobuf-c calls protoc-c deprecated from 1.5.1, but an older one may be installed without protoc.
PROTOC_C ?= $(if $(and $(shell command -v protoc),$(shell command -v protoc-gen-c)),protoc,protoc-c)

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla
TEST_WARNINGS := -Wall -Wextra
GENERATED := $(BUILD)/gen
BASE_FLAGS = -std=gnu11 -I. -isystem $(GENERATED) $(OS_CPPFLAGS) $(CPPFLAGS)
# SANITIZE=address,undefined instruments the programs and the suites, but nothing that runs inside a target.
SANITIZE_FLAGS = $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
# The compiler for whatever SANITIZE instruments. The recorder and the programs that tests inspect keep CC.
PROGRAM_CC ?= $(CC)

.PHONY: all
all:

include deploy/make/$(OS).mk

# Code for one system lives in a folder named after it, at any depth.
sources_in = $(sort $(shell find $(1) -name '*.c' ! -path '*/$(OTHER_OS)/*' ! -path 'agent/recorder/library/*'))
objects_of = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

PROTO_SOURCES := $(patsubst proto/%.proto,$(GENERATED)/%.pb-c.c,$(wildcard proto/*.proto))
PROTO_STAMP := $(GENERATED)/stamp
COMMON_OBJECTS := $(call objects_of,$(call sources_in,common)) $(PROTO_SOURCES:.c=.o)
AGENT_OBJECTS := $(call objects_of,$(filter-out agent/main.c agent/doctor/test_program/%,$(call sources_in,agent)))
VIEWER_OBJECTS := $(call objects_of,$(filter-out viewer/main.c,$(call sources_in,viewer)))

COMMON_LIBS = -lnng -lmbedtls -lmbedx509 $(MBEDTLS_CRYPTO_LIB) -lprotobuf-c -lzstd -lz $(OS_LIBS) -lpthread -lm
AGENT_LIBS = -lsqlite3 $(OS_AGENT_LIBS)
VIEWER_LIBS = -ljansson -lsqlite3 $(CURSES_LIBS) $(OS_VIEWER_LIBS)
LINK = $(PROGRAM_CC) $(CFLAGS) $(SANITIZE_FLAGS) $(OS_LDFLAGS) $(LDFLAGS) -o $@ $^

PROGRAMS := $(BUILD)/bin/vmagent $(BUILD)/bin/vmclient
all: $(PROGRAMS)

$(BUILD)/bin/vmagent: $(BUILD)/obj/agent/main.o $(BUILD)/obj/agent.a $(BUILD)/obj/common.a
	@mkdir -p $(@D)
	$(LINK) $(AGENT_LIBS) $(COMMON_LIBS)

$(BUILD)/bin/vmclient: $(BUILD)/obj/viewer/main.o $(BUILD)/obj/viewer.a $(BUILD)/obj/common.a
	@mkdir -p $(@D)
	$(LINK) $(VIEWER_LIBS) $(COMMON_LIBS)

$(BUILD)/obj/common.a: $(COMMON_OBJECTS)
$(BUILD)/obj/agent.a: $(AGENT_OBJECTS)
$(BUILD)/obj/viewer.a: $(VIEWER_OBJECTS)
# Appended with q, since r would let an object replace another folder's of the same name.
$(BUILD)/obj/%.a:
	@mkdir -p $(@D) && rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/obj/%.o: %.c $(PROTO_STAMP)
	@mkdir -p $(@D)
	$(PROGRAM_CC) $(BASE_FLAGS) $(WARNINGS) $(CFLAGS) $(SANITIZE_FLAGS) -MMD -MP -c -o $@ $<

$(GENERATED)/%.o: $(PROTO_STAMP)
	$(PROGRAM_CC) $(BASE_FLAGS) $(CFLAGS) $(SANITIZE_FLAGS) -c -o $@ $(@:.o=.c)

$(PROTO_STAMP): $(wildcard proto/*.proto)
	@command -v $(PROTOC_C) >/dev/null || { echo 'protobuf-c is missing: run deploy/install-deps.sh' >&2; exit 1; }
	@mkdir -p $(@D)
	$(PROTOC_C) -Iproto --c_out=$(@D) $^
	@touch $@

include deploy/make/programs.mk deploy/make/install.mk
include tests/make/suites.mk tests/make/checks.mk tests/make/darwin_on_linux.mk
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)

.PHONY: clean
clean:
	rm -rf $(BUILD)

.SUFFIXES:
.SECONDARY:
.DELETE_ON_ERROR:
# `make V=1` shows the commands.
$(V).SILENT:
