/* Whether macOS will load a library into a Mach-O program, as far as the two files tell. */
#pragma once

#include <stdint.h>

#include "common/base/error.h"

struct vms_mac {
    uint32_t cpu_type; /* VMS_MACHO_ARM64 or VMS_MACHO_X86_64 */
    bool is_protected; /* by System Integrity Protection */
};

/* Follows a script's #! line. A doubt is left in `err` without failing, and what cannot be read is left to exec. */
bool vms_signature_check(const char *program, const char *library, struct vms_mac mac, struct vms_error *err);
/* The same for an open file that another process will execute. That may choose any architecture that the Mac can run,
 * and has a working folder of its own. */
bool vms_signature_allows(int program, const char *library, struct vms_mac mac);
