/* The recorder's unchanged macOS sources, from `vmagent run` to named stacks, over tests/fakes/libsystem. */
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "agent/recorder/abi/darwin/layout.h"
#include "agent/recorder/abi/socket.h"
#include "common/base/units.h"
#include "tests/support/mac_programs.h"
#include "tests/support/recording.h"

#define LIBSYSTEM VMS_BUILD_DIR "/tests/libsystem/"
static const char mac_agent[] = LIBSYSTEM "bin/vmagent", mac_client[] = LIBSYSTEM "bin/vmclient",
                  program[] = LIBSYSTEM "program";

enum { PAGE = 64 << 10 };

static const char *agent(void)
{
    mkdir(VMS_SOCKET_FOLDER, 0700);
    return mac_agent;
}

static pid_t suite_process;

static void remove_sockets(void)
{
    glob_t sockets;
    if (getpid() != suite_process) /* each test exits too */
        return;
    if (glob(VMS_SOCKET_FOLDER "/*", 0, NULL, &sockets) == 0) {
        for (size_t i = 0; i < sockets.gl_pathc; i++)
            unlink(sockets.gl_pathv[i]);
        globfree(&sockets);
    }
    rmdir(VMS_SOCKET_FOLDER);
}

__attribute__((constructor)) static void arrange_to_remove_sockets(void)
{
    suite_process = getpid();
    atexit(remove_sockets);
}

static json_t *last_heap(const char *scene)
{
    RUN_OK(agent(), "run", "-o", "last.vmsnap", program, scene);
    return CLIENT_JSON("top", "last.vmsnap");
}

static json_t *row_of(json_t *rows, const char *function)
{
    json_t *row = vms_test_find(rows, "frames.0.function", function);
    ck_assert_msg(row, "%s holds nothing", function);
    return row;
}

static uint64_t bytes_of(json_t *rows, const char *function)
{
    return vms_test_number(row_of(rows, function), "bytes");
}

static bool is_recorded(pid_t pid)
{
    json_t *rows = vms_test_json_lines(RUN_OK(mac_client, "--json", "ps", FORMAT("%d", pid)));
    return json_is_true(vms_test_at(rows, "0.recorded"));
}

START_TEST(every_call_that_libmalloc_logs_is_understood)
{
    pid_t pid = vms_test_ready(START(agent(), "run", program, "every-call"))->pid;
    RUN_OK(mac_client, "take", FORMAT("%d", pid), "-o", "live.vmsnap");
    json_t *rows = CLIENT_JSON("top", "live.vmsnap");
    ck_assert_uint_eq(bytes_of(rows, "plain_block"), 1000);
    ck_assert_uint_eq(bytes_of(rows, "cleared_block"), 300);
    ck_assert_uint_eq(bytes_of(rows, "grown_block"), 500000);
    ck_assert_uint_eq(bytes_of(rows, "threads_block"), 270);
    ck_assert_uint_eq(bytes_of(rows, "handlers_block"), 70);
    ck_assert_uint_eq(json_array_size(rows), 5);

    ck_assert_str_eq(vms_test_text(row_of(rows, "plain_block"), "frames.1.function"), "outer");
    ck_assert_str_eq(vms_test_text(row_of(rows, "plain_block"), "frames.4.function"), "main");
    ck_assert_uint_eq(json_array_size(vms_test_at(row_of(rows, "handlers_block"), "frames")), 1);
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "blocks", "live.vmsnap", "--function", "threads_block"), "loader");
}
END_TEST

START_TEST(a_late_realloc_spares_the_block_that_took_its_address)
{
    json_t *rows = last_heap("race");
    ck_assert_uint_eq(bytes_of(rows, "usurping_block"), 48);
    ck_assert_uint_eq(bytes_of(rows, "grown_block"), 500000);
    ck_assert_uint_eq(json_array_size(rows), 2);
}
END_TEST

START_TEST(a_realloc_is_one_step_in_each_of_its_forms)
{
    json_t *rows = last_heap("reallocs");
    ck_assert_uint_eq(bytes_of(rows, "first_block"), 20);
    ck_assert_uint_eq(bytes_of(rows, "emptied_block"), 0);
    ck_assert_uint_eq(bytes_of(rows, "zones_block"), 600);
    ck_assert_uint_eq(bytes_of(rows, "typed_block"), 7000);
    ck_assert_uint_eq(bytes_of(rows, "usurping_block"), 48);
    ck_assert_uint_eq(json_array_size(rows), 5);
    /* Another thread had a part of the old block by then. */
    rows = CLIENT_JSON("top", "midway");
    ck_assert_uint_eq(bytes_of(rows, "usurping_block"), 48);
    ck_assert_ptr_null(vms_test_find(rows, "frames.0.function", "outgrown_block"));
}
END_TEST

START_TEST(the_recorder_holds_no_pointer_that_would_hide_a_leak_from_apples_tool)
{
    ck_assert_uint_eq(bytes_of(last_heap("loses"), "plain_block"), 1000);
}
END_TEST

START_TEST(raw_mappings_follow_posix_and_mach_calls)
{
    json_t *rows = last_heap("mappings");
    ck_assert_uint_eq(bytes_of(rows, "mapped_pages"), 3 * PAGE);
    ck_assert_uint_eq(bytes_of(rows, "open_pages"), 2 * PAGE);
    ck_assert_uint_eq(bytes_of(rows, "mach_pages"), 5 * PAGE);
    ck_assert_uint_eq(json_array_size(rows), 3);
}
END_TEST

START_TEST(marked_pointers_are_stripped_and_wild_ones_end_the_stack)
{
    json_t *rows = last_heap("odd-frames");
    ck_assert_str_eq(vms_test_text(row_of(rows, "plain_block"), "frames.2.function"), "odd_frames");
    ck_assert_str_eq(vms_test_text(row_of(rows, "plain_block"), "frames.4.function"), "main");
    ck_assert_str_eq(vms_test_text(row_of(rows, "cleared_block"), "frames.-1.function"), "odd_frames");
}
END_TEST

START_TEST(a_frame_keeps_the_image_that_was_loaded_at_its_time)
{
    json_t *rows = last_heap("reload");
    ck_assert_uint_eq(json_array_size(rows), 2);
    ck_assert_uint_eq(bytes_of(rows, "plain_block"), 1000);
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "--json", "top", "last.vmsnap"), "second");
}
END_TEST

START_TEST(a_child_of_fork_inherits_the_table_and_leaves_its_parents_alone)
{
    ck_assert_uint_eq(bytes_of(last_heap("forks"), "childs_block"), 400);
    uint64_t parent = vms_test_number(CLIENT_JSON("show", "last.vmsnap"), "0.process.pid");
    json_t *rows = CLIENT_JSON("top", "last.vmsnap", "--process", FORMAT("%ju", (uintmax_t)parent));
    ck_assert_uint_eq(json_array_size(rows), 1);
    ck_assert_uint_eq(bytes_of(rows, "plain_block"), 2000);
    rows = CLIENT_JSON("top", "child");
    ck_assert_uint_eq(json_array_size(rows), 2);
    ck_assert_uint_eq(bytes_of(rows, "plain_block"), 1000);
    ck_assert_uint_eq(bytes_of(rows, "childs_block"), 400);
}
END_TEST

START_TEST(a_large_table_is_read_although_the_system_does_not_tell_its_memory)
{
    ck_assert_uint_eq(vms_test_number(row_of(last_heap("many"), "freed_block"), "blocks"), 200000);
}
END_TEST

START_TEST(a_destroyed_zone_takes_its_blocks_and_no_others)
{
    json_t *rows = last_heap("destroys-zone");
    ck_assert_uint_eq(json_array_size(rows), 1);
    ck_assert_uint_eq(bytes_of(rows, "plain_block"), 1000);
}
END_TEST

START_TEST(a_sample_estimates_what_is_live_and_keeps_nothing_that_was_freed)
{
    RUN_OK(agent(), "run", "--sample", "4K", "-o", "last.vmsnap", program, "churns");
    json_t *rows = CLIENT_JSON("top", "last.vmsnap");
    ck_assert_uint_eq(json_array_size(rows), 1);
    /* About 3,000 samples, so this is over eight standard deviations. */
    ck_assert_double_eq_tol((double)bytes_of(rows, "freed_block"), 200000 * 64, 200000 * 64 * 0.15);
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "show", "last.vmsnap"), "estimates");
}
END_TEST

START_TEST(the_program_does_not_see_the_recorder_in_its_environment)
{
    const char *environment = RUN_OK(agent(), "run", program, "exec", "env");
    ASSERT_LACKS(environment, VMS_INSERT_VARIABLE);
    ASSERT_LACKS(environment, VMS_KEEPER_VARIABLE);
    ck_assert(
        is_recorded(vms_test_ready(START(agent(), "run", "--follow-exec", program, "exec", program, "race"))->pid));

    setenv(VMS_INSERT_VARIABLE, "/own.dylib", 1);
    ASSERT_CONTAINS(RUN_OK(agent(), "run", program, "exec", "env"), VMS_INSERT_VARIABLE "=/own.dylib\n");
    ASSERT_CONTAINS(RUN_OK(agent(), "run", "--follow-exec", program, "exec", "env"), "recorder.dylib:/own.dylib\n");
    ASSERT_CONTAINS(RUN_OK(agent(), "run", program, "launch", "execve", "/usr/bin/env"), "recorder.dylib:/own.dylib\n");
}
END_TEST

/* Python's launcher uses the second way. */
START_TEST(an_exec_that_keeps_the_pid_is_followed)
{
    static const char *const ways[] = {"execve", "setexec"};
    for (size_t i = 0; i < VMS_COUNT(ways); i++) {
        ck_assert(is_recorded(vms_test_ready(START(agent(), "run", program, "launch", ways[i], program, "race"))->pid));
        RUN_OK(agent(), "run", "-o", "all.vmsnap", program, "launch", ways[i], program, "launch", ways[i], program,
               "destroys-zone");
        RUN_OK(VMCLIENT, "show", "all.vmsnap", "--fail-over", "1G");
        ck_assert_uint_eq(bytes_of(CLIENT_JSON("top", "all.vmsnap"), "plain_block"), 1000);
    }
    ASSERT_CONTAINS(RUN_OK(agent(), "run", "--sample", "4K", program, "launch", "cleared", "/usr/bin/env"),
                    "VMSNAP_SAMPLE=4096\n");
}
END_TEST

START_TEST(a_spawned_program_is_recorded_only_when_asked)
{
    RUN_OK(agent(), "run", "-o", "all.vmsnap", program, "launch", "spawn", program, "destroys-zone");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "show", "all.vmsnap", "--fail-over", "1G"), "--follow-exec");
    static const char *const ways[] = {"execve", "spawn", "setexec"};
    for (size_t i = 0; i < VMS_COUNT(ways); i++) {
        RUN_OK(agent(), "run", "--follow-exec", "-o", "all.vmsnap", program, "launch", ways[i], "/bin/true");
        ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "show", "all.vmsnap", "--fail-over", "1G"),
                        "did not start the recorder");
        RUN_OK(agent(), "run", "--follow-exec", "-o", "all.vmsnap", program, "launch", ways[i], program,
               "destroys-zone");
        RUN_OK(VMCLIENT, "show", "all.vmsnap", "--fail-over", "1G");
        ck_assert_uint_eq(bytes_of(CLIENT_JSON("top", "all.vmsnap"), "plain_block"), 1000);
    }
}
END_TEST

START_TEST(a_program_that_cannot_load_the_library_is_not_given_it)
{
    static const char installed[] = "bin/vmagent", strict[] = "./strict";
    RUN_OK("mkdir", "-p", "bin", "lib/vmsnap");
    RUN_OK("cp", agent(), "bin");
    vms_test_mac_program("lib/vmsnap/" VMS_RECORDER_LIBRARY, (struct image){.cpu = VMS_MACHO_X86_64}, NULL);
    vms_test_mac_program(strict, (struct image){.cpu = VMS_MACHO_X86_64, .flags = VALIDATING}, NULL);
    ck_assert_int_eq(chmod(strict, 0755), 0);
    ck_assert_int_eq(RUN("env", (VMS_INSERT_VARIABLE "=/own.dylib"), program, "launch", "execve", strict).status, 134);

    static const char *const ways[] = {"execve", "setexec", "spawn"};
    for (size_t i = 0; i < VMS_COUNT(ways); i++) {
        RUN_OK(installed, "run", program, "launch", ways[i], strict);
        RUN_OK(installed, "run", "--follow-exec", "-o", "all.vmsnap", program, "launch", ways[i], strict);
        ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "show", "all.vmsnap", "--fail-over", "1G"), "might not have loaded");
    }
    pid_t pid = vms_test_ready(START(installed, "run", program, "launch", "setexec", strict))->pid;
    RUN_OK(mac_client, "take", FORMAT("%d", pid), "-o", "live.vmsnap");
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "--json", "show", "live.vmsnap"), "its present program was executed without");
}
END_TEST

START_TEST(no_socket_file_is_left_behind)
{
    const char *environment = RUN_OK(agent(), "run", "--follow-exec", program, "exec", "env");
    uint64_t name = strtoull(strstr(environment, VMS_KEEPER_VARIABLE) + sizeof VMS_KEEPER_VARIABLE, NULL, 16);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, VMS_SOCKET_FOLDER "/" VMS_TABLE_LABEL "%016jx",
             (uintmax_t)name);
    while (access(address.sun_path, F_OK) == 0)
        vms_sleep_ns(20 * VMS_MILLISECOND);

    /* As a keeper that was killed long ago leaves it. */
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    ck_assert(bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && close(fd) == 0);
    ck_assert_int_eq(utimensat(AT_FDCWD, address.sun_path, (struct timespec[]){{1, 0}, {1, 0}}, 0), 0);
    ck_assert(!is_recorded(getpid()));
    ck_assert_int_ne(access(address.sun_path, F_OK), 0);
}
END_TEST

START_TEST(a_daemon_takes_over_the_socket_of_one_that_was_killed)
{
    for (int round = 0; round < 2; round++) {
        struct vms_test_process *daemon = START(agent(), "--listen", "127.0.0.1:0");
        vms_test_await(daemon, "listening on");
        RUN_OK(agent(), "run", program, "forks");
        vms_test_await(daemon, "(child) of itself");
        vms_test_finish(daemon, round ? SIGTERM : SIGKILL);
    }
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("list")), 2);
}
END_TEST

START_TEST(run_starts_the_program_that_a_bundle_names)
{
    static const char plist[] = "<plist><dict><key>CFBundleExecutable</key><string>Lab tool</string></dict></plist>";
    RUN_OK("mkdir", "-p", "My Lab.app/Contents/MacOS", "plain");
    vms_test_write_file("My Lab.app/Contents/Info.plist", plist, strlen(plist));
    ASSERT_CONTAINS(RUN_FAILS(127, agent(), "run", "My Lab.app"), "the bundle My Lab.app lacks the program");
    ASSERT_CONTAINS(RUN_FAILS(126, agent(), "run", "./plain"), "is not an executable file");
    RUN_OK("cp", program, "My Lab.app/Contents/MacOS/Lab tool");
    RUN_OK(agent(), "run", "-o", "app.vmsnap", "My Lab.app/", "race");
    ck_assert_str_eq(vms_test_text(CLIENT_JSON("show", "app.vmsnap"), "0.process.name"), "Lab tool");
}
END_TEST

VMS_SUITE(run_starts_the_program_that_a_bundle_names, every_call_that_libmalloc_logs_is_understood,
          a_late_realloc_spares_the_block_that_took_its_address,
          the_recorder_holds_no_pointer_that_would_hide_a_leak_from_apples_tool,
          raw_mappings_follow_posix_and_mach_calls, marked_pointers_are_stripped_and_wild_ones_end_the_stack,
          a_frame_keeps_the_image_that_was_loaded_at_its_time,
          a_child_of_fork_inherits_the_table_and_leaves_its_parents_alone,
          a_large_table_is_read_although_the_system_does_not_tell_its_memory,
          a_destroyed_zone_takes_its_blocks_and_no_others,
          a_sample_estimates_what_is_live_and_keeps_nothing_that_was_freed,
          the_program_does_not_see_the_recorder_in_its_environment, an_exec_that_keeps_the_pid_is_followed,
          a_realloc_is_one_step_in_each_of_its_forms, a_spawned_program_is_recorded_only_when_asked,
          a_program_that_cannot_load_the_library_is_not_given_it, no_socket_file_is_left_behind,
          a_daemon_takes_over_the_socket_of_one_that_was_killed)
