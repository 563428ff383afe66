/* Listing and describing, through libproc and sysctl; and the built programs on the fake Mac. */
#include "tests/fakes/linux/harness.h"

static Vms__ProcessInfo *describe(int pid)
{
    struct vms_error err = {0};
    Vms__ProcessInfo *info = NULL;
    ASSERT_OK(vms_platform_describe(pid, true, &vms_test_arena, &info, &err));
    return info;
}

static const char *joined(char *const *strings, size_t count)
{
    const char *text = "";
    for (size_t i = 0; i < count; i++)
        text = FORMAT("%s[%s]", text, strings[i]);
    return text;
}

#define JOINED(message, field) joined((message)->field, (message)->n_##field)

START_TEST(names_are_whole_and_include_the_link_and_the_app)
{
    boot(0);
    ck_assert_str_eq(listed(FAKE_TAB)->name, "com.apple.WebKit.WebContent");
    ck_assert_str_eq(JOINED(listed(FAKE_TAB), aliases), "");
    ck_assert_str_eq(listed(FAKE_PYTHON)->name, "python3");
    ck_assert_str_eq(JOINED(listed(FAKE_PYTHON), aliases), "[python3.12][serve.py]");
    ck_assert_str_eq(listed(FAKE_NOTES)->name, "notes");
    ck_assert_str_eq(JOINED(listed(FAKE_NOTES), aliases), "[Note Pad]");
    ck_assert_str_eq(JOINED(listed(FAKE_SAFARI), aliases), "");
    ck_assert_ptr_null(listed(FAKE_ZOMBIE));
    ck_assert_ptr_null(listed(0));
}
END_TEST

START_TEST(a_description_has_arguments_environment_threads_and_footprint)
{
    boot(0);
    Vms__ProcessInfo *info = describe(FAKE_NOTES);
    ck_assert_str_eq(JOINED(info->process, argv), "[notes][--open][]");
    ck_assert_str_eq(JOINED(info, environment), "[HOME=/Users/ada][LANG=C]");
    ck_assert_uint_eq(info->n_missing, 0);
    ck_assert_uint_eq(info->n_threads, 2);
    ck_assert_uint_eq(info->threads[1]->id, FAKE_WORKER_THREAD);
    ck_assert_str_eq(info->threads[1]->name, "worker");
    ck_assert_uint_eq(info->process->footprint, 3 << 20);
    ck_assert_uint_eq(info->process->peak_footprint, 6 << 20);
    ck_assert_uint_eq(info->process->parent_pid, FAKE_LAUNCHD);
    ck_assert_uint_eq(info->process->start_time_ns, 1700000000 * VMS_SECOND + 1000);
    ck_assert_uint_eq(info->process->page_size, fake_page_size);

    info = describe(FAKE_PYTHON);
    ck_assert_str_eq(JOINED(info->process, argv), "[][serve.py]");
    ck_assert_str_eq(JOINED(info, environment), "[MallocStackLogging=1]");
}
END_TEST

START_TEST(a_withheld_environment_is_not_an_empty_one)
{
    boot(0);
    Vms__ProcessInfo *empty = describe(FAKE_CHAT), *withheld = describe(FAKE_SAFARI);
    ck_assert_uint_eq(empty->n_environment + empty->n_missing + withheld->n_environment, 0);
    ck_assert_uint_eq(withheld->n_missing, 1);
    ck_assert_str_eq(withheld->missing[0]->what, "environment");
    ASSERT_CONTAINS(withheld->missing[0]->why, "withholds");
    ck_assert_str_eq(JOINED(withheld->process, argv), "[Safari]");
}
END_TEST

START_TEST(another_users_process_is_listed_but_its_details_are_unknown)
{
    boot(0);
    fake->agent_user = FAKE_USER;
    Vms__ProcessInfo *info = describe(FAKE_LAUNCHD);
    ck_assert_str_eq(info->process->name, "launchd");
    ck_assert_str_eq(info->process->user, "root");
    ck_assert(!info->process->has_footprint);
    ck_assert_uint_eq(info->n_missing, 3);

    struct vms_error err = {0};
    ck_assert_ptr_null(try_take(FAKE_LAUNCHD, (struct vms_capture_options){0}, &err));
    ck_assert_int_eq(err.code, VMS_ERR_DENIED);
    ASSERT_CONTAINS(err.hint, "as root");
}
END_TEST

START_TEST(private_calls_may_be_gone)
{
    boot(FAKE_NO_PRIVATE_CALLS);
    Vms__ProcessInfo *info = describe(FAKE_NOTES);
    ck_assert_str_eq(info->threads[1]->name, "worker");
    ck_assert(!info->threads[1]->has_id);
    ck_assert_int_eq(vms_platform_responsible_pid(FAKE_TAB), 0);
    ck_assert_str_eq(heap_source(take(FAKE_NOTES)), "malloc zones");
}
END_TEST

START_TEST(a_pid_that_is_gone_or_reused_cannot_be_opened)
{
    boot(0);
    struct vms_error err = {0};
    struct vms_target *target;
    Vms__ProcessInfo *info;
    Vms__Process *earlier = listed(FAKE_NOTES);
    earlier->start_time_ns--;
    ck_assert(!vms_target_open(earlier, &target, &err));
    ck_assert_int_eq(err.code, VMS_ERR_GONE);
    ck_assert(!vms_platform_describe(FAKE_END_OF_PIDS, false, &vms_test_arena, &info, &err));
    ck_assert(!vms_platform_describe(FAKE_ZOMBIE, false, &vms_test_arena, &info, &err));
    assert_clean();
}
END_TEST

START_TEST(taking_safari_mentions_its_helpers)
{
    boot(0);
    install_tools();
    json_t *taken = vms_test_at(MAC_JSON("take", "--by-name", "Safari"), "0");
    ck_assert_uint_eq(vms_test_number(taken, "footprint"), 100 << 20);
    ck_assert_str_eq(vms_test_text(taken, "regions.source"), "vmmap");
    ck_assert_str_eq(vms_test_text(taken, "heap.source"), "heap");
    json_t *helpers = vms_test_find(vms_test_at(taken, "missing"), "what", "helpers");
    ASSERT_CONTAINS(vms_test_text(helpers, "why"), "2 helper processes have a further 430");
    ASSERT_CONTAINS(vms_test_text(helpers, "why"), FORMAT("com.apple.WebKit.WebContent[%d] 400", FAKE_TAB));
    ASSERT_CONTAINS(vms_test_text(helpers, "hint"), "--tree");
}
END_TEST

START_TEST(a_tree_has_those_that_safari_is_responsible_for_and_no_others)
{
    boot(0);
    install_tools();
    json_t *taken = vms_test_at(MAC_JSON("take", "--by-name", "Safari", "--tree", "--name", "web"), "0");
    ck_assert_uint_eq(vms_test_number(taken, "footprint"), 530 << 20);
    ck_assert_uint_eq(vms_test_number(taken, "heap.blocks"), 3 * 6);
    ck_assert_ptr_null(vms_test_find(vms_test_at(taken, "missing"), "what", "helpers"));
    ck_assert_uint_eq(json_array_size(MAC_JSON("top", "web", "--by", "process")), 3);
    ASSERT_LACKS(fake->tool_calls, FORMAT("%d", FAKE_OTHER_TAB));
}
END_TEST

START_TEST(why_names_the_role_and_the_class_in_a_helper_of_safari)
{
    boot(0);
    install_tools();
    RUN_OK("mkdir", "-m", "777", "marks"); /* the tools run as the process's user */
    /* After the first look at the tab, its Notes have given way to Pages. */
    install_tool_with("heap", FORMAT("if [ $pid = %d ] && [ -z \"$AGAIN\" ] && ! mkdir '%s' 2>/dev/null; then\n"
                                     "    AGAIN=1 \"$0\" \"$@\" | sed 's/: Note (/: Page (/'; exit\n"
                                     "fi",
                                     FAKE_TAB, vms_test_path("marks/seen")));
    json_t *rows = MAC_JSON("why", "Safari", "--for", "2s");
    ASSERT_CONTAINS(vms_test_text(rows, "0.summary"), "with 2 helpers, uses 530.0 MiB");
    ck_assert_str_eq(vms_test_text(rows, "1.class"), "Page");
    ck_assert_str_eq(vms_test_text(rows, "1.role"), "renderer");
    ck_assert_uint_eq(vms_test_number(rows, "1.pid"), FAKE_TAB);
}
END_TEST

static const char *shared_view(int pid, int other, int mib)
{
    return FORMAT("{'pids': [%d, %d], 'specific_to_pid': %d, 'categories': {'Untagged': {'dirty': %d, 'clean': 9}}}",
                  VMS_MIN(pid, other), VMS_MAX(pid, other), pid, mib << 20);
}

/* Safari and its tab are both charged for 40 MiB. The tab also maps 20 MiB that only the third owns. */
static const char *footprint_report(void)
{
    const char *report =
        FORMAT("{'unit': 'byte', 'bytes per unit': 1, 'errors': [], 'total footprint': %d, 'processes': ["
               "{'pid': %d, 'footprint': %d}, {'pid': %d, 'footprint': %d}, {'pid': %d, 'footprint': %d}], 'shared': "
               "[%s, %s, %s, %s]}",
               490 << 20, FAKE_SAFARI, 100 << 20, FAKE_TAB, 400 << 20, FAKE_NETWORK, 30 << 20,
               shared_view(FAKE_SAFARI, FAKE_TAB, 40), shared_view(FAKE_TAB, FAKE_SAFARI, 40),
               shared_view(FAKE_NETWORK, FAKE_TAB, 20), shared_view(FAKE_TAB, FAKE_NETWORK, 0));
    return vms_test_replace(report, "'", "\"");
}

static json_t *take_tree_with(const char *report)
{
    install_tool("footprint", FORMAT("[ $3 = --json ] && echo '%s' >$4", report));
    return vms_test_at(MAC_JSON("take", "--by-name", "Safari", "--tree", "--name", "web"), "0");
}

START_TEST(a_tree_counts_shared_memory_once)
{
    boot(0);
    install_tools();
    json_t *taken = take_tree_with(footprint_report());
    ASSERT_CONTAINS(fake->tool_calls,
                    FORMAT(".json --pid %d --pid %d --pid %d\n", FAKE_SAFARI, FAKE_TAB, FAKE_NETWORK));
    ck_assert_uint_eq(vms_test_number(taken, "footprint"), 490 << 20);
    ck_assert(json_is_false(vms_test_at(taken, "plain_sum")));
    json_t *rows = MAC_JSON("top", "web", "--by", "process");
    static const unsigned shares[] = {380, 80, 30}, alone[] = {400, 100, 30};
    for (size_t i = 0; i < VMS_COUNT(shares); i++) {
        ck_assert_uint_eq(vms_test_number(json_array_get(rows, i), "footprint"), shares[i] << 20);
        ck_assert_uint_eq(vms_test_number(json_array_get(rows, i), "footprint_alone"), alone[i] << 20);
    }
}
END_TEST

START_TEST(without_a_whole_report_of_footprint_the_sum_is_marked_as_plain)
{
    boot(0);
    install_tools();
    const char *report = footprint_report();
    const char *const spoilt[] = {
        vms_test_before(report, "\"shared\""),
        vms_test_replace(report, "\"errors\": []", "\"errors\": [\"Unable to analyze process\"]"),
        vms_test_replace(report, "total footprint", "total"),
        vms_test_replace(report, "\"bytes per unit\": 1", "\"bytes per unit\": 16384"),
        vms_test_replace(report, FORMAT("\"pid\": %d", FAKE_NETWORK), "\"pid\": 1"),
    };
    for (size_t i = 0; i < VMS_COUNT(spoilt); i++) {
        json_t *taken = take_tree_with(spoilt[i]);
        ck_assert_uint_eq(vms_test_number(taken, "footprint"), 530 << 20);
        ck_assert(json_is_true(vms_test_at(taken, "plain_sum")));
    }
    take_tree_with(report);
    ASSERT_CONTAINS(RUN_FAILS(1, mac_client(), "diff", "web@0", "web@-1", "--metric", "footprint", "--fail-over", "0"),
                    "may be smaller than shown");
}
END_TEST

START_TEST(ones_own_app_is_taken_by_its_name_and_grouped_by_class)
{
    boot(0);
    RUN_OK(mac_client(), "take", "Note Pad", "--name", "notes");
    json_t *row = vms_test_find(MAC_JSON("top", "notes", "--by", "class"), "key", "Notes.Page");
    ck_assert_uint_eq(vms_test_number(row, "bytes"), 48);
    ck_assert_uint_eq(rights_held(FAKE_SUSPENSION) + rights_held(FAKE_CORPSE), 0);
    ck_assert_str_eq(fake->misuse, "");
}
END_TEST

START_TEST(a_watch_gets_page_states_through_the_port)
{
    boot(0);
    json_t *points = MAC_JSON("watch", "notes", "--name", "notes", "--count", "1", "--pages");
    ck_assert_str_eq(vms_test_text(points, "0.heap.source"), "malloc zones");
    ck_assert_ptr_null(vms_test_find(vms_test_at(points, "0.missing"), "what", "pages"));
}
END_TEST

START_TEST(a_watch_runs_vmmap_only_if_nothing_else_lists_the_regions)
{
    boot(0);
    install_tools();
    json_t *points = MAC_JSON("watch", "Safari", "--name", "web", "--count", "1");
    ck_assert_str_eq(vms_test_text(points, "0.regions.source"), "libproc");
    ASSERT_LACKS(fake->tool_calls, "vmmap");
    json_t *names = vms_test_find(vms_test_at(points, "0.missing"), "what", "region names");
    ASSERT_CONTAINS(vms_test_text(names, "why"), "would pause");

    fake->quirks = FAKE_LIBPROC_REFUSES;
    points = MAC_JSON("watch", "Safari", "--name", "web", "--count", "1");
    ck_assert_str_eq(vms_test_text(points, "0.regions.source"), "vmmap");
}
END_TEST

VMS_SUITE(a_tree_counts_shared_memory_once, without_a_whole_report_of_footprint_the_sum_is_marked_as_plain,
          names_are_whole_and_include_the_link_and_the_app,
          a_description_has_arguments_environment_threads_and_footprint, a_withheld_environment_is_not_an_empty_one,
          another_users_process_is_listed_but_its_details_are_unknown, private_calls_may_be_gone,
          a_pid_that_is_gone_or_reused_cannot_be_opened, taking_safari_mentions_its_helpers,
          a_tree_has_those_that_safari_is_responsible_for_and_no_others,
          why_names_the_role_and_the_class_in_a_helper_of_safari,
          ones_own_app_is_taken_by_its_name_and_grouped_by_class, a_watch_gets_page_states_through_the_port,
          a_watch_runs_vmmap_only_if_nothing_else_lists_the_regions)
