OTHER_OS := darwin
OS_CPPFLAGS := -D_GNU_SOURCE
OS_LDFLAGS := -Wl,--as-needed -Wl,-z,relro,-z,now
OS_LIBS := -ldw -lelf -liberty
MBEDTLS_CRYPTO_LIB ?= -lmbedcrypto
