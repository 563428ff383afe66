OTHER_OS := linux
BREW_PREFIX ?= $(shell brew --prefix 2>/dev/null)
OS_CPPFLAGS := -D_DARWIN_C_SOURCE -isystem $(BREW_PREFIX)/include
OS_LDFLAGS := -L$(BREW_PREFIX)/lib
OS_LIBS :=
# mbedTLS 4 renamed its crypto library.
MBEDTLS_CRYPTO_LIB ?= $(if $(wildcard $(BREW_PREFIX)/lib/libtfpsacrypto.*),-ltfpsacrypto,-lmbedcrypto)
