/* Whole captures of a process that gives its task port. */
#include "tests/fakes/linux/harness.h"

#include "agent/capture/state.h"

#include <sys/stat.h>

#include "common/symbols/symbols.h"

#define NOTES "/Applications/Note Pad.app/Contents/MacOS/notes"

static void assert_whole_heap(const struct vms_test_kept *kept)
{
    ck_assert_str_eq(heap_source(kept), "malloc zones");
    ck_assert_uint_eq(KEPT(kept, HEAP, 0)->heap->blocks, FAKE_BLOCKS);
    ck_assert_uint_eq(KEPT(kept, HEAP, 0)->heap->bytes, FAKE_HEAP_BYTES);
}

START_TEST(regions_are_named_as_vmmap_names_them)
{
    boot(0);
    struct vms_test_kept *kept = take(FAKE_NOTES);
    ck_assert_str_eq(region_source(kept), "task port");
    static const struct {
        uint64_t address;
        const char *region;
    } expected[] = {
        {FAKE_PROGRAM, "__TEXT 100000000 65536 32768/0/0 r-x COW " NOTES},
        {FAKE_PROGRAM_DATA - 1, "__DATA_CONST 100010000 16384 16384/16384/0 rw- COW " NOTES},
        {FAKE_PROGRAM_DATA, "__DATA 100014000 16384 16384/16384/0 rw- COW " NOTES},
        {FAKE_MALLOC_GUARD, "MALLOC guard page 100100000 16384 0/0/0 --- NUL -"},
        {FAKE_MALLOC_BOOKS, "MALLOC metadata 100104000 16384 16384/16384/0 rw- PRV -"},
        {FAKE_TINY, "MALLOC_TINY 101000000 1048576 65536/32768/16384 rw- PRV -"},
        {FAKE_RAW, "VM_ALLOCATE 104000000 65536 0/0/16384 rw- PRV -"},
        {FAKE_RESERVED, "Memory Tag 240 (reserved) 104100000 1048576 0/0/0 rw- NUL -"},
        {FAKE_SHARED, "shared memory 105000000 16384 16384/16384/0 rw- SHM -"},
        {FAKE_FONT, "mapped file 106000000 65536 16384/0/0 r-- COW /Library/Fonts/Plain.ttf"},
        {FAKE_STACK_GUARD, "STACK GUARD 16effc000 16384 0/0/0 --- NUL -"},
        {FAKE_STACK, "Stack 16f000000 65536 65536/65536/0 rw- PRV -"},
        {FAKE_DYLD, "__TEXT 180010000 65536 65536/0/0 r-x COW /usr/lib/dyld"},
        {FAKE_LIBSYSTEM, "__TEXT 180030000 65536 32768/0/0 r-x COW /usr/lib/libSystem.B.dylib"},
        {FAKE_CACHE_LINKEDIT, "__LINKEDIT 181000000 65536 16384/0/0 r-- COW dyld shared cache combined __LINKEDIT"},
        {FAKE_CACHE_DATA, "unused but dirty shlib __DATA 190000000 256 256/256/0 rw- COW -"},
        {FAKE_CACHE_DATA + 0x100, "__DATA 190000100 57 57/57/0 rw- COW /usr/lib/libSystem.B.dylib"},
        {FAKE_NANO, "MALLOC_NANO 600000000000 536870912 16384/16384/0 rw- PRV -"},
    };
    for (size_t i = 0; i < VMS_COUNT(expected); i++)
        ck_assert_str_eq(region_at(kept, expected[i].address), expected[i].region);
    ck_assert_uint_eq(vms_test_kept_region(kept, FAKE_TINY)->tag, 7);
    ck_assert_int_eq(vms_test_kept_region(kept, FAKE_TINY)->category, VMS__CATEGORY__HEAP);
}
END_TEST

START_TEST(splitting_regions_loses_no_dirty_byte_and_counts_none_twice)
{
    boot(0);
    struct vms_test_kept *kept = take(FAKE_NOTES);
    uint64_t dirty = 0, end = 0;
    const Vms__Region *last = NULL;
    for (size_t i = 0; KEPT(kept, REGION, i); i++) {
        last = KEPT(kept, REGION, i)->region;
        ck_assert_uint_ge(last->start, end);
        ck_assert_uint_ne(last->start, FAKE_DYLD + 0x10000); /* a library that is not loaded */
        end = last->start + last->size;
        dirty += last->dirty;
    }
    ck_assert_uint_eq(dirty, (32 + 16 + 32 + 16 + 16 + 16 + 64 + 64 + 16 + 16 + 48) << 10);
    ck_assert(last && !last->has_start);
    ck_assert_str_eq(last->type, "owned unmapped");
}
END_TEST

START_TEST(images_have_uuids_even_while_dyld_is_busy_at_first)
{
    boot(0);
    fake->busy_dyld_reads = 3;
    struct vms_test_kept *kept = take(FAKE_NOTES);
    ck_assert_str_eq(region_source(kept), "task port");
    const char *const paths[] = {NOTES, "/usr/lib/libSystem.B.dylib", "/usr/lib/dyld"};
    for (size_t i = 0; i < VMS_COUNT(paths); i++) {
        const Vms__Image *image = KEPT(kept, IMAGE, i)->image;
        ck_assert_str_eq(image->path, paths[i]);
        ck_assert_uint_eq(image->size, 0x10000);
        ck_assert_uint_eq(image->build_id.len, 16);
        ck_assert_uint_eq(image->build_id.data[1], (uint8_t)(image->address >> 16));
    }
    ck_assert_ptr_null(KEPT(kept, IMAGE, 3));
    ck_assert_ptr_null(vms_test_kept_missing(kept, "images"));
}
END_TEST

START_TEST(without_dylds_list_vmmap_names_the_regions)
{
    boot(0);
    install_tools();
    fake->busy_dyld_reads = 1000;
    struct vms_test_kept *kept = take(FAKE_NOTES);
    ck_assert_str_eq(region_source(kept), "vmmap");
    ASSERT_CONTAINS(missing(kept, "images"), "dyld's list");
}
END_TEST

START_TEST(every_block_is_listed_once_with_its_class)
{
    boot(0);
    struct vms_test_kept *kept = take(FAKE_NOTES);
    assert_whole_heap(kept);
    const char *const classes[FAKE_TINY_BLOCKS] = {"Note",  "NSKVONotifying_Note", "Notes.Page", "Notes.Box", "Shape",
                                                   "Circle"};
    for (size_t i = 0; i < VMS_COUNT(classes); i++)
        ck_assert_str_eq(class_at(kept, FAKE_BLOCK(i)), classes[i] ? classes[i] : "none");
    ck_assert_uint_eq(block_at(kept, FAKE_NANO + 16).size, 16); /* without its memory tag */
    ck_assert_uint_eq(fake->corpses_taken, 1);
    ck_assert_uint_eq(fake->suspensions_taken, 0);
    ck_assert_str_eq(fake->tool_calls, "");
    ASSERT_CONTAINS(missing(kept, "stacks"), "vmagent run");
}
END_TEST

START_TEST(a_generic_swift_class_in_the_heap_has_its_name)
{
    boot(FAKE_SWIFT_POOL_FULL);
    ck_assert_str_eq(class_at(take(FAKE_NOTES), FAKE_BLOCK(FAKE_SWIFT_GENERIC)), "Notes.Box");
}
END_TEST

/* As the recorder's source asks, which knows only addresses and sizes. */
START_TEST(blocks_from_another_source_get_their_classes_too)
{
    boot(0);
    struct vms_test_kept *kept = vms_test_keep();
    VMS_SCOPED(vms_target_release) struct vms_target *target = open_target(FAKE_NOTES);
    VMS_SCOPED(vms_capture_state_deinit) struct vms_capture_state state = {0};
    struct vms_capture capture = {
        .target = target, .process = listed(FAKE_NOTES), .builder = kept->builder, .state = &state};
    vms_builder_process(kept->builder, capture.process);
    vms_capture_loaded_images(&capture);
    for (int i = 0; i < FAKE_TINY_BLOCKS; i++) {
        uint32_t key = vms_capture_class_of_block(&capture, FAKE_BLOCK(i), 48);
        vms_capture_block(&capture, &(struct vms_block){FAKE_BLOCK(i), 48, VMS_UNKNOWN, .block_class = key});
    }
    vms_builder_heap(kept->builder, &(Vms__Heap)VMS__HEAP__INIT);
    vms_builder_destroy(kept->builder);
    ck_assert_str_eq(class_at(kept, FAKE_BLOCK(FAKE_NOTE)), "Note");
    ck_assert_str_eq(class_at(kept, FAKE_BLOCK(FAKE_SWIFT_PAGE)), "Notes.Page");
    ck_assert_str_eq(class_at(kept, FAKE_BLOCK(FAKE_TEXT)), "none");
}
END_TEST

START_TEST(the_recorders_memory_is_set_apart_whichever_source_lists_it)
{
    boot(FAKE_RECORDED);
    const char *rows = "Memory Tag 247   107000000-107010000 [   64K    16K    16K     0K] rw-/rwx SM=PRV\n"
                       "shared memory    108010000-108110000 [ 1024K    32K    32K     0K] rw-/rw- SM=SHM\n";
    const char *report = fixture("vmmap"), *before = vms_test_before(report, "MALLOC_NANO");
    const char *const sources[] = {"task port", "libproc", "vmmap"};
    for (size_t i = 0; i < VMS_COUNT(sources); i++) {
        fake->agent_user = i ? FAKE_USER : 0;
        if (i == 2)
            install_tool("vmmap", replay(FORMAT("%s%s%s", before, rows, report + strlen(before)), FAKE_NOTES));
        struct vms_test_kept *kept = take(FAKE_NOTES);
        ck_assert_str_eq(region_source(kept), sources[i]);
        ASSERT_CONTAINS(region_at(kept, FAKE_RECORDERS_OWN), "recorder 107000000 ");
        ASSERT_CONTAINS(region_at(kept, FAKE_TABLE), "recorder 108010000 ");
        if (i < 2)
            ASSERT_CONTAINS(region_at(kept, FAKE_BESIDE_RECORDER), "shared memory ");
        if (i == 0)
            ck_assert_uint_eq(KEPT(kept, HEAP, 0)->heap->footprint_parts->recorder, 48 << 10);
    }
    fake->quirks = fake->agent_user = 0;
    ASSERT_CONTAINS(region_at(take(FAKE_NOTES), FAKE_RECORDERS_OWN), "Memory Tag 247 ");
}
END_TEST

START_TEST(without_a_corpse_it_is_suspended_and_resumed)
{
    boot(FAKE_NO_CORPSES | FAKE_NULL_READ_PORT);
    struct vms_test_kept *kept = take(FAKE_NOTES);
    assert_whole_heap(kept);
    ck_assert_str_eq(class_at(kept, FAKE_BLOCK(FAKE_NOTE)), "Note");
    ck_assert_uint_eq(fake->suspensions_taken, 1);
}
END_TEST

static const char *contents_at(const struct vms_test_kept *kept, uint64_t address)
{
    const Vms__Element *element;
    for (size_t i = 0; (element = KEPT(kept, CONTENTS, i)); i++)
        if (element->contents->address == address)
            return FORMAT("%.*s", (int)element->contents->data.len, element->contents->data.data);
    return "none";
}

START_TEST(contents_are_read_whichever_source_lists_the_blocks)
{
    boot(0);
    install_tools();
    struct vms_capture_options options = {.with_contents = true};
    ck_assert_str_eq(contents_at(take_with(FAKE_NOTES, options), FAKE_BLOCK(FAKE_TEXT)), "a shopping list");

    const char *report = vms_test_replace(fixture("heap-addresses"), "0x600000001400", "0x101000180");
    install_tool("heap", replay(report, FAKE_GAME));
    ck_assert_str_eq(contents_at(take_with(FAKE_GAME, options), FAKE_BLOCK(FAKE_TEXT)), "a shopping list");
    install_tool("heap", replay(fixture("heap"), FAKE_GAME));
    ASSERT_CONTAINS(missing(take_with(FAKE_GAME, options), "contents"), "addresses");

    struct vms_test_kept *logging = take_with(FAKE_PYTHON, options);
    ck_assert_str_eq(contents_at(logging, FAKE_BLOCK(FAKE_TEXT)), "a shopping list");
    ASSERT_CONTAINS(missing(logging, "stacks"), "malloc_history has its stacks");
}
END_TEST

START_TEST(a_zone_with_its_own_allocator_is_reported_and_never_called)
{
    boot(FAKE_FOREIGN_ZONE);
    struct vms_test_kept *kept = take(FAKE_NOTES);
    assert_whole_heap(kept);
    ASSERT_CONTAINS(missing(kept, "zones"), "WebKit Malloc");
}
END_TEST

static void assert_falls_to_heap(unsigned quirks, const char *reason)
{
    boot(quirks);
    install_tools();
    struct vms_test_kept *kept = take(FAKE_NOTES);
    ck_assert_str_eq(region_source(kept), "task port");
    ck_assert_str_eq(heap_source(kept), "heap");
    ASSERT_CONTAINS(missing(kept, "stacks"), reason);
}

START_TEST(another_default_allocator_is_left_to_heap)
{
    assert_falls_to_heap(FAKE_FOREIGN_DEFAULT_ZONE, "is not the system's");
}
END_TEST

START_TEST(another_shared_cache_is_left_to_heap)
{
    assert_falls_to_heap(FAKE_OTHER_CACHE, "other system libraries");
}
END_TEST

START_TEST(the_same_cache_at_another_address_is_left_to_heap)
{
    assert_falls_to_heap(FAKE_RESLID, "at another address than the agent");
}
END_TEST

START_TEST(a_walk_that_crashes_leaves_the_target_running)
{
    assert_falls_to_heap(FAKE_WALK_CRASHES | FAKE_NO_CORPSES, "died with status");
    ck_assert_uint_eq(fake->suspensions_taken, 1);
}
END_TEST

START_TEST(a_walk_that_hangs_is_stopped)
{
    assert_falls_to_heap(FAKE_WALK_HANGS | FAKE_NO_CORPSES, "was stopped after");
}
END_TEST

START_TEST(a_rosetta_process_has_small_pages_and_its_heap_comes_from_heap)
{
    boot(0);
    install_tools();
    struct vms_test_kept *kept = take(FAKE_GAME);
    ck_assert_uint_eq(KEPT(kept, PROCESS, 0)->process->page_size, 4096);
    ck_assert_str_eq(region_at(kept, FAKE_TINY), "MALLOC_TINY 101000000 1048576 65536/32768/16384 rw- PRV -");
    ASSERT_CONTAINS(region_at(kept, FAKE_CACHE_DATA + 0x100), " 57 57/57/0 ");
    ck_assert_str_eq(heap_source(kept), "heap");
    ASSERT_CONTAINS(missing(kept, "stacks"), "Rosetta");
}
END_TEST

START_TEST(a_watch_keeps_its_sources_after_it_has_become_the_owner)
{
    boot(0);
    struct vms_capture_cache cache = {0};
    for (int i = 0; i < 3; i++)
        assert_whole_heap(
            take_with(FAKE_NOTES, (struct vms_capture_options){.drop_privileges = true, .cache = &cache}));
    ck_assert_uint_eq(fake->walker_user, fake_caller());
    ck_assert_uint_ne(geteuid(), 0);
    ck_assert(cache.heap_source->pauses_target && !cache.region_source->pauses_target);
    vms_capture_cache_deinit(&cache);
    assert_clean();
}
END_TEST

/* Runs a capture for each system call that one makes, with `*trigger` set to the call's number. */
static unsigned sweep(int pid, unsigned *trigger, enum vms_code failure, struct vms_capture_options options)
{
    fake->victim = pid;
    fake->calls = 0;
    take_with(pid, options);
    unsigned calls = fake->calls, failures = 0;
    for (*trigger = 1; *trigger <= calls; ++*trigger) {
        struct vms_error err = {0};
        fake->calls = 0;
        if (try_take(pid, options, &err))
            continue;
        failures++;
        ck_assert_msg(!failure || err.code == failure, "at call %u: %s", *trigger, err.message);
    }
    *trigger = 0;
    return calls - failures;
}

START_TEST(a_process_that_exits_at_any_moment_fails_the_snapshot_and_leaks_nothing)
{
    boot(0);
    ck_assert_uint_eq(sweep(FAKE_NOTES, &fake->exit_at_call, VMS_ERR_GONE, (struct vms_capture_options){0}), 0);
    ck_assert_uint_eq(sweep(FAKE_SAFARI, &fake->exit_at_call, VMS_ERR_GONE, (struct vms_capture_options){0}), 0);
    fake->quirks = FAKE_NO_CORPSES;
    struct vms_capture_options searching = {.find_leaks = true};
    ck_assert_uint_eq(sweep(FAKE_NOTES, &fake->exit_at_call, VMS_ERR_GONE, searching), 0);
}
END_TEST

static void execute_another_program(const Vms__Element *element)
{
    if (element->kind_case == VMS__ELEMENT__KIND_REGION)
        fake->exec_at_call = 1;
}

START_TEST(a_process_that_executes_another_program_fails_the_snapshot)
{
    boot(0);
    fake->victim = FAKE_NOTES;
    struct vms_error err = {0};
    struct vms_test_kept *kept = vms_test_keep();
    kept->on_element = execute_another_program;
    ck_assert(!vms_capture_process(listed(FAKE_NOTES), &(struct vms_capture_options){0}, kept->builder, &err));
    ck_assert_int_eq(err.code, VMS_ERR_GONE);
    vms_builder_destroy(kept->builder);
    assert_clean();
}
END_TEST

START_TEST(any_one_call_may_fail_and_the_snapshot_goes_on)
{
    boot(FAKE_NO_CORPSES);
    unsigned successes = sweep(FAKE_NOTES, &fake->fail_at_call, 0, (struct vms_capture_options){.find_leaks = true});
    ck_assert_uint_eq(successes, fake->calls);
}
END_TEST

static const char *function_at(struct vms_target *target, const struct vms_code_image *image, uint64_t offset)
{
    struct vms_error err = {0};
    VMS_AUTO_VEC vms_locations found = {0};
    struct vms_symbols *symbols = vms_target_symbols(target, image, &err);
    if (symbols)
        vms_symbols_lookup(symbols, offset, &found);
    return !symbols ? FORMAT("%s", err.message) : found.count && found.items->function ? found.items->function : "none";
}

START_TEST(symbols_come_from_memory_and_for_the_shared_cache_need_no_port)
{
    boot(0);
    struct vms_error err = {0};
    VMS_AUTO_VEC vms_code_images images = {0};
    VMS_SCOPED(vms_target_release) struct vms_target *open = open_target(FAKE_NOTES);
    VMS_SCOPED(vms_target_release) struct vms_target *closed = open_target(FAKE_CHAT);
    ASSERT_OK(vms_target_images(open, &images, &err));
    struct vms_code_image program = images.items[0], libsystem = images.items[1];
    ck_assert_str_eq(function_at(open, &program, FAKE_WORK + 4), "work");
    ASSERT_CONTAINS(function_at(closed, &program, FAKE_WORK + 4), "no file has its UUID");
    ck_assert_str_eq(function_at(closed, &libsystem, FAKE_TRAP), "mach_msg2_trap");
    ck_assert_str_eq(function_at(closed, &libsystem, FAKE_SWIFT_FUNCTION), "Notes.Page.load() -> ()");
    ck_assert_str_eq(function_at(closed, &libsystem, FAKE_REDACTED), "none");
    libsystem.load_address += 0x4000; /* as in a process whose cache was slid again */
    ck_assert_str_eq(function_at(closed, &libsystem, FAKE_TRAP), "mach_msg2_trap");
    libsystem.build_id[2]++; /* as in Rosetta's cache */
    ASSERT_CONTAINS(function_at(closed, &libsystem, FAKE_TRAP), "no file has its UUID");
}
END_TEST

START_TEST(a_folder_that_privacy_controls_guard_gets_its_own_hint)
{
    boot(FAKE_PRIVACY);
    ASSERT_CONTAINS(missing(take(FAKE_CHAT), "images"), "MacOS/Chat (give vmagent, or the terminal that runs it, Full");
    struct vms_capture_options sampling = {.sampling = &(struct vms_sampling){1, 1}};
    ASSERT_CONTAINS(missing(take_with(FAKE_NOTES, sampling), "source lines"), "Full Disk Access");

    struct vms_error err = {0};
    VMS_SCOPED(vms_target_release) struct vms_target *closed = open_target(FAKE_CHAT);
    struct vms_code_image program = {.load_address = FAKE_PROGRAM, .path = NOTES, .build_id_size = 16};
    ASSERT_CONTAINS(function_at(closed, &program, FAKE_WORK), "privacy controls");
    fake->quirks = 0;
    ck_assert_ptr_null(vms_target_symbols(closed, &program, &err));
    ASSERT_LACKS(err.hint, "Full Disk Access");
}
END_TEST

START_TEST(without_a_port_images_come_from_the_files_that_are_still_mapped)
{
    boot(0);
    struct stat file;
    const char *fat = VMS_BUILD_DIR "/tests/macho/fat";
    const uint8_t *header = (const uint8_t *)vms_test_read_file(fat, NULL);
    ck_assert_int_eq(stat(fat, &file), 0);
    snprintf(fake->program_file, sizeof fake->program_file, "%s", fat);
    fake->program_inode = file.st_ino;
    fake->program_offset = (uint64_t)header[17] << 16 | (uint64_t)header[18] << 8; /* of the first slice */
    struct vms_test_kept *kept = take(FAKE_CHAT);
    ck_assert_str_eq(KEPT(kept, IMAGE, 0)->image->path, fat);
    ck_assert_uint_eq(KEPT(kept, IMAGE, 0)->image->build_id.len, 16);
    ck_assert_ptr_null(KEPT(kept, IMAGE, 1));
    ASSERT_CONTAINS(missing(kept, "images"), "get-task-allow");

    fake->program_inode++;
    ck_assert_ptr_null(KEPT(take(FAKE_CHAT), IMAGE, 0));
}
END_TEST

START_TEST(page_states_and_reads_stop_where_the_memory_does)
{
    boot(0);
    struct vms_error err = {0};
    uint8_t states[1 << 13], data[64];
    VMS_SCOPED(vms_target_release) struct vms_target *target = open_target(FAKE_NOTES);
    ASSERT_OK(vms_target_page_states(target, FAKE_TINY, VMS_COUNT(states), states, &err));
    size_t resident = (64 << 10) / fake_page_size, swapped = (16 << 10) / fake_page_size;
    ck_assert(states[0] == VMS_PAGE_RESIDENT && states[resident - 1] == VMS_PAGE_RESIDENT);
    ck_assert(states[resident] == VMS_PAGE_SWAPPED && states[resident + swapped] == 0);
    ck_assert_int_eq(states[(FAKE_LARGE - FAKE_TINY) / fake_page_size], VMS_PAGE_RESIDENT);
    ck_assert_uint_eq(vms_target_read(target, FAKE_TINY + (1 << 20) - 10, data, sizeof data), 10);
    ck_assert_uint_eq(vms_target_read(target, FAKE_MALLOC_GUARD, data, sizeof data), 0);

    VMS_SCOPED(vms_target_release) struct vms_target *closed = open_target(FAKE_SAFARI);
    ck_assert(!vms_target_page_states(closed, FAKE_TINY, 1, states, &err));
    ck_assert_int_eq(err.code, VMS_ERR_DENIED);
}
END_TEST

START_TEST(the_memory_map_names_files_and_stacks_and_has_sizes)
{
    boot(0);
    struct vms_error err = {0};
    VMS_SCOPED(vms_target_release) struct vms_target *target = open_target(FAKE_NOTES);
    VMS_SCOPED(vms_memory_map_deinit) struct vms_memory_map map = {0};
    ASSERT_OK(vms_target_memory_map(target, VMS_MEASURED_MAP, &map, &err));
    const char *seen = "";
    VMS_EACH(mapping, &map.mappings) {
        uint64_t start = mapping->start;
        if (start == FAKE_TINY || start == FAKE_SHARED || start == FAKE_FONT || start == FAKE_STACK)
            seen = FORMAT("%s%x %u %s;", seen, mapping->flags, (unsigned)mapping->resident, mapping->name);
    }
    ck_assert_str_eq(seen, "3 65536 ;b 16384 ;1 16384 /Library/Fonts/Plain.ttf;3 65536 [stack];");
}
END_TEST

VMS_SUITE(the_memory_map_names_files_and_stacks_and_has_sizes, a_generic_swift_class_in_the_heap_has_its_name,
          the_same_cache_at_another_address_is_left_to_heap, a_folder_that_privacy_controls_guard_gets_its_own_hint,
          regions_are_named_as_vmmap_names_them, splitting_regions_loses_no_dirty_byte_and_counts_none_twice,
          images_have_uuids_even_while_dyld_is_busy_at_first, without_dylds_list_vmmap_names_the_regions,
          every_block_is_listed_once_with_its_class, blocks_from_another_source_get_their_classes_too,
          the_recorders_memory_is_set_apart_whichever_source_lists_it, without_a_corpse_it_is_suspended_and_resumed,
          contents_are_read_whichever_source_lists_the_blocks,
          a_zone_with_its_own_allocator_is_reported_and_never_called, another_default_allocator_is_left_to_heap,
          another_shared_cache_is_left_to_heap, a_walk_that_crashes_leaves_the_target_running,
          a_walk_that_hangs_is_stopped, a_rosetta_process_has_small_pages_and_its_heap_comes_from_heap,
          a_watch_keeps_its_sources_after_it_has_become_the_owner,
          a_process_that_exits_at_any_moment_fails_the_snapshot_and_leaks_nothing,
          a_process_that_executes_another_program_fails_the_snapshot, any_one_call_may_fail_and_the_snapshot_goes_on,
          symbols_come_from_memory_and_for_the_shared_cache_need_no_port,
          without_a_port_images_come_from_the_files_that_are_still_mapped,
          page_states_and_reads_stop_where_the_memory_does)
