/* Mach-O files with just enough in them for `vmagent run` to judge. */
#pragma once

#include "common/symbols/macho.h"

enum { RESTRICTED = 0x800, VALIDATING = 0x2000, HARDENED = 0x10000, ARM64E = 2 };

/* The CPU is arm64 unless it is given. */
struct image {
    uint32_t cpu, subtype, flags;
    uint8_t platform;
    const char *team, *entitlements, *segment;
};

/* Writes a fat file of one or two images, and returns its name. */
const char *vms_test_mac_program(const char *name, struct image first, const struct image *second);
