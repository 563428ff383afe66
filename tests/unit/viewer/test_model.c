#include "tests/support/made_snapshot.h"
#include "tests/support/suite.h"
#include "viewer/analysis/heap/block_selection.h"
#include "viewer/analysis/heap/grouping.h"

static struct vms_model model;
static struct vms_builder *builder;

static void begin(struct vms_block_visitor *visitor)
{
    builder = vms_builder_create(vms_model_init(&model, visitor));
    vms_test_snapshot_begin(builder, false);
    vms_test_add_process(builder, 1, "server", VMS_UNKNOWN);
}

static const struct vms_model_process *end(void)
{
    vms_test_add_heap(builder, VMS_UNKNOWN);
    vms_test_snapshot_end(builder);
    return model.processes.items[0];
}

static uint32_t add_frame(const char *function, bool inlined)
{
    Vms__Frame frame = VMS__FRAME__INIT;
    frame.function = vms_borrow(function);
    VMS_SET(&frame, inlined, inlined);
    return vms_builder_frame(builder, &frame);
}

static const char *site_name(struct vms_wrappers *wrappers, const struct vms_model_process *process, uint32_t stack)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer name = {0};
    vms_frame_name(vms_node_frame(process, vms_call_site(wrappers, process, process->leaf_of_stack.items[stack])),
                   &name);
    return FORMAT("%s", vms_buffer_text(&name));
}

START_TEST(stacks_share_their_common_callers)
{
    begin(NULL);
    uint32_t first = vms_test_add_stack(builder, "a;run;main"), second = vms_test_add_stack(builder, "b;run;main");
    uint32_t again = vms_test_add_stack(builder, "a;run;main");
    const struct vms_model_process *process = end();
    const uint32_t *leaves = process->leaf_of_stack.items;
    ck_assert_uint_eq(process->nodes.count, 1 + 4);
    ck_assert_uint_eq(leaves[first], leaves[again]);
    ck_assert_uint_eq(vms_node_caller(process, leaves[first]), vms_node_caller(process, leaves[second]));
}
END_TEST

START_TEST(a_stack_in_chunks_is_joined_in_order_under_its_caller)
{
    enum { DEPTH = 100000 };
    begin(NULL);
    uint32_t root = vms_test_add_stack(builder, "main");
    uint32_t keys[] = {add_frame("f0", false), add_frame("f1", false), add_frame("f2", false)};
    uint32_t *frames = vms_arena_alloc(&vms_test_arena, DEPTH, sizeof *frames);
    for (size_t i = 0; i < DEPTH; i++)
        frames[i] = keys[i % 3];
    uint32_t deep = vms_builder_stack(builder, frames, DEPTH, root);
    const struct vms_model_process *process = end();

    uint32_t node = process->leaf_of_stack.items[deep];
    size_t in_order = 0;
    for (size_t i = 0; i < DEPTH; i++, node = vms_node_caller(process, node))
        in_order += process->nodes.items[node].frame == frames[i];
    ck_assert_uint_eq(in_order, DEPTH);
    ck_assert_uint_eq(node, process->leaf_of_stack.items[root]);
}
END_TEST

START_TEST(call_sites_skip_wrappers_and_their_nameless_helpers)
{
    static const struct {
        const char *stack, *site;
    } cases[] = {
        {"operator new(unsigned long);Cache::add();main", "Cache::add()"},
        {"ztrymalloc_usable;zmalloc.part.0;dictAdd;main", "dictAdd"},
        {"alloc::alloc::alloc;alloc::raw_vec::finish_grow;app::load", "app::load"},
        {"+10;sqlite3Malloc;+20;main", "server+0x20"},
        {"+10;+20;main", "server+0x10"},
        {"new_handler;operator new(unsigned long);main", "new_handler"},
        {"xmalloc_stats;main", "xmalloc_stats"},
        {"pool_get(int);load;main", "load"},
        {"+99;load;main", "load"},
        {"malloc;strdup", "strdup"},
        {"void std::deque<int>::_M_push_back_aux<int const&>(int const&);std::map<int, int>::operator[](int);f()",
         "f()"},
        {"std::vector<int> parse<char>(char);main", "std::vector<int> parse<char>(char)"},
        {"std::string (anonymous namespace)::f<int>();main", "std::string (anonymous namespace)::f<int>()"},
        {"core::Engine::load();main", "core::Engine::load()"},
        {"std::thread::_State_impl<F>::_M_run();start_thread", "std::thread::_State_impl<F>::_M_run()"},
        {"<alloc::raw_vec::RawVecInner>::finish_grow;hashbrown::map::HashMap<K,V>::insert;app::f", "app::f"},
        {"<T as alloc::string::ToString>::to_string;<[T]>::to_vec;app::f", "app::f"},
        {"<app::Row as core::clone::Clone>::clone;app::f", "<app::Row as core::clone::Clone>::clone"},
        {"<alloc::vec::Vec<T> as app::Load>::load;app::f", "<alloc::vec::Vec<T> as app::Load>::load"},
        {"<&mut alloc::string::String as core::fmt::Write::write_fmt::SpecWriteFmt>::spec_write_fmt;"
         "alloc::fmt::format::format_inner;app::f",
         "app::f"},
        {"<core::fmt::Formatter>::pad;<app::Row as core::fmt::Display>::fmt;"
         "<app::Row as alloc::string::ToString>::to_string;app::f",
         "app::f"},
        {"alloc::fmt::format;<app::Row as core::fmt::Debug>::fmt;app::f", "<app::Row as core::fmt::Debug>::fmt"},
        {"<&str as <std::ffi::os_str::OsString>::push::SpecPushTo>::spec_push_to;app::f", "app::f"},
        {"<&mut app::Row as core::iter::Iterator>::next;app::f", "<&mut app::Row as core::iter::Iterator>::next"},
        {"__vasprintf_internal;___asprintf;describe", "describe"},
        {"fmt::v9::vformat(fmt::v9::basic_string_view<char>);describe()", "describe()"},
        {"zmalloc;_sdsnewlen;createStringObject", "createStringObject"},
        {"arena_map_get;allocate_from_new_pool;_PyObject_Malloc;PyList_New", "PyList_New"},
    };
    begin(NULL);
    for (size_t i = 0; i < VMS_COUNT(cases); i++)
        vms_test_add_stack(builder, cases[i].stack);
    uint32_t frames[] = {add_frame("fast_path", true), add_frame("xmalloc", false), add_frame("parse", false)};
    uint32_t inlined = vms_builder_stack(builder, frames, VMS_COUNT(frames), 0);
    uint32_t mapped[] = {add_frame("app::f::{{closure}}", true), add_frame("core::iter::Iterator::fold", false),
                         add_frame("app::f", false)};
    uint32_t closure = vms_builder_stack(builder, mapped, VMS_COUNT(mapped), 0);
    const struct vms_model_process *process = end();

    VMS_SCOPED(vms_wrappers_deinit) struct vms_wrappers wrappers = {0};
    vms_vec_push(&wrappers.added, "pool_*");
    vms_vec_push(&wrappers.added, "server+0x99");
    for (uint32_t i = 0; i < VMS_COUNT(cases); i++)
        ck_assert_str_eq(site_name(&wrappers, process, i + 1), cases[i].site);
    ck_assert_str_eq(site_name(&wrappers, process, inlined), "parse");
    ck_assert_str_eq(site_name(&wrappers, process, closure), "app::f::{{closure}}");
}
END_TEST

START_TEST(every_grouping_adds_up_to_the_heap_and_keeps_mappings_apart)
{
    for (enum vms_group_by by = VMS_BY_STACK; by <= VMS_BY_PROCESS; by++) {
        VMS_SCOPED(vms_wrappers_deinit) struct vms_wrappers wrappers = {0};
        VMS_SCOPED(vms_grouping_deinit) struct vms_grouping grouping;
        begin(vms_grouping_init(&grouping, by, &wrappers));
        uint32_t stack = vms_test_add_stack(builder, "load;main");
        vms_test_add_blocks(builder, (struct vms_block){.size = 10, .stack = stack}, 3);
        vms_test_add_blocks(builder, (struct vms_block){.size = 0}, 1);
        vms_test_add_blocks(builder, (struct vms_block){.size = 4096, .kind = VMS__BLOCK_KIND__MAPPING}, 1);
        vms_builder_total(builder, &(struct vms_total){.bytes = 500, .count = 5, .stack = stack});
        end();
        vms_grouping_finish(&grouping, &model);
        ck_assert_uint_eq(grouping.bytes, 530);
        ck_assert_uint_eq(grouping.blocks, 9);
        ck_assert_uint_eq(grouping.mapped_bytes, by <= VMS_BY_IMAGE ? 4096 : 0);
        vms_builder_destroy(builder);
        vms_model_deinit(&model);
    }
}
END_TEST

START_TEST(the_largest_blocks_are_found_without_keeping_the_rest)
{
    enum { BLOCKS = 100003 };
    VMS_SCOPED(vms_block_selection_deinit)
    struct vms_block_selection selection = {.filter = {.address = VMS_UNKNOWN}, .most = 3, .largest = true};
    begin(vms_block_selection_start(&selection));
    for (uint64_t i = 0; i < BLOCKS; i++)
        vms_builder_block(builder, &(struct vms_block){.address = i << 20, .size = i * 7919 % BLOCKS});
    end();
    vms_block_selection_finish(&selection);
    ck_assert_uint_eq(selection.matched, BLOCKS);
    ck_assert_uint_eq(selection.kept.count, 3);
    ck_assert_uint_lt(selection.kept.capacity, BLOCKS / 4);
    for (size_t i = 0; i < 3; i++)
        ck_assert_uint_eq(selection.kept.items[i].block.size, BLOCKS - 1 - i);
}
END_TEST

VMS_SUITE(stacks_share_their_common_callers, a_stack_in_chunks_is_joined_in_order_under_its_caller,
          call_sites_skip_wrappers_and_their_nameless_helpers,
          every_grouping_adds_up_to_the_heap_and_keeps_mappings_apart,
          the_largest_blocks_are_found_without_keeping_the_rest)
