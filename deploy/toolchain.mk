# Sets up, in TOOLCHAIN, what a Linux machine needs to check the macOS build and the build with mbedTLS 4.
# install-deps.sh runs this. The libraries are unoptimised and get no security updates: they are not for shipping.

ifeq ($(TOOLCHAIN),)
$(error TOOLCHAIN must name a folder)
endif

ZIG := $(TOOLCHAIN)/zig/bin/zig
SOURCES := $(TOOLCHAIN)/sources
CPUS := arm64 x86_64
LIBRARIES := $(addsuffix .a,nng check jansson zstd protobuf-c mbedtls mbedx509 mbedcrypto) sqlite3.tbd z.tbd ncurses.tbd

.PHONY: zig cross mbedtls4
zig: $(TOOLCHAIN)/zig/ready
cross: $(foreach library,$(LIBRARIES),$(CPUS:%=$(TOOLCHAIN)/darwin-%/lib/lib$(library)))
mbedtls4: $(TOOLCHAIN)/mbedtls4/ready $(TOOLCHAIN)/plain-nng/lib/libnng.a

# Runs a command, and shows its output only if it fails.
quietly = { $(1); } >$@.log 2>&1 || { tail -n 40 $@.log; exit 1; }; rm -f $@.log

# From conda-forge

$(TOOLCHAIN)/zig/ready: PACKAGE := zig=0.15.2
$(TOOLCHAIN)/mbedtls4/ready: PACKAGE := mbedtls=4
$(TOOLCHAIN)/%/ready:
	@command -v micromamba >/dev/null || { echo 'micromamba is missing. It is one program with no dependencies:' \
		'put it on PATH as the installation page of the Mamba manual describes, and try again.' >&2; exit 1; }
	@echo 'Installing $(PACKAGE) from conda-forge in $(@D)'
	mkdir -p $(TOOLCHAIN)
	micromamba $(if $(wildcard $(@D)/conda-meta),install,create) -q -y -p $(@D) -c conda-forge $(PACKAGE) >/dev/null
	touch $@

# From the distribution's source packages, through a private copy of apt's list that names only the base release

SOURCE_PACKAGES := nng mbedtls protobuf-c libzstd jansson check
APT = apt-get -qq -o Dir::Etc::SourceList=$(SOURCES)/apt/sources.list -o Dir::Etc::SourceParts=- \
	-o Dir::State::Lists=$(SOURCES)/apt/lists -o Dir::Cache=$(SOURCES)/apt -o APT::Sandbox::User=$$(id -un)

$(SOURCES)/ready:
	@echo 'Fetching the source packages of $(SOURCE_PACKAGES)'
	rm -rf $(SOURCES) && mkdir -p $(SOURCES)/apt/lists/partial
	. /etc/os-release && apt-get indextargets --no-release-info --format 'deb-src $$(REPO_URI) $$(RELEASE) $$(COMPONENT)' \
		"Release: $$VERSION_CODENAME" 'Created-By: Packages' | sort -u >$(SOURCES)/apt/sources.list
	$(call quietly,cd $(SOURCES) && $(APT) update && $(APT) source --download-only $(SOURCE_PACKAGES))
	$(call quietly,cd $(SOURCES) && for p in $(SOURCE_PACKAGES); do dpkg-source -x $${p}_*.dsc $$p || exit 1; done)
	cd $(SOURCES) && rm -rf apt *.dsc *.tar.*
	touch $@

# A folder for each CPU, laid out as Homebrew's prefix is, with the compilers in bin/

prefix = $(patsubst %/,%,$(dir $(@D)))
# zig links its own sanitizer into unoptimised code unless told not to. On x86-64 it leaves no room for a signature.
compiler = $(ZIG) $(1) -target $(subst arm64,aarch64,$*)-macos.13.0 -fno-sanitize=undefined -Wl,-headerpad,0x1000

$(TOOLCHAIN)/darwin-%/bin/cc: $(TOOLCHAIN)/zig/ready
	@echo 'Building the libraries for macOS on $*'
	mkdir -p $(@D) $(prefix)/lib $(prefix)/include
	printf '#!/bin/sh\nexec %s "$$@"\n' '$(ZIG) ar --format=darwin' >$(@D)/ar
	printf '#!/bin/sh\nexec %s "$$@"\n' '$(call compiler,c++)' >$(@D)/c++
	printf '#!/bin/sh\nexec %s "$$@"\n' '$(call compiler,cc)' >$@
	chmod +x $(@D)/*

# $(call compile,FILES,FLAGS) makes the archive out of these files.
compile = rm -rf $@.objects && mkdir $@.objects && cd $@.objects && \
	for file in $(1); do $(prefix)/bin/cc -w -g0 $(2) -c $$file -o $${file\#\#*/}.o || exit 1; done && \
	$(prefix)/bin/ar qcs $@ *.o && rm -rf $@.objects
# $(call cmake,PACKAGE,OPTIONS) builds and installs it.
cmake = rm -rf $@.build && $(call quietly,cmake -S $(SOURCES)/$(1) -B $@.build -DCMAKE_INSTALL_PREFIX=$(prefix) \
	-DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_BUILD_TYPE=None $(2) && MAKEFLAGS= cmake --build $@.build --target install) && \
	rm -rf $@.build && touch $@
FOR_MACOS = -DCMAKE_SYSTEM_NAME=Darwin -DCMAKE_C_COMPILER=$(prefix)/bin/cc -DCMAKE_C_FLAGS='-w -g0' \
	-DCMAKE_AR=$(prefix)/bin/ar -DCMAKE_RANLIB=/bin/true -DCMAKE_INSTALL_NAME_TOOL=/bin/true
PLAIN_NNG := -DBUILD_SHARED_LIBS=OFF -DNNG_ENABLE_TLS=OFF -DNNG_TESTS=OFF -DNNG_TOOLS=OFF -DNNG_ENABLE_NNGCAT=OFF

LIB := $(TOOLCHAIN)/darwin-%/lib/lib
NEEDS := $(TOOLCHAIN)/darwin-%/bin/cc $(SOURCES)/ready

$(LIB)nng.a: $(NEEDS)
	$(call cmake,nng,$(FOR_MACOS) $(PLAIN_NNG))

# Check's own build wants a framework that zig lacks. Its header is the same on every system.
CHECK_HAS := FORK GETLINE GETPID GETTIMEOFDAY LOCALTIME_R MALLOC REALLOC MKSTEMP SIGACTION PTHREAD UNISTD_H SYS_WAIT_H \
	SYS_TIME_H STDINT_H DECL_ALARM DECL_LOCALTIME_R DECL_SETENV DECL_STRDUP DECL_STRSIGNAL SNPRINTF VSNPRINTF
$(LIB)check.a: $(NEEDS)
	cp /usr/include/check.h /usr/include/check_stdint.h $(prefix)/include
	: >$(SOURCES)/check/lib/config.h
	$(call compile,$(SOURCES)/check/src/*.c $(SOURCES)/check/lib/timer_*.c,-I$(prefix)/include -I$(SOURCES)/check/lib \
		$(CHECK_HAS:%=-DHAVE_%=1) -DSTRUCT_ITIMERSPEC_DEFINITION_MISSING -Dtimer_t=int)

$(LIB)jansson.a: $(NEEDS)
	$(call cmake,jansson,$(FOR_MACOS) -DJANSSON_BUILD_DOCS=OFF -DJANSSON_WITHOUT_TESTS=ON -DJANSSON_EXAMPLES=OFF)

$(LIB)zstd.a: $(NEEDS)
	cp $(SOURCES)/libzstd/lib/zstd.h $(SOURCES)/libzstd/lib/zstd_errors.h $(prefix)/include
	$(call compile,$(patsubst %,$(SOURCES)/libzstd/lib/%/*.c,common compress decompress),-DZSTD_DISABLE_ASM -DZSTD_NO_INLINE)

$(LIB)protobuf-c.a: $(NEEDS)
	mkdir -p $(prefix)/include/protobuf-c && cp $(SOURCES)/protobuf-c/protobuf-c/protobuf-c.h $(prefix)/include/protobuf-c
	$(call compile,$(SOURCES)/protobuf-c/protobuf-c/protobuf-c.c)

# All of mbedTLS goes into the first of its three libraries.
$(LIB)mbedtls.a: $(NEEDS)
	cp -R $(SOURCES)/mbedtls/include/mbedtls $(SOURCES)/mbedtls/include/psa $(prefix)/include
	$(call compile,$(SOURCES)/mbedtls/library/*.c,-I$(prefix)/include -I$(SOURCES)/mbedtls/library)

$(LIB)mbedx509.a $(LIB)mbedcrypto.a: $(LIB)mbedtls.a
	ln -sf libmbedtls.a $(@D)/libmbedx509.a && ln -sf libmbedtls.a $(@D)/libmbedcrypto.a

# What macOS ships needs only a header and a list of names, which the distribution's copy gives.
# $(call stub,FILE_ON_MACOS,LIBRARIES_HERE,PATTERN) lists their symbols, except those that match.
stub = listing=$$(nm -D --defined-only $(foreach name,$(2),$$(gcc -print-file-name=$(name)))) && \
	symbols=$$(echo "$$listing" | \
		awk 'NF == 3 && $$2 != "A" && $$3 !~ /$(or $(3),^$$)/ { sub(/@.*/, "", $$3); print "_" $$3 }' | paste -s -d , -) && \
	printf '%s\n' '--- !tapi-tbd' 'tbd-version: 4' 'targets: [ $*-macos ]' "install-name: '/usr/lib/$(1)'" 'exports:' \
		'  - targets: [ $*-macos ]' "    symbols: [ $$symbols ]" ... >$@

$(LIB)sqlite3.tbd: $(NEEDS)
	cp /usr/include/sqlite3.h $(prefix)/include
	$(call stub,libsqlite3.dylib,libsqlite3.so.0)

$(LIB)z.tbd: $(NEEDS)
	$(call stub,libz.1.dylib,libz.so.1)

# macOS 13 has ncurses 5.7, with the wide functions in it and no libncursesw.
$(LIB)ncurses.tbd: $(NEEDS)
	cp $(patsubst %,/usr/include/%.h,curses ncurses ncurses_dll unctrl term) $(prefix)/include
	$(call stub,libncurses.5.4.dylib,libncursesw.so.6 libtinfo.so.6,@.*_(5\.[89]|6\.[0-9]+)\.[0-9]+$$)

# The distribution's nng would bring its own mbedTLS into the process.
$(TOOLCHAIN)/plain-nng/lib/libnng.a: $(SOURCES)/ready
	@echo 'Building nng without TLS'
	mkdir -p $(@D)
	$(call cmake,nng,$(PLAIN_NNG))

.SECONDARY:
.DELETE_ON_ERROR:
$(V).SILENT:
