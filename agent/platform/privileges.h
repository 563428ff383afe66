/* How a worker loses the agent's privileges. linux/ and darwin/ implement it. */
#pragma once

#include "agent/platform/platform.h"

/* On Linux a worker enters a sandbox as it starts, and its broker opens every handle for it. On macOS a task port
 * belongs to the process that took it, so there is no sandbox, and a worker takes its own handles first. */
extern const bool vms_has_sandbox;
bool vms_sandbox_enter(struct vms_error *err);
bool vms_is_sandboxed(void);

/* For a worker that has its handles. Root becomes that owner, and for root's own process the user who ran sudo, or
 * else nobody. In a sandbox there is nothing left to lose. */
bool vms_drop_privileges(struct vms_owner owner, struct vms_error *err);

/* The user whose rights the agent has, which hints depend on. */
uid_t vms_agent_user(void);

/* Whether we can trace only a process that has named us, or one of our ancestors, as its tracer. */
bool vms_must_be_named_as_tracer(void);

/* Keeps the other processes of our user from reading our memory or taking our handles. False with errno. */
bool vms_platform_forbid_inspection(void);
