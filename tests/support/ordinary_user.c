#include "tests/support/ordinary_user.h"

#include <grp.h>
#include <limits.h>
#if __has_include(<sys/prctl.h>)
#include <sys/prctl.h>
#endif

#include "tests/support/process.h"
#include "tests/support/suite.h"

enum { ORDINARY_ID = 65534 };

void vms_test_become_ordinary_user(void)
{
    if (geteuid() != 0)
        return;
    RUN_OK("cp", "-R", VMS_BUILD_DIR "/bin", VMS_BUILD_DIR "/lib", ".");
    RUN_OK("chown", "-R", FORMAT("%d:%d", ORDINARY_ID, ORDINARY_ID), ".");
    ck_assert(setgroups(0, NULL) == 0 && setgid(ORDINARY_ID) == 0 && setuid(ORDINARY_ID) == 0);
#ifdef PR_SET_DUMPABLE
    /* The change of user has closed this process to all others, LeakSanitizer's among them. */
    ck_assert_int_eq(prctl(PR_SET_DUMPABLE, 1), 0);
#endif
    snprintf(vms_test_vmagent, PATH_MAX, "%s", vms_test_path("bin/vmagent"));
    snprintf(vms_test_vmclient, PATH_MAX, "%s", vms_test_path("bin/vmclient"));
}
