/* Footprints of real processes against the kernel's own figures: shared pages, pools, trimmed heaps and peaks. */
#include <sys/stat.h>

#include "tests/support/agent.h"
#include "tests/support/suite.h"

#define SHARER TARGET("linux/sharer")
#define MIB (UINT64_C(1) << 20)

static struct vms_test_process *start(const char *mode)
{
    struct vms_test_process *program = START(SHARER, mode);
    vms_test_await(program, "ready");
    return program;
}

static json_t *take(const struct vms_test_process *program, const char *option, const char *file)
{
    RUN_OK(VMCLIENT, "take", FORMAT("%d", program->pid), "--no-store", "-o", file, option);
    return vms_test_at(CLIENT_JSON("show", file), "0");
}

static void copy_on_write(struct vms_test_process *program, int round)
{
    vms_test_send(program, "\n");
    vms_test_await(program, FORMAT("ready %d", round));
}

/* Within 3%, and the little that a process has besides what it was told to allocate. */
#define ASSERT_NEAR(actual, expected) \
    ck_assert_double_eq_tol((double)(actual), (double)(expected), 0.03 * (double)(expected) + MIB / 2.0)

static uint64_t sum_of(json_t *rows, const char *path)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < json_array_size(rows); i++)
        sum += (uint64_t)json_integer_value(vms_test_at(json_array_get(rows, i), path));
    return sum;
}

static uint64_t kernels_figure(json_t *processes, const char *key)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < json_array_size(processes); i++) {
        uintmax_t pid = vms_test_number(json_array_get(processes, i), "pid");
        const char *line = strstr(RUN_OK("cat", FORMAT("/proc/%ju/smaps_rollup", pid)), key);
        ck_assert_ptr_nonnull(line);
        sum += strtoull(line + strlen(key), NULL, 10) << 10;
    }
    return sum;
}

START_TEST(a_tree_counts_each_page_once)
{
    struct vms_test_process *program = start("prefork");
    json_t *shown = take(program, "--tree", "s.vmsnap"), *rows = CLIENT_JSON("top", "s.vmsnap", "--by", "process");
    uint64_t footprint = vms_test_number(shown, "footprint");
    ck_assert_uint_eq(json_array_size(rows), 4);
    ASSERT_NEAR(footprint, 48 * MIB);
    ASSERT_NEAR(footprint, kernels_figure(rows, "Pss_Anon:") + kernels_figure(rows, "Pss_Shmem:"));
    ck_assert(json_is_false(vms_test_at(shown, "plain_sum")));
    ck_assert_uint_eq(sum_of(rows, "footprint"), footprint);
    ASSERT_NEAR(sum_of(rows, "footprint_alone"), 4 * 48 * MIB);
    ASSERT_NEAR(vms_test_number(shown, "regions.dirty"), 48 * MIB);
    ASSERT_NEAR(vms_test_number(shown, "regions.resident"), kernels_figure(rows, "\nPss:"));
    ASSERT_NEAR(vms_test_number(shown, "footprint_parts.heap"), 32 * MIB);
    ASSERT_NEAR(vms_test_number(shown, "footprint_parts.shared"), 16 * MIB);
    ASSERT_NEAR(vms_test_number(shown, "footprint_parts.unexplained"), 0);
    ASSERT_NEAR(vms_test_number(shown, "heap.bytes") - vms_test_number(shown, "heap.overlap"), 32 * MIB);

    const char *text = RUN_OK(VMCLIENT, "show", "s.vmsnap");
    ASSERT_CONTAINS(text, "counting each shared page once");
    ASSERT_CONTAINS(text, "The heaps overlap by 9");
    ASSERT_LACKS(text, "outside the snapshot");
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "top", "s.vmsnap", "--by", "process"), "The heaps overlap by 9");
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "regions", "s.vmsnap"), "counting each shared page once");
    RUN_OK(VMCLIENT, "show", "s.vmsnap", "--metric", "footprint", "--fail-over", "52M");
    RUN_FAILS(3, VMCLIENT, "show", "s.vmsnap", "--metric", "footprint", "--fail-over", "46M");
}
END_TEST

START_TEST(one_process_has_all_its_pages_and_its_helpers_add_only_theirs)
{
    struct vms_test_process *program = start("prefork");
    take(program, "--tree", "tree.vmsnap");
    json_t *chosen = CLIENT_JSON("show", "tree.vmsnap", "--process", FORMAT("%d", program->pid));
    ASSERT_NEAR(vms_test_number(chosen, "0.footprint"), 48 * MIB);
    ASSERT_NEAR(vms_test_number(chosen, "0.footprint_parts.heap"), 32 * MIB);
    ck_assert(json_is_null(vms_test_at(chosen, "0.heap.overlap")));

    copy_on_write(program, 1);
    json_t *alone = take(program, NULL, "alone.vmsnap");
    ASSERT_NEAR(vms_test_number(alone, "footprint"), 48 * MIB);
    json_t *helpers = vms_test_find(vms_test_at(alone, "missing"), "what", "helpers");
    ASSERT_CONTAINS(vms_test_text(helpers, "why"), "3 helper processes have a further 12.");
}
END_TEST

START_TEST(copy_on_write_is_growth)
{
    struct vms_test_process *program = start("prefork");
    take(program, "--tree", "a.vmsnap");
    copy_on_write(program, 1);
    copy_on_write(program, 2);
    take(program, "--tree", "b.vmsnap");
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "diff", "a.vmsnap", "b.vmsnap"), "(+24.");
    json_t *rows = CLIENT_JSON("diff", "a.vmsnap", "b.vmsnap", "--by", "footprint");
    ASSERT_NEAR(sum_of(rows, "delta_bytes"), 24 * MIB);
    ck_assert_str_eq(vms_test_text(rows, "0.kind"), "footprint");
    ASSERT_NEAR(sum_of(CLIENT_JSON("diff", "a.vmsnap", "b.vmsnap", "--by", "region"), "delta_bytes"), 24 * MIB);
    RUN_FAILS(3, VMCLIENT, "diff", "a.vmsnap", "b.vmsnap", "--metric", "footprint", "--fail-over", "22M");
    RUN_OK(VMCLIENT, "diff", "a.vmsnap", "b.vmsnap", "--metric", "footprint", "--fail-over", "26M");
}
END_TEST

static uint64_t metric(const char *page, const char *name)
{
    const char *line = strstr(page, FORMAT("\nvmsnap_%s{", name));
    ck_assert_msg(line, "there is no metric %s", name);
    return strtoull(strchr(line, '}') + 1, NULL, 10);
}

START_TEST(the_list_and_the_exporter_count_each_page_once)
{
    vms_test_agent_start("lab", NULL);
    RUN_OK(VMCLIENT, "watch", FORMAT("%d", start("prefork")->pid), "--tree", "--name", "w", "--every", "1h",
           "--detach");
    ASSERT_NEAR(vms_test_number(CLIENT_JSON("list"), "0.footprint"), 48 * MIB);
    const char *address =
        vms_test_await(START(VMCLIENT, "exporter", "--listen", "127.0.0.1:0", "--no-password"), "listening on ");
    const char *page = RUN_OK("curl", "-qs", "--noproxy", "*", FORMAT("http://%s/metrics", address));
    ASSERT_NEAR(metric(page, "footprint_bytes"), 48 * MIB);
    ASSERT_NEAR(metric(page, "dirty_bytes"), 48 * MIB);
    ASSERT_NEAR(metric(page, "heap_overlap_bytes"), 96 * MIB);
    ck_assert_uint_eq(metric(page, "footprint_is_plain_sum"), 0);
}
END_TEST

START_TEST(memory_that_the_program_maps_for_itself_is_not_slack)
{
    static const char *const modes[] = {"pool", "sbrk"};
    for (size_t i = 0; i < VMS_COUNT(modes); i++) {
        json_t *shown = take(start(modes[i]), NULL, FORMAT("%s.vmsnap", modes[i]));
        ASSERT_NEAR(vms_test_number(shown, "footprint_parts.slack"), 0);
        ASSERT_NEAR(vms_test_number(shown, "footprint_parts.unexplained"), 32 * MIB);
    }
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "show", "pool.vmsnap"), "Unexplained memory is outside malloc");
}
END_TEST

START_TEST(overhead_is_what_the_allocator_has_not_given_back)
{
    json_t *kept = take(start("fragment"), NULL, "kept.vmsnap");
    ASSERT_NEAR(vms_test_number(kept, "heap.extra"), 32 * MIB);
    json_t *trimmed = take(start("trim"), NULL, "trimmed.vmsnap");
    uint64_t extra = vms_test_number(trimmed, "heap.extra");
    ck_assert_uint_lt(extra + vms_test_number(trimmed, "heap.bytes"), vms_test_number(trimmed, "footprint"));
    ck_assert_uint_eq(extra, vms_test_number(trimmed, "footprint_parts.slack"));
}
END_TEST

START_TEST(pages_that_are_freed_lazily_are_slack)
{
    json_t *shown = take(start("lazy"), NULL, "s.vmsnap");
    ASSERT_NEAR(vms_test_number(shown, "footprint_parts.slack"), vms_test_number(shown, "footprint"));
}
END_TEST

START_TEST(a_search_for_leaks_says_when_it_covers_little)
{
    take(start("pool"), "--find-leaks", "pool.vmsnap");
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "show", "pool.vmsnap"), "the search covers only 5.");
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "leaks", "pool.vmsnap"), "the search covers only 5.");
    ASSERT_CONTAINS(RUN(VMCLIENT, "--json", "leaks", "pool.vmsnap").err, "the search covers only 5.");
    take(start("heap"), "--find-leaks", "heap.vmsnap");
    const char *text = RUN_OK(VMCLIENT, "leaks", "heap.vmsnap");
    ASSERT_CONTAINS(text, "none found");
    ASSERT_LACKS(text, "covers only");
}
END_TEST

START_TEST(the_peak_is_the_kernels_and_says_what_it_counts)
{
    struct vms_test_process *program = start("peak");
    json_t *info = CLIENT_JSON("info", FORMAT("%d", program->pid)), *shown = take(program, NULL, "s.vmsnap");
    ck_assert_uint_lt(vms_test_number(info, "0.footprint"), 2 * MIB);
    ck_assert_uint_gt(vms_test_number(info, "0.peak_footprint"), 31 * MIB);
    ck_assert_uint_lt(vms_test_number(info, "0.peak_footprint"), 36 * MIB);
    ck_assert(json_is_true(vms_test_at(info, "0.peak_includes_files")));
    ck_assert_uint_eq(vms_test_number(shown, "peak_footprint"), vms_test_number(info, "0.peak_footprint"));
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "show", "s.vmsnap"), "MiB with file pages");
}
END_TEST

START_TEST(a_script_that_env_starts_is_found_by_its_name)
{
    static const char *const lines[] = {"sh", "-S sh -eu", "-S bash -o errexit"};
    for (size_t i = 0; i < VMS_COUNT(lines); i++) {
        const char *name = FORMAT("a-job-with-a-long-name-%d-%zu", getpid(), i);
        const char *text = FORMAT("#!/usr/bin/env %s\ncd /\necho ready\nread -r line || true\n", lines[i]);
        vms_test_write_file(name, text, strlen(text));
        ck_assert_int_eq(chmod(name, 0700), 0);
        struct vms_test_process *script = START(FORMAT("./%s", name));
        START("cat", FORMAT("./%s", name), "-"); /* which has it as an argument too, but does not run it */
        vms_test_await(script, "ready");
        ck_assert_uint_eq(vms_test_number(CLIENT_JSON("take", name, "--no-store"), "0.process.pid"), script->pid);
        ck_assert_uint_eq(vms_test_number(CLIENT_JSON("ps", name), "0.pid"), script->pid);
    }
}
END_TEST

VMS_SUITE(a_tree_counts_each_page_once, one_process_has_all_its_pages_and_its_helpers_add_only_theirs,
          copy_on_write_is_growth, the_list_and_the_exporter_count_each_page_once,
          memory_that_the_program_maps_for_itself_is_not_slack, overhead_is_what_the_allocator_has_not_given_back,
          pages_that_are_freed_lazily_are_slack, a_search_for_leaks_says_when_it_covers_little,
          the_peak_is_the_kernels_and_says_what_it_counts, a_script_that_env_starts_is_found_by_its_name)
