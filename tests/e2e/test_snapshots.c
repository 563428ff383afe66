/* The main job, over TLS. */
#include <signal.h>

#include "common/base/text.h"
#include "tests/support/agent.h"
#include "tests/support/holder.h"
#include "tests/support/suite.h"

static void assert_function_holds(json_t *rows, const char *function, uint64_t blocks, uint64_t size)
{
    json_t *row = vms_test_find(rows, "key", function);
    ck_assert_msg(row, "no row for %s", function);
    ck_assert_uint_eq(vms_test_number(row, "blocks"), blocks);
    ck_assert_uint_eq(vms_test_number(row, "bytes"), blocks * size);
}

static void assert_same_bytes(const char *first_path, const char *second_path)
{
    size_t first_size, second_size;
    const char *first = vms_test_read_file(first_path, &first_size),
               *second = vms_test_read_file(second_path, &second_size);
    ck_assert_uint_eq(first_size, second_size);
    ck_assert(!memcmp(first, second, first_size));
}

START_TEST(bytes_and_blocks_per_function_are_exact)
{
    vms_test_agent_start("lab", NULL);
    struct vms_test_holder holder = vms_test_holder_start(true, 0);
    json_t *taken = CLIENT_JSON("take", "--by-name", holder.name, "--name", "before");
    ck_assert_str_eq(vms_test_text(taken, "0.ref"), "lab:1");
    ck_assert_str_eq(vms_test_text(taken, "0.owner"), "dev");
    ck_assert_str_eq(vms_test_text(taken, "0.process.name"), holder.name);
    ck_assert_str_eq(vms_test_text(taken, "0.heap.source"), "recorder");

    RUN_OK(VMCLIENT, "download", "before", "-o", "before.vmsnap");
    json_t *rows = CLIENT_JSON("top", "before.vmsnap", "--by", "function");
    assert_function_holds(rows, "hold_small", HOLDER_SMALL_BLOCKS, HOLDER_SMALL_SIZE);
    assert_function_holds(rows, "hold_large", 1, HOLDER_LARGE_SIZE);
    assert_function_holds(rows, "hold_deep", 1, HOLDER_DEEP_SIZE);
    ck_assert(json_is_true(vms_test_at(CLIENT_JSON("ps", holder.name), "0.recorded")));
}
END_TEST

START_TEST(a_deep_stack_and_a_large_block_come_back_whole)
{
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    vms_test_agent_allow(&agent, vms_test_become_client(&agent, "home"), "dev", "--contents");
    struct vms_test_holder holder = vms_test_holder_start(true, 0);
    RUN_OK(VMCLIENT, "take", holder.pid, "--with-contents", "--name", "full");

    json_t *frames = vms_test_at(CLIENT_JSON("blocks", "full", "--function", "hold_deep"), "0.frames");
    size_t depth = 0;
    while (vms_text_equal(vms_test_text(frames, FORMAT("%zu.function", depth)), "hold_deep"))
        depth++;
    ck_assert_uint_eq(depth, HOLDER_DEPTH);
    ck_assert_str_eq(vms_test_text(frames, FORMAT("%zu.function", depth)), "main");

    NEED_TO_READ_OTHERS();
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer expected = {0};
    for (size_t i = 0; i < HOLDER_LARGE_SIZE; i++)
        vms_buffer_hex(&expected, &(unsigned char){holder_byte(i)}, 1);
    json_t *large = CLIENT_JSON("blocks", "full", "--function", "hold_large", "--contents");
    ck_assert(!strcmp(vms_test_text(large, "0.contents"), vms_buffer_text(&expected)));
}
END_TEST

START_TEST(a_download_equals_what_take_wrote_even_after_a_restart)
{
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    struct vms_test_holder holder = vms_test_holder_start(true, 0);
    RUN_OK(VMCLIENT, "take", "--by-pid", holder.pid, "--name", "kept", "-o", "taken.vmsnap");
    RUN_OK(VMCLIENT, "download", "1", "-o", "first.vmsnap");
    assert_same_bytes("taken.vmsnap", "first.vmsnap");
    const char *listed = RUN_OK(VMCLIENT, "--json", "list");

    ck_assert_int_eq(vms_test_finish(agent.process, SIGTERM).status, 0);
    vms_test_agent_restart(&agent, NULL);
    ck_assert_str_eq(RUN_OK(VMCLIENT, "--json", "list"), listed);
    RUN_OK(VMCLIENT, "download", "lab:dev/kept", "-o", "second.vmsnap");
    assert_same_bytes("taken.vmsnap", "second.vmsnap");
}
END_TEST

START_TEST(selectors_fail_with_a_way_forward)
{
    vms_test_agent_start("lab", NULL);
    struct vms_test_holder first = vms_test_holder_start(false, 0), second = vms_test_holder_start(false, 0);
    const char *ambiguous = RUN_FAILS(1, VMCLIENT, "--json", "take", first.name);
    ASSERT_CONTAINS(ambiguous, "PROCESS_SELECTOR_AMBIGUOUS");
    ASSERT_CONTAINS(ambiguous, FORMAT("pid %s", first.pid));
    ASSERT_CONTAINS(ambiguous, FORMAT("pid %s", second.pid));

    json_t *mistyped =
        vms_test_json_lines(RUN_FAILS(1, VMCLIENT, "--json", "take", FORMAT("Hodler%s", first.name + 6)));
    ck_assert_str_eq(vms_test_text(mistyped, "0.error.code"), "PROCESS_SELECTOR_NO_MATCH");
    ck_assert_str_eq(vms_test_text(mistyped, "0.error.agent"), "lab");
    ASSERT_CONTAINS(vms_test_text(mistyped, "0.error.hint"), FORMAT("did you mean %s", first.name));
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "--json", "download", "77", "-o", "x"), "STORED_SNAPSHOT_NOT_FOUND");
    ck_assert_int_ne(access("x", F_OK), 0);

    json_t *both = CLIENT_JSON("take", FORMAT("holder%s", first.name + 6), "--all");
    ck_assert_uint_eq(vms_test_number(both, "0.id"), 1);
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("list", second.pid)), 1);
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("list", "another-program")), 0);
}
END_TEST

START_TEST(a_tree_sums_its_helpers_and_a_plain_take_mentions_them)
{
    vms_test_agent_start("lab", NULL);
    struct vms_test_holder holder = vms_test_holder_start(true, 2);
    json_t *helpers = vms_test_find(vms_test_at(CLIENT_JSON("take", holder.pid), "0.missing"), "what", "helpers");
    ASSERT_CONTAINS(vms_test_text(helpers, "why"), "2 helper processes");

    RUN_OK(VMCLIENT, "take", holder.pid, "--tree", "--name", "family");
    assert_function_holds(CLIENT_JSON("top", "family", "--by", "function"), "hold_large", 3, HOLDER_LARGE_SIZE);
    assert_function_holds(CLIENT_JSON("top", "family", "--by", "function", "--process", holder.pid), "hold_large", 1,
                          HOLDER_LARGE_SIZE);
}
END_TEST

START_TEST(an_agent_that_is_gone_is_a_clear_error)
{
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    vms_test_finish(agent.process, SIGTERM);
    const char *error = RUN_FAILS(1, VMCLIENT, "--json", "list");
    ASSERT_CONTAINS(error, "AGENT_UNREACHABLE");
    ASSERT_CONTAINS(error, agent.address);
}
END_TEST

VMS_SUITE(bytes_and_blocks_per_function_are_exact, a_deep_stack_and_a_large_block_come_back_whole,
          a_download_equals_what_take_wrote_even_after_a_restart, selectors_fail_with_a_way_forward,
          a_tree_sums_its_helpers_and_a_plain_take_mentions_them, an_agent_that_is_gone_is_a_clear_error)
