/* The scripts in deploy/, staging into the scratch folder. Apple's commands and the service managers are stand-ins
 * that write their arguments to the file "calls". */
#include <sys/stat.h>

#include "tests/support/process.h"
#include "tests/support/suite.h"

#define INSTALL (VMS_SOURCE_DIR "/deploy/install-daemon.sh"), "--from", VMS_BUILD_DIR
#define UNINSTALL (VMS_SOURCE_DIR "/deploy/uninstall-daemon.sh")
#define SIGN (VMS_SOURCE_DIR "/deploy/sign.sh"), "--from", "signed"
#define DAEMON "root/opt/vmsnap/bin/vmagent"
#define PLIST "root/Library/LaunchDaemons/vmsnap.vmagent.plist"
#define UNIT "root/etc/systemd/system/vmagent.service"

static void symbol_cache(const char *name, const char *body)
{
    const char *path = FORMAT("tools/%s", name);
    const char *script = FORMAT("#!/bin/sh\necho \"%s $*\" >>'%s'\n%s\n", name, vms_test_path("calls"), body);
    vms_test_write_file(path, script, strlen(script));
    ck_assert_int_eq(chmod(path, 0755), 0);
}

static void stage(const char *system, const char *manager)
{
    umask(022);
    RUN_OK("mkdir", "root", "tools");
    setenv("DESTDIR", vms_test_path("root"), 1);
    setenv("PATH", FORMAT("%s:%s", vms_test_path("tools"), getenv("PATH")), 1);
    setenv("SERVICE_MANAGER", vms_test_path(FORMAT("tools/%s", manager)), 1);
    symbol_cache("uname", FORMAT("echo %s", system));
    symbol_cache(manager, "[ \"$1\" != print ]");
}

static void link_on_a_mac_with(const char *library)
{
    symbol_cache("otool", FORMAT("printf '%%s:\\n\\t%s (compatibility version 1.0.0, current version 1.0.0)\\n' \"$2\"",
                                 library));
}

static const char *file(const char *path)
{
    return vms_test_read_file(path, NULL);
}

START_TEST(a_mac_with_an_older_release_gets_no_daemon)
{
    stage("Darwin", "launchctl");
    symbol_cache("sw_vers", "echo 15.1");
    symbol_cache("ssh", "case $* in *uname*) echo Darwin ;; *old*sw_vers*) echo 14.7.2 ;; *sw_vers*) echo 26.0 ;; "
                        "*) cat >/dev/null; exit 1 ;; esac");
    const char *errors = RUN_FAILS(1, (VMS_SOURCE_DIR "/deploy/add-hosts.sh"), "--from", VMS_BUILD_DIR, "old", "new");
    ASSERT_CONTAINS(errors, "old has an older macOS than the 15.1");
    ASSERT_LACKS(errors, "copy the daemon to old");
    ASSERT_CONTAINS(errors, "cannot copy the daemon to new");
}
END_TEST

START_TEST(on_a_mac_the_key_outlives_an_upgrade_and_an_uninstall)
{
    stage("Darwin", "launchctl");
    link_on_a_mac_with("/usr/lib/libSystem.B.dylib");
    ASSERT_CONTAINS(RUN_OK(INSTALL), "SHA256:");
    const char *key = file("root/var/db/vmsnap/agent.key");
    RUN_OK(INSTALL, "--listen", "[::1]:7000", "--quota", "2G");
    ASSERT_CONTAINS(file(PLIST),
                    "<string>serve</string><string>--listen=[::1]:7000</string><string>--quota=2G</string>");
    ASSERT_CONTAINS(file("calls"), "launchctl bootstrap system /");
    ASSERT_CONTAINS(RUN_OK(DAEMON, "--version"), "vmagent ");

    RUN_OK(UNINSTALL);
    ck_assert(access("root/opt/vmsnap", F_OK) != 0 && access(PLIST, F_OK) != 0);
    ck_assert_str_eq(file("root/var/db/vmsnap/agent.key"), key);
}
END_TEST

START_TEST(a_daemon_that_a_user_could_change_is_refused)
{
    stage("Darwin", "launchctl");
    link_on_a_mac_with("/opt/homebrew/opt/nng/lib/libnng.1.dylib");
    ASSERT_CONTAINS(RUN_FAILS(1, INSTALL), "make static");
    link_on_a_mac_with("/usr/lib/libSystem.B.dylib");
    ck_assert_int_eq(chmod("root/opt", 0777), 0);
    ASSERT_CONTAINS(RUN_FAILS(1, INSTALL), "could replace the daemon");
    ASSERT_CONTAINS(RUN_FAILS(2, INSTALL, "--quota", "1G</string>"), "no value for --quota");
    ck_assert_str_eq(RUN_OK("ls", "root/opt"), "");
    ASSERT_LACKS(file("calls"), "launchctl");
}
END_TEST

START_TEST(a_bad_option_leaves_the_old_daemon_running)
{
    stage("Darwin", "launchctl");
    link_on_a_mac_with("/usr/lib/libSystem.B.dylib");
    ASSERT_CONTAINS(RUN_FAILS(2, INSTALL, "--quota", "lots"), "lots");
    ASSERT_CONTAINS(RUN_FAILS(2, INSTALL, "--listen", "127.0.0.1:99999"), "99999");
    ASSERT_LACKS(file("calls"), "launchctl");
}
END_TEST

START_TEST(under_systemd_a_run_path_that_users_can_write_is_refused)
{
    SKIP_UNLESS(access("/usr/bin/ldd", X_OK) == 0, "there is no ldd");
    stage("Linux", "systemctl");
    RUN_OK(INSTALL, "--quota", "2G");
    ASSERT_CONTAINS(file(UNIT), "\nExecStart=/opt/vmsnap/bin/vmagent serve --quota=2G\n");
    ASSERT_CONTAINS(file("calls"), "systemctl enable --now vmagent.service");

    static const char source[] = "int main(void) { return 0; }\n";
    vms_test_write_file("main.c", source, strlen(source));
    RUN_OK("mkdir", "-p", "other/bin", "other/lib/vmsnap");
    RUN_OK("cc", "main.c", "-o", "other/bin/vmagent", "-Wl,-rpath,/tmp");
    RUN_OK("cp", "main.c", "other/lib/vmsnap");
    ASSERT_CONTAINS(RUN_FAILS(1, INSTALL, "--from", "other"), "by writing to /tmp");
    ASSERT_CONTAINS(RUN_OK(DAEMON, "--version"), "vmagent ");

    RUN_OK(UNINSTALL);
    ASSERT_CONTAINS(file("calls"), "systemctl disable --now vmagent.service");
    ck_assert(access(UNIT, F_OK) != 0 && access("root/var/lib/vmsnap/agent.key", F_OK) == 0);
}
END_TEST

START_TEST(only_what_apple_accepts_becomes_the_archive)
{
    stage("Darwin", "launchctl");
    link_on_a_mac_with("/usr/lib/libSystem.B.dylib");
    RUN_OK("mkdir", "signed");
    RUN_OK("cp", "-R", VMS_BUILD_DIR "/bin", VMS_BUILD_DIR "/lib", "signed");
    symbol_cache("codesign", "");
    symbol_cache("ditto", ": >\"$5\"");
    symbol_cache("xcrun", "echo '  status: Invalid'");
    RUN_FAILS(2, SIGN, "--notarize", "lab", "-");
    ASSERT_CONTAINS(RUN_FAILS(1, SIGN, "--notarize", "lab", "Developer ID"), "did not accept");
    ck_assert_int_ne(access("signed/vmsnap.zip", F_OK), 0);
    symbol_cache("xcrun", "echo '  status: Accepted'");
    RUN_OK(SIGN, "--notarize", "lab", "Developer ID");
    ck_assert_int_eq(access("signed/vmsnap.zip", F_OK), 0);
    ASSERT_CONTAINS(file("calls"), "entitlements/vmagent.plist signed/bin/vmagent");
    ASSERT_CONTAINS(file("calls"), "--sign Developer ID signed/bin/vmclient");
}
END_TEST

VMS_SUITE(a_mac_with_an_older_release_gets_no_daemon, on_a_mac_the_key_outlives_an_upgrade_and_an_uninstall,
          a_daemon_that_a_user_could_change_is_refused, a_bad_option_leaves_the_old_daemon_running,
          under_systemd_a_run_path_that_users_can_write_is_refused, only_what_apple_accepts_becomes_the_archive)
