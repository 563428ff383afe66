#include "tests/support/holder.h"
#include "tests/support/suite.h"

START_TEST(the_demo_ends_on_its_leak)
{
    const char *output = RUN_OK(VMS_SOURCE_DIR "/deploy/demo/run.sh", VMS_BUILD_DIR);
    const char *last_command = strrchr(output, '$');
    ASSERT_CONTAINS(last_command, "vmclient why");
    ASSERT_CONTAINS(last_command, "lost blocks");
    ASSERT_CONTAINS(strstr(last_command, "lost blocks"), "Allocated at  open_session");
    ck_assert_int_ne(access("home", F_OK), 0);
}
END_TEST

START_TEST(an_installed_copy_uses_only_its_own_files)
{
    const char *prefix = vms_test_path("a prefix"), *client = FORMAT("%s/bin/vmclient", prefix);
    unsetenv("MAKEFLAGS");
    RUN_OK("make", "-C", VMS_SOURCE_DIR, "-o", "all", "install", FORMAT("BUILD=%s", VMS_BUILD_DIR),
           FORMAT("PREFIX=%s", prefix));
    struct vms_test_process *holder = START(FORMAT("%s/bin/vmagent", prefix), "run", "--", TARGET("holder"));
    RUN_OK(client, "take", vms_test_await(holder, "ready "), "--name", "installed");
    ASSERT_CONTAINS(RUN_OK(client, "top", "installed"), "hold_large");
    const char *regions = RUN_OK(client, "--json", "regions", "installed");
    ASSERT_CONTAINS(regions, "a prefix/lib/vmsnap/");
    ASSERT_LACKS(regions, VMS_BUILD_DIR "/lib");
}
END_TEST

VMS_SUITE(the_demo_ends_on_its_leak, an_installed_copy_uses_only_its_own_files)
