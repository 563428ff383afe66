#include <fcntl.h>
#include <grp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "agent/capture/state.h"
#include "agent/platform/linux/target.h"
#include "agent/worker/process.h"
#include "common/base/text.h"
#include "tests/support/kept.h"
#include "tests/support/linux/layout.h"
#include "tests/support/suite.h"

enum { PATTERN_SIZE = 3 << 20 };
static struct vms_test_process *layout;

static struct vms_test_kept *captured(struct vms_capture_options options)
{
    struct vms_error err = {0};
    struct vms_test_kept *kept = vms_test_keep();
    ASSERT_OK(vms_capture_process(vms_test_listed(layout->pid), &options, kept->builder, &err));
    vms_test_kept_end(kept);
    return kept;
}

/* A capture in which the test plays the heap source. */
static struct vms_capture begin(struct vms_test_kept *kept)
{
    static struct vms_capture_state state = {.with_contents = true};
    struct vms_capture capture = {.process = vms_test_listed(layout->pid), .builder = kept->builder, .state = &state};
    struct vms_error err = {0};
    ASSERT_OK(vms_target_open(capture.process, &capture.target, &err));
    vms_builder_process(kept->builder, capture.process);
    vms_capture_loaded_images(&capture);
    return capture;
}

static void finish(struct vms_capture *capture, struct vms_test_kept *kept)
{
    struct vms_error err = {0};
    vms_capture_report_symbols(capture);
    ASSERT_OK(vms_capture_contents(capture, &err));
    vms_capture_state_deinit(capture->state);
    vms_target_destroy(capture->target);
    vms_test_kept_end(kept);
}

static void add_block(struct vms_capture *capture, uint64_t address, uint64_t size)
{
    vms_capture_block(capture, &(struct vms_block){.address = address, .size = size, .age_ns = VMS_UNKNOWN});
}

START_TEST(each_kind_of_memory_gets_its_type)
{
    static const char *const types[][2] = {
        {"pattern", "anonymous"},
        {"shared", "shared memory"},
        {"recorder", "recorder"},
        {"file", "mapped file"},
        {"heap", "heap"},
        {"bss", "bss"},
        {"data", "data"},
        {"return", "code"},
        {"main-stack", "main stack"},
        {"thread-stack", "thread stack"},
        {"arena", "malloc arena"},
    };
    layout = START_LAYOUT(LAYOUT);
    struct vms_test_kept *kept = captured((struct vms_capture_options){0});
    for (size_t i = 0; i < VMS_COUNT(types); i++)
        ck_assert_str_eq(vms_test_kept_region(kept, vms_test_layout_address(layout, types[i][0]))->type, types[i][1]);
    const Vms__Region *shared = vms_test_kept_region(kept, vms_test_layout_address(layout, "shared"));
    ck_assert_uint_eq(shared->resident + shared->swapped, 1 << 20);

    /* The regions cover each mapping, and nothing else. Only anonymous memory is ever split. */
    size_t count = 0;
    char *maps = vms_test_read_file(FORMAT("/proc/%d/maps", layout->pid), NULL);
    for (char *line; *(line = strsep(&maps, "\n"));) {
        uint64_t at = strtoull(line, &line, 16), end = strtoull(line + 1, NULL, 16);
        do {
            const Vms__Region *region = KEPT(kept, REGION, count++)->region;
            ck_assert_uint_eq(region->start, at);
            at += region->size;
        } while (at < end && !strpbrk(line, "/["));
        ck_assert_uint_eq(at, end);
    }
    ck_assert_uint_eq(KEPT(kept, END, 0)->end->regions, count);
}
END_TEST

START_TEST(any_process_gives_argv_and_images_and_says_how_to_get_stacks)
{
    layout = START_LAYOUT(LAYOUT, "argument");
    struct vms_test_kept *kept = captured((struct vms_capture_options){0});
    ck_assert_str_eq(KEPT(kept, PROCESS, 0)->process->argv[1], "argument");
    ck_assert_str_eq(KEPT(kept, REGION_SOURCE, 0)->region_source->source, "smaps");
    ASSERT_CONTAINS(KEPT(kept, IMAGE, 0)->image->path, "/layout");
    ck_assert_ptr_nonnull(KEPT(kept, IMAGE, 2));
    for (size_t i = 0; KEPT(kept, IMAGE, i); i++)
        ck_assert_uint_gt(KEPT(kept, IMAGE, i)->image->build_id.len, 0);
    ASSERT_CONTAINS(vms_test_kept_missing(kept, KEPT(kept, HEAP, 0) ? "stacks" : "heap")->hint, "vmagent run");
    ck_assert_ptr_null(vms_test_kept_missing(kept, "symbols"));
}
END_TEST

static struct vms_error failure_of(struct vms_test_kept *kept)
{
    struct vms_error err = {0};
    ck_assert(
        !vms_capture_process(vms_test_listed(layout->pid), &(struct vms_capture_options){0}, kept->builder, &err));
    ck_assert_str_ne(err.hint, "");
    vms_builder_destroy(kept->builder);
    return err;
}

static Vms__Element__KindCase fatal_kind;

static void kill_layout(const Vms__Element *element)
{
    if (element->kind_case == fatal_kind)
        vms_test_make_zombie(layout->pid);
}

START_TEST(a_process_that_exits_halfway_fails_the_snapshot)
{
    static const Vms__Element__KindCase moments[] = {VMS__ELEMENT__KIND_PROCESS, VMS__ELEMENT__KIND_IMAGE};
    for (size_t i = 0; i < VMS_COUNT(moments); i++) {
        layout = START_LAYOUT(LAYOUT);
        struct vms_test_kept *kept = vms_test_keep();
        fatal_kind = moments[i];
        kept->on_element = kill_layout;
        struct vms_error err = failure_of(kept);
        ck_assert_int_eq(err.code, VMS_ERR_GONE);
        ASSERT_CONTAINS(err.message, "layout");
    }
}
END_TEST

START_TEST(a_process_that_may_not_be_inspected_is_denied)
{
    layout = START_LAYOUT(LAYOUT);
    vms_test_layout_order(layout, "hide");
    vms_test_as_ordinary_user(true);
    struct vms_error err = failure_of(vms_test_keep());
    vms_test_as_ordinary_user(false);
    ck_assert_int_eq(err.code, VMS_ERR_DENIED);
    ASSERT_CONTAINS(err.hint, "root");
}
END_TEST

START_TEST(contents_come_back_whole_and_unreadable_blocks_are_counted)
{
    layout = START_LAYOUT(LAYOUT);
    uint64_t pattern = vms_test_layout_address(layout, "pattern"), expected = 0;
    struct vms_test_kept *kept = vms_test_keep();
    struct vms_capture capture = begin(kept);
    add_block(&capture, pattern + PATTERN_SIZE - 8, 100); /* only its first 8 bytes are mapped */
    add_block(&capture, 16, 16);
    add_block(&capture, pattern + 100000, 5 << 19);
    for (uint64_t i = 0; i < 1000; expected += i++ % 90)
        add_block(&capture, pattern + i * 96, i % 90);
    finish(&capture, kept);

    size_t wrong = 0;
    const Vms__Element *element;
    for (size_t i = 0; (element = KEPT(kept, CONTENTS, i)); i++) {
        const Vms__Contents *chunk = element->contents;
        for (size_t at = 0; at < chunk->data.len; at++)
            wrong += chunk->data.data[at] != (chunk->address - pattern + chunk->offset + at) % 251;
    }
    ck_assert_uint_eq(wrong, 0);
    ck_assert_uint_eq(KEPT(kept, END, 0)->end->content_bytes, expected + (5 << 19) + 8);
    ASSERT_CONTAINS(vms_test_kept_missing(kept, "contents")->why, "2 of 1,003");
}
END_TEST

START_TEST(the_contents_of_an_agent_are_withheld)
{
    RUN_OK("cp", LAYOUT, "vmagent");
    layout = START_LAYOUT("./vmagent");
    struct vms_test_kept *kept = vms_test_keep();
    struct vms_capture capture = begin(kept);
    add_block(&capture, vms_test_layout_address(layout, "pattern"), 16);
    finish(&capture, kept);
    ck_assert_ptr_null(KEPT(kept, CONTENTS, 0));
    ASSERT_CONTAINS(vms_test_kept_missing(kept, "contents")->why, "agent");
}
END_TEST

START_TEST(a_return_address_gives_its_inlined_frames_once)
{
    layout = START_LAYOUT(LAYOUT);
    uint64_t address = vms_test_layout_address(layout, "return");
    struct vms_test_kept *kept = vms_test_keep();
    struct vms_capture capture = begin(kept);
    struct vms_code_image respelled = capture.state->images.items[0].code;
    respelled.path = "/by/another/link";
    ck_assert_uint_eq(vms_capture_image(&capture, &respelled), 1);
    VMS_AUTO_VEC vms_keys keys = {0};
    vms_capture_frames(&capture, 1, address, &keys);
    vms_capture_frames(&capture, 1, address, &keys);
    vms_capture_frames(&capture, 0, 0x1234, &keys);
    finish(&capture, kept);

    ck_assert_uint_eq(keys.count, 5);
    ck_assert_mem_eq(keys.items, ((uint32_t[]){1, 2, 1, 2, 3}), 5 * sizeof(uint32_t));
    const Vms__Frame *inner = KEPT(kept, FRAME, 0)->frame, *outer = KEPT(kept, FRAME, 1)->frame;
    ck_assert_str_eq(inner->function, "inlined_caller");
    ck_assert_str_eq(outer->function, "main");
    ck_assert(inner->inlined && !outer->inlined && inner->line < outer->line);
    ck_assert(vms_ends_with(outer->file, "layout.c"));
    ck_assert_uint_eq(outer->offset, address - respelled.load_address);
    ck_assert(!KEPT(kept, FRAME, 2)->frame->has_offset);
    ck_assert_ptr_null(vms_test_kept_missing(kept, "symbols"));
}
END_TEST

START_TEST(images_without_names_share_one_entry_with_the_hint)
{
    RUN_OK("strip", "-o", "bare", LAYOUT);
    layout = START_LAYOUT("./bare");
    struct vms_test_kept *kept = vms_test_keep();
    struct vms_capture capture = begin(kept);
    struct vms_code_image unloaded = {0x1000, 0x1000, 0x2000, 0, "/gone/plugin.so", {1, 2, 3}, 3, 0};
    VMS_AUTO_VEC vms_keys keys = {0};
    vms_capture_frames(&capture, 1, vms_test_layout_address(layout, "return"), &keys);
    vms_capture_frames(&capture, vms_capture_image(&capture, &unloaded), 0x1100, &keys);
    finish(&capture, kept);
    ck_assert_ptr_null(KEPT(kept, FRAME, 0)->frame->function);
    const Vms__Missing *missing = vms_test_kept_missing(kept, "symbols");
    ASSERT_CONTAINS(missing->why, "bare (stripped), plugin.so (its file was replaced");
    ASSERT_CONTAINS(missing->hint, "debug symbols");
}
END_TEST

/* A target whose descriptor of maps leads to nonsense, so that a second reading of the map shows. */
static struct vms_target *without_maps(void)
{
    struct vms_error err = {0};
    struct vms_target *target;
    ASSERT_OK(vms_target_open(vms_test_listed(layout->pid), &target, &err));
    vms_test_write_file("maps", "1-nonsense\n", strlen("1-nonsense\n"));
    close(target->live->maps);
    target->live->maps = open("maps", O_RDONLY);
    return target;
}

START_TEST(one_reading_of_the_map_serves_regions_images_and_heap)
{
    layout = START_LAYOUT(LAYOUT);
    VMS_SCOPED(vms_capture_cache_deinit) struct vms_capture_cache cache = {.target = without_maps()};
    for (int visit = 0; visit < 2; visit++) {
        struct vms_test_kept *kept = captured((struct vms_capture_options){.cache = &cache});
        ck_assert_ptr_nonnull(KEPT(kept, IMAGE, 1));
        ck_assert_str_eq(KEPT(kept, HEAP, 0)->heap->source, "glibc");
    }
}
END_TEST

START_TEST(a_map_is_not_used_again_once_the_process_has_mapped_more)
{
    struct vms_error err = {0};
    VMS_SCOPED(vms_target_release) struct vms_target *target = NULL;
    VMS_SCOPED(vms_memory_map_deinit) struct vms_memory_map map = {0};
    ASSERT_OK(vms_target_open(vms_test_listed(getpid()), &target, &err));
    ASSERT_OK(vms_target_read_known_map(target, &map, &err));
    uintptr_t added = (uintptr_t)mmap(NULL, 1 << 30, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    VMS_SCOPED(vms_memory_map_deinit) struct vms_memory_map recent = {0};
    ASSERT_OK(vms_target_memory_map(target, VMS_RECENT_MAP, &recent, &err));
    bool is_listed = false;
    VMS_EACH(mapping, &recent.mappings)
        is_listed |= mapping->start <= added && added < mapping->end;
    ck_assert(is_listed);
}
END_TEST

/* This machine may have no swap, so the target is given files that say that there is. */
static void replace_file(int *fd, const void *data, size_t size, uint64_t offset)
{
    close(*fd);
    *fd = memfd_create("proc", 0);
    ck_assert_int_eq(pwrite(*fd, data, size, (off_t)offset), (ssize_t)size);
}

static struct vms_test_kept *captured_with_swapped_heap(unsigned kibibytes, bool spares_swap)
{
    struct vms_error err = {0};
    VMS_SCOPED(vms_capture_cache_deinit) struct vms_capture_cache cache = {0};
    ASSERT_OK(vms_target_open(vms_test_listed(layout->pid), &cache.target, &err));
    const char *smaps = vms_test_read_file(FORMAT("/proc/%d/smaps", layout->pid), NULL);
    const char *line = strstr(strstr(smaps, "[heap]"), "\nSwap:");
    smaps = FORMAT("%.*s\nSwap: %u kB%s", (int)(line - smaps), smaps, kibibytes, strchr(line + 1, '\n'));
    replace_file(&cache.target->live->smaps, smaps, strlen(smaps), 0);
    return captured((struct vms_capture_options){.spares_swap = spares_swap, .cache = &cache});
}

START_TEST(a_watch_does_not_walk_a_heap_that_is_swapped_out)
{
    layout = START_LAYOUT(LAYOUT);
    ASSERT_CONTAINS(vms_test_kept_missing(captured_with_swapped_heap(2048, true), "heap")->why,
                    "MiB of it is swapped out");
    ck_assert_ptr_null(vms_test_kept_missing(captured_with_swapped_heap(2048, false), "heap"));
    ck_assert_ptr_null(vms_test_kept_missing(captured_with_swapped_heap(4, true), "heap"));
}
END_TEST

START_TEST(a_watch_seeks_no_class_on_a_swapped_page)
{
    layout = START_LAYOUT(LAYOUT);
    struct vms_test_kept *kept = vms_test_keep();
    struct vms_capture capture = begin(kept);
    Vms__Process process = *capture.process;
    uint64_t page = process.page_size = (uint64_t)getpagesize(), first = vms_test_layout_address(layout, "pattern");
    const uint64_t present_then_swapped[] = {UINT64_C(1) << 63, UINT64_C(1) << 62};
    replace_file(&capture.target->live->pagemap, present_then_swapped, sizeof present_then_swapped,
                 first / page * sizeof(uint64_t));
    capture.process = &process;
    capture.spares_swap = capture.state->has_cpp_runtime = true;

    const struct vms_classes *classes = &capture.state->classes;
    vms_capture_class_of_block(&capture, first + page - 32, 32);
    ck_assert_uint_eq(classes->window_size, 32);
    ck_assert(!classes->left_swapped_pages);
    vms_capture_class_of_block(&capture, first + page, 32);
    ck_assert_mem_eq(classes->window, (char[32]){0}, 32);
    vms_capture_report_classes(&capture);
    finish(&capture, kept);
    ASSERT_CONTAINS(vms_test_kept_missing(kept, "some classes")->why, "swapped out");
}
END_TEST

VMS_SUITE(a_watch_does_not_walk_a_heap_that_is_swapped_out, a_watch_seeks_no_class_on_a_swapped_page,
          one_reading_of_the_map_serves_regions_images_and_heap,
          a_map_is_not_used_again_once_the_process_has_mapped_more, each_kind_of_memory_gets_its_type,
          any_process_gives_argv_and_images_and_says_how_to_get_stacks, a_process_that_exits_halfway_fails_the_snapshot,
          a_process_that_may_not_be_inspected_is_denied, contents_come_back_whole_and_unreadable_blocks_are_counted,
          the_contents_of_an_agent_are_withheld, a_return_address_gives_its_inlined_frames_once,
          images_without_names_share_one_entry_with_the_hint)
