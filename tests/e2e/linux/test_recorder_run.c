/* `vmagent run`, and the lives that recorded programs lead. */
#include <elf.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>

#include "tests/support/holder.h"
#include "tests/support/recording.h"

#define ODD_LIVES TARGET("linux/odd_lives")

static pid_t await_child(struct vms_test_process *program)
{
    return (pid_t)strtol(vms_test_await(program, "child "), NULL, 10);
}

START_TEST(run_becomes_the_program)
{
    struct vms_test_process *program = START(VMAGENT, "run", "sh", "-c", "echo \"$$ $1\"; exit 7", "sh", "--help");
    struct vms_test_result result = vms_test_finish(program, 0);
    ck_assert_str_eq(result.out, FORMAT("%d --help\n", program->pid));
    ck_assert_str_eq(result.err, "");
    ck_assert_int_eq(result.status, 7);
}
END_TEST

START_TEST(the_program_finds_no_child_thread_signal_or_descriptor_of_the_recorders)
{
    pid_t pid = RECORD(ODD_LIVES, "alone")->pid, bare = vms_test_ready(START(ODD_LIVES, "alone"))->pid;
    ck_assert_str_eq(RUN_OK("ls", FORMAT("/proc/%d/task", pid)), FORMAT("%d\n", pid));
    ck_assert_str_eq(RUN_OK("ls", FORMAT("/proc/%d/fd", pid)), RUN_OK("ls", FORMAT("/proc/%d/fd", bare)));
    ck_assert_str_eq(RUN_OK("grep", "^Sig[BIC]", FORMAT("/proc/%d/status", pid)),
                     RUN_OK("grep", "^Sig[BIC]", FORMAT("/proc/%d/status", bare)));
}
END_TEST

START_TEST(what_cannot_be_recorded_is_refused_with_the_reason)
{
    ASSERT_CONTAINS(RUN_FAILS(1, VMAGENT, "run", TARGET("linux/parts/static")), "statically linked");

    const char *script = FORMAT("#!%s\n", TARGET("linux/parts/static"));
    vms_test_write_file("script", script, strlen(script));
    chmod("script", 0755);
    ASSERT_CONTAINS(RUN_FAILS(1, VMAGENT, "run", "./script"), "statically linked");

    size_t size;
    Elf64_Ehdr *header = (Elf64_Ehdr *)vms_test_read_file(TARGET("holder"), &size);
    header->e_machine = EM_SPARCV9;
    vms_test_write_file("foreign", header, size);
    chmod("foreign", 0755);
    ASSERT_CONTAINS(RUN_FAILS(126, VMAGENT, "run", "./foreign"), "another architecture");
}
END_TEST

START_TEST(a_setuid_program_is_refused)
{
    struct statvfs volume;
    SKIP_UNLESS(geteuid() == 0 && statvfs(".", &volume) == 0 && !(volume.f_flag & ST_NOSUID),
                "making another user's setuid program takes root");
    RUN_OK("cp", TARGET("holder"), "privileged");
    ck_assert(chown("privileged", 65534, 65534) == 0 && chmod("privileged", 04700) == 0);
    ASSERT_CONTAINS(RUN_FAILS(1, VMAGENT, "run", "./privileged"), "is setuid");
}
END_TEST

START_TEST(paths_may_have_spaces_and_an_existing_preload_is_kept)
{
    RUN_OK("mkdir", "-p", "my tools/bin", "my tools/lib/vmsnap");
    RUN_OK("cp", VMAGENT, "my tools/bin");
    ASSERT_CONTAINS(RUN_FAILS(1, "my tools/bin/vmagent", "run", "true"), "libvmsnap-recorder.so");
    RUN_OK("cp", FORMAT("%s/lib/vmsnap/libvmsnap-recorder.so", VMS_BUILD_DIR), "my tools/lib/vmsnap");
    const char *path = vms_test_path("my tools/a program with a name of more than 31 bytes");
    RUN_OK("cp", ODD_LIVES, path);
    setenv("LD_PRELOAD", TARGET("linux/parts/first.so"), 1);
    setenv("ASAN_OPTIONS", "verify_asan_link_order=0", 1);
    pid_t pid = vms_test_ready(START("my tools/bin/vmagent", "run", path, "many", "3"))->pid;

    const struct vms_test_heap *heap = vms_test_capture(pid);
    ASSERT_HOLDS(heap, "one_of_many", 3, 24);
    ck_assert_str_eq(vms_test_frame(heap, vms_test_share(heap, "one_of_many").first, 0)->image, path);
    ASSERT_CONTAINS(vms_test_read_file(FORMAT("/proc/%d/maps", pid), NULL), "/first.so");
}
END_TEST

START_TEST(children_are_recorded_as_their_own_processes)
{
    static const char *const ways[] = {"fork", "clone", "vfork", "posix_spawn"};
    for (size_t i = 0; i < VMS_COUNT(ways); i++) {
        struct vms_test_process *program = START(VMAGENT, "run", ODD_LIVES, "parent", ways[i]);
        const struct vms_test_heap *heap = vms_test_capture(await_child(program));
        ASSERT_HOLDS(heap, "in_child", 1, 32);
        ASSERT_HOLDS(heap, "in_parent", 0, 0);

        heap = vms_test_capture(program->pid);
        ASSERT_HOLDS(heap, "in_child", 0, 0);
        ASSERT_HOLDS(heap, "in_parent", 1, 31);
        ck_assert_int_eq(vms_test_finish(program, 0).status, 0);
    }
}
END_TEST

START_TEST(exec_starts_a_new_recording)
{
    const struct vms_test_heap *heap = vms_test_capture(await_child(START(VMAGENT, "run", ODD_LIVES, "replaced")));
    ASSERT_HOLDS(heap, "in_child", 1, 32);
    ASSERT_HOLDS(heap, "in_parent", 0, 0);
}
END_TEST

START_TEST(forking_while_another_thread_allocates_is_safe)
{
    const struct vms_test_heap *heap = vms_test_capture(RECORD(ODD_LIVES, "busy-forks")->pid);
    ASSERT_HOLDS(heap, "in_parent", 1, 31);
    ASSERT_HOLDS(heap, "in_child", 0, 0);
    ASSERT_HOLDS(heap, "churn", 0, 0);
}
END_TEST

START_TEST(recording_survives_closed_descriptors_and_a_new_user_and_folder)
{
    const struct vms_test_heap *heap = vms_test_capture(RECORD(ODD_LIVES, "daemonize")->pid);
    ASSERT_HOLDS(heap, "in_parent", 1, 31);
    ASSERT_HOLDS(heap, "afterwards", 1, 30);
}
END_TEST

START_TEST(unseen_blocks_and_calls_at_either_end_of_life_are_handled)
{
    const struct vms_test_heap *heap = vms_test_capture(RECORD(ODD_LIVES, "edges")->pid);
    ASSERT_HOLDS(heap, "in_parent", 0, 0);
    ASSERT_HOLDS(heap, "afterwards", 1, 30);
    ASSERT_HOLDS(heap, "while_exiting", 1, 35);
    ASSERT_HOLDS(heap, "before_constructors", 1, 34);
}
END_TEST

START_TEST(the_first_allocation_may_be_made_under_a_lock_of_the_c_librarys)
{
    const char *script = "LD_PRELOAD=\"$LD_PRELOAD $0\" exec basename /";
    ck_assert_str_eq(RUN_OK(VMAGENT, "run", "sh", "-c", script, TARGET("linux/parts/localized.so")), "/\n");
}
END_TEST

START_TEST(the_recorder_leaves_no_pointer_that_hides_the_last_leak)
{
    NEED_TO_READ_OTHERS();
    vms_test_forgo_system_debug_files();
    static const char *const ways[] = {"malloc", "calloc", "realloc", "aligned"};
    for (size_t i = 0; i < VMS_COUNT(ways); i++) {
        RUN_OK(VMAGENT, "run", "-o", "last.vmsnap", "--find-leaks", TARGET("linux/last_leak"), ways[i]);
        ck_assert_uint_eq(vms_test_number(CLIENT_JSON("leaks", "last.vmsnap"), "0.bytes"), 128);
    }
}
END_TEST

START_TEST(debug_files_may_be_kept_in_another_folder)
{
    const char *script = "mkdir -p \"kept$PWD\"; objcopy --only-keep-debug \"$0\" \"kept$PWD/bare.debug\"\n"
                         "objcopy --strip-all --add-gnu-debuglink=\"kept$PWD/bare.debug\" \"$0\" bare";
    RUN_OK("sh", "-ec", script, ODD_LIVES);
    const char *pid = FORMAT("%d", RECORD("./bare", "many", "5")->pid);
    vms_test_forgo_system_debug_files();
    ASSERT_LACKS(RUN_OK(VMCLIENT, "take", pid), "one_of_many");
    setenv("VMSNAP_DEBUG_DIR", vms_test_path("kept"), 1);
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "take", pid), "one_of_many");
}
END_TEST

START_TEST(a_block_over_4_gib_keeps_its_size)
{
    struct vms_test_process *program = RECORD(ODD_LIVES, "huge");
    SKIP_UNLESS(*vms_test_await(program, "granted ") == '1', "this machine will not lend 5 GiB");
    ASSERT_HOLDS(vms_test_capture(program->pid), "enormous", 1, UINT64_C(5) << 30);
}
END_TEST

START_TEST(the_peak_outlives_its_blocks)
{
    const struct vms_test_heap *heap = vms_test_capture(RECORD(ODD_LIVES, "peak")->pid);
    ck_assert_uint_eq(heap->totals.peak_bytes, heap->totals.bytes + 10000123);
}
END_TEST

START_TEST(a_peak_that_threads_reach_together_is_off_by_at_most_1_kib_each)
{
    const struct vms_test_heap *heap = vms_test_capture(RECORD(ODD_LIVES, "shared-peak")->pid);
    ck_assert_double_eq_tol((double)(heap->totals.peak_bytes - heap->totals.bytes), 8 * 1000 * 32, 9 * 1024);
}
END_TEST

START_TEST(a_child_of_a_large_parent_records_as_much_again)
{
    pid_t child = await_child(START(VMAGENT, "run", ODD_LIVES, "grown-parent", "100000"));
    ASSERT_HOLDS(vms_test_capture(child), "one_of_many", 200000, 1600000);
}
END_TEST

START_TEST(calls_from_a_signal_handler_that_interrupts_the_recorder_work_and_are_counted)
{
    const struct vms_test_heap *heap = vms_test_capture(RECORD(ODD_LIVES, "interrupted")->pid);
    ASSERT_HOLDS(heap, "in_parent", 0, 0);
    ASSERT_HOLDS(heap, "afterwards", 1, 30);
    ASSERT_CONTAINS(heap->missing, "they interrupted the recorder");
}
END_TEST

START_TEST(limits_on_address_space_and_file_size_do_no_harm)
{
    pid_t pid = RECORD("sh", "-c", "ulimit -v 500000; exec \"$0\" many 5", ODD_LIVES)->pid;
    ASSERT_HOLDS(vms_test_capture(pid), "one_of_many", 5, 40);
    ASSERT_HOLDS(vms_test_capture(RECORD(ODD_LIVES, "confined", "100000")->pid), "one_of_many", 100000, 800000);
    pid = RECORD("sh", "-c", "ulimit -f 100; exec \"$0\" many 5", ODD_LIVES)->pid;
    ASSERT_CONTAINS(vms_test_capture(pid)->missing, "on file size");
}
END_TEST

START_TEST(a_zombie_is_an_ordinary_error)
{
    pid_t pid = RECORD(ODD_LIVES, "alone")->pid;
    siginfo_t ended;
    ck_assert(kill(pid, SIGKILL) == 0 && waitid(P_PID, (id_t)pid, &ended, WEXITED | WNOWAIT) == 0);
    struct vms_error err = {0};
    ck_assert_ptr_null(vms_test_try_capture(pid, &err));
    ck_assert_int_eq(err.code, VMS_ERR_GONE);
}
END_TEST

VMS_SUITE(run_becomes_the_program, the_program_finds_no_child_thread_signal_or_descriptor_of_the_recorders,
          what_cannot_be_recorded_is_refused_with_the_reason, a_setuid_program_is_refused,
          paths_may_have_spaces_and_an_existing_preload_is_kept, children_are_recorded_as_their_own_processes,
          exec_starts_a_new_recording, forking_while_another_thread_allocates_is_safe,
          recording_survives_closed_descriptors_and_a_new_user_and_folder,
          unseen_blocks_and_calls_at_either_end_of_life_are_handled,
          the_first_allocation_may_be_made_under_a_lock_of_the_c_librarys,
          the_recorder_leaves_no_pointer_that_hides_the_last_leak, debug_files_may_be_kept_in_another_folder,
          a_block_over_4_gib_keeps_its_size, the_peak_outlives_its_blocks,
          a_peak_that_threads_reach_together_is_off_by_at_most_1_kib_each,
          a_child_of_a_large_parent_records_as_much_again,
          calls_from_a_signal_handler_that_interrupts_the_recorder_work_and_are_counted,
          limits_on_address_space_and_file_size_do_no_harm, a_zombie_is_an_ordinary_error)
