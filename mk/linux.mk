OTHER_OS := darwin
OS_CPPFLAGS := -D_GNU_SOURCE
OS_LDFLAGS := -Wl,--as-needed -Wl,-z,relro,-z,now
OS_LIBS := -ldw -lelf -liberty
MBEDTLS_CRYPTO_LIB ?= -lmbedcrypto

# At a fixed address and without a build id, unlike the usual build.
test-programs: $(BUILD)/tests/targets/linux/layout-no-id
$(BUILD)/tests/targets/linux/layout-no-id: tests/targets/linux/layout.c
	@mkdir -p $(@D) $(BUILD)/obj
	$(CC) -std=gnu11 $(TARGET_FLAGS) -no-pie -Wl,--build-id=none -o $@ $< -lpthread
