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

# At a fixed address and without a build id, unlike the usual build.
test-programs: $(BUILD)/tests/targets/linux/layout-no-id
$(BUILD)/tests/targets/linux/layout-no-id: tests/targets/linux/layout.c
	@mkdir -p $(@D) $(BUILD)/obj
	$(CC) -std=gnu11 $(TARGET_FLAGS) -no-pie -Wl,--build-id=none -o $@ $< -lpthread

# Libraries for the symbol tests. The stem is COMPILER-DWARF_VERSION; clang's are left out where it is absent.
ELF := $(BUILD)/tests/elf
ELF_BUILDS := gcc-2 gcc-4 gcc-5 $(if $(shell command -v clang),clang-4 clang-5)
test-programs: $(ELF_BUILDS:%=$(ELF)/%.so)
$(ELF)/%.so: tests/fixtures/symbols/shapes.cc
	@mkdir -p $(@D)
	$(firstword $(subst -, ,$*)) $(SHAPES_FLAGS) -gdwarf-$(lastword $(subst -, ,$*)) -ffunction-sections -fPIC -shared \
		-nostdlib -Wl,--build-id -o $@ $<

test-programs: $(BUILD)/tests/targets/linux/known_heap-no-rtti
$(BUILD)/tests/targets/linux/known_heap-no-rtti: tests/targets/linux/known_heap.cc
	@mkdir -p $(@D) $(BUILD)/obj
	$(CXX) -std=gnu++17 $(TARGET_FLAGS) -fno-rtti -o $@ $< -lpthread

# Its heap is at low addresses.
test-programs: $(BUILD)/tests/targets/linux/hider-no-pie
$(BUILD)/tests/targets/linux/hider-no-pie: tests/targets/linux/hider.c
	@mkdir -p $(@D) $(BUILD)/obj
	$(CC) -std=gnu11 $(TARGET_FLAGS) -no-pie -o $@ $< -lpthread
