#include <pwd.h>
#include <sys/stat.h>

#include "common/base/text.h"
#include "common/symbols/symbols.h"
#include "tests/support/linux/layout.h"
#include "tests/support/suite.h"

#define LONG_NAME "a name of more than fifteen bytes"

static Vms__ProcessInfo *described(pid_t pid, bool with_environment)
{
    struct vms_error err = {0};
    Vms__ProcessInfo *info;
    ASSERT_OK(vms_platform_describe(pid, with_environment, &vms_test_arena, &info, &err));
    return info;
}

static struct vms_target *opened(pid_t pid)
{
    struct vms_error err = {0};
    struct vms_target *target;
    ASSERT_OK(vms_target_open(vms_test_listed(pid), &target, &err));
    return target;
}

static struct vms_code_image image_at(struct vms_target *target, uint64_t address)
{
    VMS_AUTO_VEC vms_code_images images = {0};
    struct vms_error err = {0};
    ASSERT_OK(vms_target_images(target, &images, &err));
    VMS_EACH(image, &images) {
        if (image->start <= address && address < image->end)
            return *image;
    }
    ck_abort_msg("no image holds the address");
    abort();
}

/* The innermost function before the return address, or NULL. */
static const char *caller_in(struct vms_target *target, const struct vms_code_image *image, uint64_t address)
{
    VMS_AUTO_VEC vms_locations locations = {0};
    struct vms_error why = {0};
    struct vms_symbols *symbols = vms_target_symbols(target, image, &why);
    ck_assert(symbols || (*why.message && *why.hint));
    if (symbols)
        vms_symbols_lookup(symbols, address - 1 - image->load_address, &locations);
    return locations.count ? locations.items[0].function : NULL;
}

START_TEST(a_listed_process_has_its_facts)
{
    uint64_t before = vms_wall_clock_ns();
    pid_t pid = START_LAYOUT(LAYOUT)->pid;
    const Vms__Process *process = vms_test_listed(pid);
    ck_assert_str_eq(process->name, "layout");
    ck_assert_uint_eq(process->n_aliases, 0);
    ck_assert(vms_ends_with(process->path, "/targets/linux/layout"));
    ck_assert_str_eq(process->user, getpwuid(geteuid())->pw_name);
    ck_assert_uint_eq(process->parent_pid, (uint64_t)getpid());
    ck_assert(process->footprint >= 5 << 20 && process->footprint < 16 << 20);
    ck_assert(process->start_time_ns > before - 2 * VMS_SECOND && process->start_time_ns <= vms_wall_clock_ns());
    ck_assert_uint_eq(described(pid, false)->process->start_time_ns, process->start_time_ns);
}
END_TEST

START_TEST(a_process_keeps_the_whole_name_that_it_was_started_by)
{
    static const char *const names[] = {"link", "exactly-15-byte", LONG_NAME};
    for (size_t i = 0; i < VMS_COUNT(names); i++) {
        ck_assert_int_eq(symlink(LAYOUT, names[i]), 0);
        struct vms_test_process *layout = START_LAYOUT(vms_test_path(names[i]));
        ck_assert_str_eq(vms_test_listed(layout->pid)->name, names[i]);
        vms_test_layout_order(layout, "title");
        ck_assert_str_eq(vms_test_listed(layout->pid)->name, names[i]);
        vms_test_layout_order(layout, "rename");
        ck_assert_str_eq(vms_test_listed(layout->pid)->name, names[i]);
        ck_assert_str_eq(vms_test_listed(layout->pid)->aliases[0], "layout");
        ck_assert_uint_eq(described(layout->pid, false)->process->n_argv, 1);
    }
}
END_TEST

START_TEST(names_are_whole_without_the_right_to_read_memory)
{
    static const char script[] = "#!/bin/sh -e\necho ready\nread line\n";
    vms_test_write_file(LONG_NAME ".sh", script, strlen(script));
    ck_assert_int_eq(chmod(LONG_NAME ".sh", 0755), 0);
    ck_assert_int_eq(symlink(LAYOUT, LONG_NAME), 0);
    pid_t script_pid = START_LAYOUT("./" LONG_NAME ".sh")->pid;
    struct vms_test_process *layout = START_LAYOUT("./" LONG_NAME);
    vms_test_layout_order(layout, "hide");
    ck_assert_str_eq(vms_test_listed(script_pid)->name, LONG_NAME ".sh");
    vms_test_as_ordinary_user(true);
    ck_assert_str_eq(vms_test_listed(script_pid)->name, LONG_NAME ".sh");
    ck_assert_str_eq(vms_test_listed(layout->pid)->name, LONG_NAME);
    vms_test_as_ordinary_user(false);
}
END_TEST

START_TEST(zombies_kernel_threads_and_thread_ids_are_not_processes)
{
    struct vms_error err = {0};
    Vms__ProcessInfo *info;
    pid_t pid = START_LAYOUT(LAYOUT)->pid;
    ck_assert(
        !vms_platform_describe((pid_t)described(pid, false)->threads[1]->id, false, &vms_test_arena, &info, &err));
    vms_test_make_zombie(pid);
    ck_assert_ptr_null(vms_test_listed(pid));
    ck_assert(!vms_platform_describe(pid, false, &vms_test_arena, &info, &err));
    ck_assert_int_eq(err.code, VMS_ERR_GONE);
    ck_assert(!vms_test_listed(2) || strcmp(vms_test_listed(2)->name, "kthreadd") != 0);
}
END_TEST

START_TEST(a_process_outlives_its_first_thread)
{
    struct vms_test_process *layout = START_LAYOUT(LAYOUT);
    vms_test_send(layout, "leave\n");
    while (!strstr(vms_test_read_file(FORMAT("/proc/%d/stat", layout->pid), NULL), ") Z"))
        vms_sleep_ns(VMS_MILLISECOND);
    ck_assert(vms_test_listed(layout->pid)->has_footprint);
    VMS_SCOPED(vms_target_release) struct vms_target *target = opened(layout->pid);
    ck_assert(vms_target_is_alive(target));
    ck_assert(vms_ends_with(image_at(target, vms_test_layout_address(layout, "return")).path, "/layout"));
}
END_TEST

START_TEST(a_description_has_argv_threads_and_on_request_the_environment)
{
    setenv("FLAVOUR", "plain", 1);
    pid_t pid = START_LAYOUT(LAYOUT, "two words", "", "last")->pid;
    ck_assert_uint_eq(described(pid, false)->n_environment, 0);
    Vms__ProcessInfo *info = described(pid, true);
    ck_assert_uint_eq(info->n_missing, 0);
    ck_assert_uint_eq(info->process->n_argv, 4);
    ck_assert_str_eq(info->process->argv[1], "two words");
    ck_assert_str_eq(info->process->argv[3], "last");
    ck_assert_uint_eq(info->n_threads, 2);
    ck_assert_str_eq(info->threads[1]->name, "worker");
    ck_assert_str_eq(info->environment[info->n_environment - 1], "FLAVOUR=plain");
}
END_TEST

START_TEST(what_is_cut_or_withheld_is_reported)
{
    const char *large = FORMAT("%100000s", "");
    struct vms_test_process *layout = START_LAYOUT(LAYOUT, large, large, large, large);
    vms_test_layout_order(layout, "hide");
    vms_test_as_ordinary_user(true);
    Vms__ProcessInfo *info = described(layout->pid, true);
    vms_test_as_ordinary_user(false);
    ck_assert_uint_eq(info->process->n_argv, 4);
    ck_assert_uint_eq(info->n_missing, 2);
    ck_assert_str_eq(info->missing[0]->what, "argv");
    ASSERT_CONTAINS(info->missing[0]->why, "256");
    ck_assert_str_eq(info->missing[1]->what, "environment");
    ASSERT_CONTAINS(info->missing[1]->hint, "root");
}
END_TEST

START_TEST(a_reused_pid_is_another_process)
{
    struct vms_error err = {0};
    struct vms_target *target;
    Vms__Process *process = vms_test_listed(getpid());
    process->start_time_ns -= VMS_SECOND; /* as after a step of the clock */
    ASSERT_OK(vms_target_open(process, &target, &err));
    vms_target_destroy(target);
    process->start_id--;
    ck_assert(!vms_target_open(process, &target, &err));
    ck_assert_int_eq(err.code, VMS_ERR_GONE);
}
END_TEST

START_TEST(a_target_is_gone_once_it_executes_another_program)
{
    struct vms_test_process *layout = START_LAYOUT(LAYOUT);
    VMS_SCOPED(vms_target_release) struct vms_target *target = opened(layout->pid);
    ck_assert(vms_target_is_alive(target));
    vms_test_send(layout, "exec\n");
    vms_test_await(layout, "replaced");
    ck_assert(!vms_target_is_alive(target));
}
END_TEST

START_TEST(a_read_stops_at_the_first_unreadable_page)
{
    struct vms_test_process *layout = START_LAYOUT(LAYOUT);
    VMS_SCOPED(vms_target_release) struct vms_target *target = opened(layout->pid);
    uint64_t end = vms_test_layout_address(layout, "pattern") + (3 << 20);
    uint8_t bytes[100];
    ck_assert_uint_eq(vms_target_read(target, end - 10, bytes, sizeof bytes), 10);
    ck_assert_uint_eq(bytes[9], ((3 << 20) - 1) % 251);
    ck_assert_uint_eq(vms_target_read(target, UINT64_MAX - 10, bytes, sizeof bytes), 0);
}
END_TEST

START_TEST(a_replaced_program_is_still_named_from_the_file_that_runs)
{
    static const char *const builds[] = {LAYOUT, LAYOUT_NO_ID};
    for (size_t i = 0; i < 2 * VMS_COUNT(builds); i++) {
        RUN_OK("cp", builds[i % 2], "program");
        struct vms_test_process *layout =
            i < 2 ? START_LAYOUT("./program") : vms_test_layout_start_as_ordinary_user("./program");
        RUN_OK("cp", "--remove-destination", "/bin/sh", "program");
        uint64_t address = vms_test_layout_address(layout, "return");
        vms_test_as_ordinary_user(i >= 2);
        ck_assert_str_eq(vms_test_listed(layout->pid)->path, vms_test_path("program"));
        VMS_SCOPED(vms_target_release) struct vms_target *target = opened(layout->pid);
        struct vms_code_image image = image_at(target, address);
        ck_assert_str_eq(image.path, vms_test_path("program"));
        ck_assert_int_eq(image.build_id_size == 0, i % 2);
        ck_assert_pstr_eq(caller_in(target, &image, address), "inlined_caller");
        vms_test_as_ordinary_user(false);
    }
}
END_TEST

START_TEST(a_program_in_another_mount_namespace_is_named)
{
    ck_assert_int_eq(mkdir("inside", 0755), 0);
    SKIP_UNLESS(RUN("unshare", "--mount", "mount", "-t", "tmpfs", "none", "inside").status == 0, "mounting needs root");
    struct vms_test_process *layout =
        START_LAYOUT("unshare", "--mount", "sh", "-c",
                     "mount -t tmpfs none inside && cp \"$0\" inside/program && exec inside/program", LAYOUT_NO_ID);
    RUN_OK("cp", "/bin/sh", "inside/program");
    VMS_SCOPED(vms_target_release) struct vms_target *target = opened(layout->pid);
    uint64_t address = vms_test_layout_address(layout, "return");
    struct vms_code_image image = image_at(target, address);
    ck_assert_pstr_eq(caller_in(target, &image, address), "inlined_caller");
}
END_TEST

START_TEST(an_unloaded_image_is_named_only_by_a_file_with_its_build_id)
{
    struct vms_test_process *layout = START_LAYOUT(LAYOUT);
    VMS_SCOPED(vms_target_release) struct vms_target *source = opened(layout->pid);
    uint64_t address = vms_test_layout_address(layout, "return");
    struct vms_code_image image = image_at(source, address);

    VMS_SCOPED(vms_target_release) struct vms_target *target = opened(getpid());
    ck_assert_int_eq(mkfifo("fifo", 0600), 0);
    const char *wrong[] = {LAYOUT_NO_ID, "/bin/sh", vms_test_path("fifo"), "/dev/null", "/", "", NULL};
    for (size_t i = 0; i < VMS_COUNT(wrong); i++) {
        image.path = wrong[i];
        ck_assert_ptr_null(caller_in(target, &image, address));
    }
    image.path = LAYOUT;
    ck_assert_pstr_eq(caller_in(target, &image, address), "inlined_caller");
    image.path = LAYOUT_NO_ID;
    image.build_id_size = 0;
    ck_assert_ptr_null(caller_in(target, &image, address));
}
END_TEST

VMS_SUITE(a_listed_process_has_its_facts, a_process_keeps_the_whole_name_that_it_was_started_by,
          names_are_whole_without_the_right_to_read_memory, zombies_kernel_threads_and_thread_ids_are_not_processes,
          a_process_outlives_its_first_thread, a_description_has_argv_threads_and_on_request_the_environment,
          what_is_cut_or_withheld_is_reported, a_reused_pid_is_another_process,
          a_target_is_gone_once_it_executes_another_program, a_read_stops_at_the_first_unreadable_page,
          a_replaced_program_is_still_named_from_the_file_that_runs, a_program_in_another_mount_namespace_is_named,
          an_unloaded_image_is_named_only_by_a_file_with_its_build_id)
