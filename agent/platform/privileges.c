/* With this, getgroups on macOS would list the groups that the user belongs to, and not those that we have. */
#undef _DARWIN_C_SOURCE

#include "agent/platform/privileges.h"

#include <grp.h>
#include <unistd.h>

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
    if (geteuid() != 0 || owner.user == 0)
        return true;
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

bool vms_become_owner_of(const struct vms_target *target, struct vms_error *err)
{
    return become(vms_target_owner(target), err);
}

bool vms_become_user(uid_t user, gid_t group, struct vms_error *err)
{
    return become((struct vms_owner){user, &group, 1}, err);
}
