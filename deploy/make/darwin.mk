OTHER_OS := linux
ifndef BREW_PREFIX
BREW_PREFIX := $(shell brew --prefix 2>/dev/null)
endif
# Otherwise the programs would need the release that built them. Homebrew sets its own.
export MACOSX_DEPLOYMENT_TARGET ?= 13.0
OS_CPPFLAGS := -D_DARWIN_C_SOURCE -isystem $(BREW_PREFIX)/include
OS_LDFLAGS := -L$(BREW_PREFIX)/lib
OS_LIBS :=
OS_AGENT_LIBS := -ljansson -framework CoreFoundation
OS_VIEWER_LIBS := -liconv
# Constants are enumerators here, and clang alone objects to their meeting a double.
WARNINGS += -Wno-enum-float-conversion
# The system's, which has the wide functions in it.
CURSES_LIBS := -lncurses
# mbedTLS 4 renamed its crypto library.
MBEDTLS_CRYPTO_LIB ?= $(if $(wildcard $(BREW_PREFIX)/lib/libtfpsacrypto.*),-ltfpsacrypto,-lmbedcrypto)

# `make static` builds programs in build/static that load only Apple's libraries. A root daemon must be one, because
# Homebrew's belong to an ordinary user. Apple's linker prefers a dylib, so it is shown a folder of archives alone.
ARCHIVES := $(BUILD)/static/archives
ARCHIVE_NAMES = nng mbedtls mbedx509 $(MBEDTLS_CRYPTO_LIB:-l%=%) protobuf-c zstd jansson

.PHONY: static static-archives
static:
	deploy/install-deps.sh static
	$(MAKE) --no-print-directory static-archives
	$(MAKE) --no-print-directory -j$(JOBS) BUILD=$(BUILD)/static OS_LDFLAGS=-L$(ARCHIVES) all

# Linked afresh, so that an upgrade of a library gets in.
static-archives: $(patsubst %,$(ARCHIVES)/lib%.a,$(ARCHIVE_NAMES))
	rm -rf $(BUILD)/static/bin

$(ARCHIVES)/lib%.a:
	@test -f $(BREW_PREFIX)/lib/$(@F) || { echo 'Homebrew has no $(@F): put one in $(@D)' >&2; exit 1; }
	@mkdir -p $(@D)
	ln -sf $(BREW_PREFIX)/lib/$(@F) $@

# Homebrew has nng only as a dylib, but can unpack its source.
$(ARCHIVES)/libnng.a: $(BREW_PREFIX)/include/nng/nng.h
	rm -rf $(@D)/nng && mkdir -p $(@D)/nng
	brew unpack --destdir=$(@D)/nng nng
	cmake -S $(@D)/nng/nng-* -B $(@D)/nng/build -DCMAKE_BUILD_TYPE=Release -DBUILD_SHARED_LIBS=OFF \
		-DNNG_ENABLE_TLS=OFF -DNNG_TESTS=OFF -DNNG_TOOLS=OFF >/dev/null
	MAKEFLAGS= cmake --build $(@D)/nng/build --parallel $(JOBS) >/dev/null
	mv $(@D)/nng/build/libnng.a $@
	rm -rf $(@D)/nng
