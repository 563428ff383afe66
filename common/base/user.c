#include "common/base/user.h"

#include <pwd.h>
#include <stdio.h>

enum { NO_GROUP = 65534 };

struct vms_user vms_user_of(uid_t id)
{
    char storage[2 * PATH_MAX];
    struct passwd entry, *found = NULL;
    getpwuid_r(id, &entry, storage, sizeof storage, &found);
    struct vms_user user = {.is_listed = found != NULL, .group = found ? found->pw_gid : NO_GROUP, .home = "."};
    snprintf(user.name, sizeof user.name, "%u", id);
    if (found) {
        snprintf(user.name, sizeof user.name, "%s", found->pw_name);
        snprintf(user.home, sizeof user.home, "%s", found->pw_dir);
    }
    return user;
}
