/* A user's entry in the system's database. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

enum { VMS_LONGEST_USER_NAME = 256 };

struct vms_user {
    bool is_listed;
    gid_t group;                      /* nogroup if it is not listed */
    char name[VMS_LONGEST_USER_NAME]; /* its number if it is not listed */
    char home[PATH_MAX];              /* "." if it is not */
};

struct vms_user vms_user_of(uid_t id);
