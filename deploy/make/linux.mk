OTHER_OS := darwin
OS_CPPFLAGS := -D_GNU_SOURCE
OS_LDFLAGS := -Wl,--as-needed -Wl,-z,relro,-z,now
OS_LIBS := -ldw -lelf -liberty
CURSES_LIBS = $(shell pkg-config --libs ncursesw)
MBEDTLS_CRYPTO_LIB ?= -lmbedcrypto

# The recorder uses glibc's loader. musl has no macro of its own to ask for.
ifeq ($(shell $(CC) -dM -E -include limits.h -x c /dev/null 2>/dev/null | grep -c 'define __GLIBC__'),0)
ifneq ($(shell command -v $(firstword $(CC))),)
WITHOUT_RECORDER := yes
OS_CPPFLAGS += -DVMS_WITHOUT_RECORDER
endif
endif
