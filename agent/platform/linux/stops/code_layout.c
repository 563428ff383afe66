#include "agent/platform/linux/stops/code_layout.h"

#include "agent/platform/linux/stops/trampoline.h"
#include "common/base/text.h"

static bool is_libc(const struct vms_module *module)
{
    const char *name = vms_basename(module->path);
    return vms_starts_with(name, "libc.so") || vms_starts_with(name, "libc-2.") || vms_starts_with(name, "ld-musl-");
}

struct vms_code_layout vms_code_layout_of(struct vms_target *target)
{
    struct vms_code_layout code = {0};
    /* Only code that is never unloaded will do, and the vdso best, since it is no file's. */
    VMS_EACH(module, &target->live->modules) {
        bool is_vdso = !module->inode, stays = is_vdso || is_libc(module) || module == target->live->modules.items;
        uint64_t room = stays && (is_vdso || !code.trampoline) ? vms_trampoline_room(target, module) : 0;
        if (room)
            code.trampoline = room;
        if (is_libc(module)) {
            code.libc_start = module->start;
            code.libc_end = module->end;
        }
    }
    return code;
}
