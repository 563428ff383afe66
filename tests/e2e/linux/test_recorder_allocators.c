/* Allocators that are reached past malloc and free, or that are built into the program. */
#include "tests/support/linux/recording.h"

#define OWN_NAMES TARGET("linux/own_names")
#define PART(name) TARGET("linux/parts/" name)

static void assert_own_names_are_seen(const struct vms_test_heap *heap)
{
    ASSERT_HOLDS(heap, "by_own_name", 1, 72);
    ASSERT_HOLDS(heap, "resized_by_own_name", 1, 70000);
    ASSERT_HOLDS(heap, "then_released", 0, 0);
    ASSERT_LACKS(heap->missing, "blocks:");
}

static void assert_allocator_is_seen(const char *allocator)
{
    SKIP_UNLESS(vms_test_has_library(allocator), "the allocator is not installed");
    assert_own_names_are_seen(vms_test_capture(vms_test_record_with(allocator, OWN_NAMES, "linked")->pid));
}

START_TEST(the_own_names_of_glibc_are_seen)
{
    assert_allocator_is_seen("");
}
END_TEST

START_TEST(the_own_names_of_mimalloc_are_seen)
{
    assert_allocator_is_seen(MIMALLOC);
}
END_TEST

START_TEST(the_own_names_of_tcmalloc_are_seen)
{
    assert_allocator_is_seen("libtcmalloc_minimal.so.4");
}
END_TEST

START_TEST(the_own_names_of_tbbmalloc_are_seen)
{
    assert_allocator_is_seen("libtbbmalloc_proxy.so.2");
}
END_TEST

START_TEST(an_allocator_that_is_opened_later_is_seen)
{
    SKIP_UNLESS(vms_test_has_library(MIMALLOC), "mimalloc is not installed");
    assert_own_names_are_seen(vms_test_capture(RECORD(OWN_NAMES, "opened", MIMALLOC)->pid));
}
END_TEST

START_TEST(a_destroyed_heap_takes_its_blocks_and_no_others)
{
    SKIP_UNLESS(vms_test_has_library(MIMALLOC), "mimalloc is not installed");
    ASSERT_HOLDS(vms_test_capture(vms_test_record_with(MIMALLOC, OWN_NAMES, "heaps")->pid), "in_own_heap", 2, 130);
}
END_TEST

START_TEST(an_arena_that_jemalloc_destroys_is_reported)
{
    SKIP_UNLESS(vms_test_has_library(JEMALLOC), "jemalloc is not installed");
    struct vms_test_process *program =
        START("env", FORMAT("LD_PRELOAD=%s", JEMALLOC), VMAGENT, "run", OWN_NAMES, "arena");
    vms_test_await(program, "made");
    ASSERT_LACKS(vms_test_capture(program->pid)->missing, "blocks:");
    vms_test_send(program, "\n");
    ASSERT_CONTAINS(vms_test_capture(vms_test_ready(program)->pid)->missing, "past the recorder");
}
END_TEST

/* That is the order when a C program links a C++ library, which links the allocator. */
static void assert_operator_is_seen_after_the_c_library(const char *allocator)
{
    SKIP_UNLESS(vms_test_has_library(allocator), "the allocator is not installed");
    const char *preload = FORMAT("LD_PRELOAD=libc.so.6 %s", allocator);
    struct vms_test_process *program = START("env", preload, VMAGENT, "run", OWN_NAMES, "operators");
    ASSERT_HOLDS(vms_test_capture(vms_test_ready(program)->pid), "by_operator", 1, 74);
}

START_TEST(operator_new_of_mimalloc_is_seen_after_the_c_library)
{
    assert_operator_is_seen_after_the_c_library(MIMALLOC);
}
END_TEST

START_TEST(operator_new_of_tcmalloc_is_seen_after_the_c_library)
{
    assert_operator_is_seen_after_the_c_library("libtcmalloc_minimal.so.4");
}
END_TEST

START_TEST(operator_new_of_tbbmalloc_is_seen_after_the_c_library)
{
    assert_operator_is_seen_after_the_c_library("libtbbmalloc_proxy.so.2");
}
END_TEST

START_TEST(strdup_is_seen_where_the_allocator_defines_it)
{
    const struct vms_test_heap *heap =
        vms_test_capture(vms_test_record_with(PART("bump.so"), OWN_NAMES, "strings")->pid);
    ASSERT_HOLDS(heap, "copied", 1, sizeof "eleven long");
    ASSERT_LACKS(heap->missing, "blocks:");
    ck_assert_uint_eq(heap->mappings.count, 0);
}
END_TEST

START_TEST(an_unknown_way_into_the_allocator_is_reported_and_fails_a_budget)
{
    vms_test_forgo_system_debug_files();
    RUN_OK(VMAGENT, "run", "-o", "run.vmsnap", PART("unknown_name"));
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "show", "run.vmsnap", "--fail-over", "1G"), "past the recorder");
}
END_TEST

START_TEST(a_plugin_that_binds_deeply_is_seen_whatever_its_name)
{
    RUN_OK("cp", PART("deep.so"), "malloc_tests.so");
    static const char *const ways[][2] = {
        {PART("deep.so"), "now"}, {PART("deep.so"), "lazy"}, {"./malloc_tests.so", "now"}};
    for (size_t i = 0; i < VMS_COUNT(ways); i++) {
        const struct vms_test_heap *heap = vms_test_capture(RECORD(OWN_NAMES, "deep", ways[i][0], ways[i][1])->pid);
        ASSERT_HOLDS(heap, "in_plugin", 1, 73);
        ASSERT_HOLDS(heap, "then_released", 0, 0);
        ck_assert_uint_eq(vms_test_mapped(heap, "mapped_in_plugin").bytes, 1 << 16);
        ASSERT_LACKS(heap->missing, "blocks:");
    }
}
END_TEST

START_TEST(a_plugin_with_a_c_library_of_its_own_is_seen)
{
    const struct vms_test_heap *heap = vms_test_capture(RECORD(OWN_NAMES, "namespace", PART("deep.so"))->pid);
    ASSERT_HOLDS(heap, "in_plugin", 1, 73);
    ASSERT_CONTAINS(heap->missing, "mappings: those of libraries that were opened with dlmopen");
}
END_TEST

START_TEST(a_built_in_malloc_may_map_memory_under_its_lock)
{
    const struct vms_test_heap *heap = vms_test_capture(RECORD(PART("bump"))->pid);
    ck_assert_uint_eq(heap->totals.bytes, VMS_UNKNOWN);
    ASSERT_CONTAINS(heap->missing, "its own malloc");
    bool has_stack = false;
    VMS_EACH(mapping, &heap->mappings)
        has_stack |= mapping->size > 5 << 20 && strstr(vms_test_stack(heap, mapping), "large_block;main;");
    ck_assert(has_stack);
}
END_TEST

START_TEST(the_views_list_the_mappings_of_a_built_in_malloc_and_give_no_heap)
{
    vms_test_forgo_system_debug_files();
    RUN_OK(VMAGENT, "run", "-o", "run.vmsnap", PART("bump"));
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "top", "run.vmsnap"), "large_block");
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "blocks", "run.vmsnap", "--function", "large_block"), "[mmap]");
    const char *diff = RUN_OK(VMCLIENT, "diff", "run.vmsnap", "run.vmsnap");
    ASSERT_CONTAINS(diff, "Raw mappings: ");
    ASSERT_LACKS(diff, "Heap: ");
    RUN_OK(VMCLIENT, "export", "run.vmsnap", "--format", "pprof", "-o", "run.pb");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "top", "run.vmsnap", "--by", "size"), "its own malloc");
    RUN_FAILS(1, VMCLIENT, "diff", "run.vmsnap", "run.vmsnap", "--fail-over", "1G");
}
END_TEST

START_TEST(the_library_imports_nothing_that_asks_the_loader_or_allocates)
{
    const char *imports =
        RUN_OK("nm", "-D", "--undefined-only", FORMAT("%s/lib/vmsnap/libvmsnap-recorder.so", VMS_BUILD_DIR));
    static const char *const names[] = {" dlsym", " dlvsym", " dlopen", " dladdr", " __tls_get_addr",
                                        "printf", " fopen",  " strdup", " setenv"};
    for (size_t i = 0; i < VMS_COUNT(names); i++)
        ASSERT_LACKS(imports, names[i]);
}
END_TEST

VMS_SUITE(the_views_list_the_mappings_of_a_built_in_malloc_and_give_no_heap,
          an_arena_that_jemalloc_destroys_is_reported, operator_new_of_mimalloc_is_seen_after_the_c_library,
          operator_new_of_tcmalloc_is_seen_after_the_c_library, operator_new_of_tbbmalloc_is_seen_after_the_c_library,
          the_own_names_of_glibc_are_seen, the_own_names_of_mimalloc_are_seen, the_own_names_of_tcmalloc_are_seen,
          the_own_names_of_tbbmalloc_are_seen, an_allocator_that_is_opened_later_is_seen,
          a_destroyed_heap_takes_its_blocks_and_no_others, strdup_is_seen_where_the_allocator_defines_it,
          an_unknown_way_into_the_allocator_is_reported_and_fails_a_budget,
          a_plugin_that_binds_deeply_is_seen_whatever_its_name, a_plugin_with_a_c_library_of_its_own_is_seen,
          a_built_in_malloc_may_map_memory_under_its_lock,
          the_library_imports_nothing_that_asks_the_loader_or_allocates)
