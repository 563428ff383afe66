/* With this, getgroups on macOS would list the groups that the user belongs to, and not those that we have. */
#undef _DARWIN_C_SOURCE

#include "agent/capture/state.h"

#include <grp.h>
#include <unistd.h>

static bool is_only(uid_t user, gid_t group)
{
    gid_t groups[2];
    return getuid() == user && geteuid() == user && getgid() == group && getegid() == group &&
           getgroups(2, groups) == 1 && groups[0] == group && setuid(0) != 0;
}

bool vms_become_owner_of(const struct vms_target *target, struct vms_error *err)
{
    uid_t user;
    gid_t group;
    vms_target_owner(target, &user, &group);
    return vms_become_user(user, group, err);
}

bool vms_become_user(uid_t user, gid_t group, struct vms_error *err)
{
    if (geteuid() != 0 || user == 0)
        return true;
    static const char hint[] = "let the agent change its user and groups, or run it as the owner of the process";
    if (setgroups(1, &group) != 0 || setgid(group) != 0 || setuid(user) != 0 || !vms_platform_forbid_inspection()) {
        vms_fail_errno(err, "become", "the owner of the process");
        return vms_hint(err, "%s", hint);
    }
    return is_only(user, group) ||
           vms_fail(err, VMS_ERR_FAILED, hint, "the worker still has root's rights after becoming user %u", user);
}
