/* With this, getgroups on macOS would list the groups that the user belongs to, and not those that we have. */
#undef _DARWIN_C_SOURCE

#include "agent/platform/privileges.h"

#include <errno.h>
#include <grp.h>
#include <unistd.h>

#include "agent/platform/darwin/kernel.h"
#include "common/base/text.h"
#include "common/base/user.h"

#define NOBODY ((uid_t)-2)

const bool vms_has_sandbox = false;
static bool was_root;

static bool has_group(const struct vms_owner *owner, gid_t group)
{
    for (size_t i = 0; i < owner->group_count; i++)
        if (owner->groups[i] == group)
            return true;
    return false;
}

static bool is_only(const struct vms_owner *owner)
{
    VMS_AUTO_FREE gid_t *groups = vms_alloc(owner->group_count, sizeof *groups);
    int count = getgroups((int)owner->group_count, groups);
    for (int i = 0; i < count; i++)
        if (!has_group(owner, groups[i]))
            return false;
    return count > 0 && getuid() == owner->user && geteuid() == owner->user && getgid() == owner->groups[0] &&
           getegid() == owner->groups[0] && setuid(0) != 0;
}

static bool become(struct vms_owner owner, struct vms_error *err)
{
    static const char hint[] = "let the agent change its user and groups, or run it as the owner of the process";
    /* The count is an int on macOS, and a size_t on Linux. */
    if (setgroups((uint16_t)owner.group_count, owner.groups) != 0 || setgid(owner.groups[0]) != 0 ||
        setuid(owner.user) != 0 || !vms_platform_forbid_inspection()) {
        vms_fail_errno(err, "become", "the owner of the process");
        return vms_hint(err, "%s", hint);
    }
    return is_only(&owner) ||
           vms_fail(err, VMS_ERR_FAILED, hint, "the worker still has root's rights after becoming user %u", owner.user);
}

bool vms_drop_privileges(struct vms_owner owner, struct vms_error *err)
{
    if (geteuid() != 0)
        return true;
    was_root = true;
    if (owner.user != 0)
        return become(owner, err);
    /* Whoever ran sudo may have the program and its symbols in a folder that only they can enter. */
    const char *sudoer = getenv("SUDO_UID");
    uint64_t id = 0;
    uid_t user = sudoer && vms_parse_u64(sudoer, &id) && (uid_t)id ? (uid_t)id : NOBODY;
    return become((struct vms_owner){user, &(gid_t){vms_user_of(user).group}, 1}, err);
}

bool vms_sandbox_enter(struct vms_error *err)
{
    (void)err;
    return true;
}

bool vms_is_sandboxed(void)
{
    return false;
}

uid_t vms_agent_user(void)
{
    return was_root ? 0 : geteuid();
}

bool vms_must_be_named_as_tracer(void)
{
    return false;
}

bool vms_platform_forbid_inspection(void)
{
    /* The kernel gives only root a task port for a process that has changed its user. */
    errno = EPERM;
    return vms_kernel_we_changed_user();
}
