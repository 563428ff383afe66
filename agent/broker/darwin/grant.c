/* A worker on macOS takes its own handles, and asks for nothing. */
#include "agent/broker/grant.h"

bool vms_grant_create(struct vms_scope scope, struct vms_grant **out, struct vms_error *err)
{
    (void)scope, (void)err;
    *out = NULL;
    return true;
}

void vms_grant_destroy(struct vms_grant *grant)
{
    (void)grant;
}

void vms_grant_release_threads(struct vms_grant *grant)
{
    (void)grant;
}

bool vms_grant_answer(struct vms_grant *grant, const struct vms_broker_call *call, const char *bytes, int fd,
                      struct vms_grant_answer *answer)
{
    (void)grant, (void)call, (void)bytes, (void)fd, (void)answer;
    return false;
}
