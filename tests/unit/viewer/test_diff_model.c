/* Properties of a diff and of a merged tree on seeded random snapshots, and how stacks are matched between builds. */
#include "common/base/text.h"
#include "tests/support/made_snapshot.h"
#include "tests/support/seeded.h"
#include "tests/support/suite.h"
#include "viewer/analysis/calls/merged_tree.h"
#include "viewer/analysis/growth/diff.h"

enum { SEEDS = 40 };

struct snapshot {
    struct vms_model model;
    struct vms_grouping grouping;
    struct vms_diff_side side;
    struct vms_builder *builder;
};

static struct vms_wrappers wrappers;

static void begin(struct snapshot *snapshot, enum vms_group_by by)
{
    struct vms_block_visitor *visitor = vms_grouping_init(&snapshot->grouping, by, &wrappers);
    snapshot->side = (struct vms_diff_side){&snapshot->model, visitor ? &snapshot->grouping : NULL};
    snapshot->builder = vms_builder_create(vms_model_init(&snapshot->model, visitor));
    vms_test_snapshot_begin(snapshot->builder, false);
}

static void end(struct snapshot *snapshot)
{
    vms_test_snapshot_end(snapshot->builder);
    vms_builder_destroy(snapshot->builder);
    if (snapshot->side.blocks)
        vms_grouping_finish(&snapshot->grouping, &snapshot->model);
}

static void release(struct snapshot *snapshot)
{
    vms_grouping_deinit(&snapshot->grouping);
    vms_model_deinit(&snapshot->model);
}

#define SNAPSHOT(name) VMS_SCOPED(release) struct snapshot name = {0}
#define DIFF(name, by, before, after)                 \
    VMS_SCOPED(vms_diff_deinit) struct vms_diff name; \
    vms_diff_init(&(name), &(struct vms_diff_request){by, (before).side, (after).side, &wrappers, false})

static void add_random_blocks(struct vms_builder *builder, uint64_t *random)
{
    static const char *const names[] = {"xmalloc", "parse", "load", "serve", "+1a", "+2b"};
    char *stack = FORMAT("main");
    for (uint32_t depth = vms_test_below(random, 4); depth--;)
        stack = FORMAT("%s;%s", names[vms_test_below(random, VMS_COUNT(names))], stack);
    uint32_t thread = vms_test_below(random, 3), block_class = vms_test_below(random, 3);
    struct vms_block block = {.size = 16 * vms_test_below(random, 6), .age_ns = VMS_UNKNOWN};
    block.stack = vms_test_below(random, 8) ? vms_test_add_stack(builder, stack) : 0;
    block.thread = thread ? vms_builder_thread(builder, thread, thread == 1 ? "worker" : NULL) : 0;
    block.block_class = block_class ? vms_builder_class(builder, names[block_class]) : 0;
    block.kind = vms_test_below(random, 6) ? VMS__BLOCK_KIND__MALLOC : VMS__BLOCK_KIND__MAPPING;
    vms_test_add_blocks(builder, block, 1 + vms_test_below(random, 5));
}

static void make_random(struct snapshot *snapshot, enum vms_group_by by, uint64_t seed, uint64_t pid)
{
    begin(snapshot, by);
    struct vms_builder *builder = snapshot->builder;
    for (uint32_t i = 0, processes = 1 + vms_test_below(&seed, 2); i < processes; i++) {
        vms_test_add_process(builder, pid + i, i ? "helper" : "server", VMS_UNKNOWN);
        vms_builder_region_source(builder, "smaps");
        for (uint64_t k = 1; k < 5; k++) {
            Vms__Region region = VMS__REGION__INIT;
            region.type = vms_borrow(vms_test_below(&seed, 2) ? "stack" : "anonymous");
            VMS_SET(&region, start, k << 20);
            VMS_SET(&region, size, 1 << 20);
            VMS_SET(&region, resident, 4096 * vms_test_below(&seed, 9));
            vms_builder_region(builder, &region);
        }
        for (int k = 0; k < 30; k++)
            add_random_blocks(builder, &seed);
        vms_test_add_heap(builder, VMS_UNKNOWN);
    }
    end(snapshot);
}

START_TEST(a_snapshot_does_not_differ_from_itself_even_after_a_restart)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        for (enum vms_group_by by = VMS_BY_STACK; by <= VMS_BY_REGION; by++) {
            SNAPSHOT(first);
            SNAPSHOT(restarted);
            make_random(&first, by, seed, 10);
            make_random(&restarted, by, seed, 20);
            DIFF(same, by, first, first);
            DIFF(across, by, first, restarted);
            ck_assert_msg(same.total.before && !same.changes.count && !across.changes.count, "seed %d, grouping %d",
                          (int)seed, by);
        }
    }
}
END_TEST

static int64_t net_change(const struct vms_diff *diff, bool mapping)
{
    int64_t sum = 0;
    VMS_EACH(change, &diff->changes) {
        sum += change->subject.mapping == mapping ? change->bytes : 0;
    }
    return sum;
}

START_TEST(rows_sum_to_the_whole_and_swapping_the_sides_negates_them)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        for (enum vms_group_by by = VMS_BY_STACK; by <= VMS_BY_REGION; by++) {
            SNAPSHOT(a);
            SNAPSHOT(b);
            make_random(&a, by, seed, 10);
            make_random(&b, by, seed + SEEDS, 10 + seed % 2);
            DIFF(forth, by, a, b);
            DIFF(back, by, b, a);
            const Vms__Summary *from = a.model.summary, *to = b.model.summary;
            int64_t whole = by == VMS_BY_REGION
                                ? vms_difference(from->regions->sum->resident, to->regions->sum->resident)
                                : vms_difference(from->heap->bytes, to->heap->bytes);
            size_t count = forth.changes.count;
            bool holds = net_change(&forth, false) == whole && back.changes.count == count;
            for (size_t i = 0; holds && i < count; i++)
                holds = forth.changes.items[i].bytes == -back.changes.items[count - 1 - i].bytes;
            ck_assert_msg(holds, "seed %d, grouping %d", (int)seed, by);
        }
    }
}
END_TEST

static const char *site_of(const struct vms_subject *subject)
{
    if (!subject->known)
        return NULL;
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer name = {0};
    vms_frame_name(vms_node_frame(subject->process, vms_call_site(&wrappers, subject->process, subject->leaf)), &name);
    return FORMAT("%s", vms_buffer_text(&name));
}

/* Each node must be its children, and the blocks whose stacks end there. */
static void assert_tree_sums(const struct vms_merged_tree *tree, const struct vms_model *now, uint64_t seed)
{
    VMS_AUTO_FREE uint64_t *sums = vms_alloc(tree->nodes.count, sizeof *sums);
    VMS_EACH(process, &now->processes) {
        VMS_EACH(total, &(*process)->totals) {
            struct vms_block block = {.stack = total->stack, .block_class = total->block_class};
            if (total->kind == VMS__BLOCK_KIND__MALLOC)
                sums[vms_tree_node_of_block(tree, (*process)->index, &block)] += total->bytes;
        }
    }
    for (uint32_t i = 0; i < tree->nodes.count; i++) {
        const struct vms_tree_node *node = &tree->nodes.items[i], *children = &tree->nodes.items[node->first_child];
        uint64_t own = sums[i], base = 0, left = node->left;
        bool holds = vms_tree_own(tree, i, VMS_NOW) == own;
        for (const struct vms_tree_node *child = children; child < children + node->child_count; child++) {
            holds &= child->parent == i && child->left >= left;
            left = child->left + child->width;
            sums[i] += child->value[VMS_NOW];
            base += child->value[VMS_BASE];
        }
        if (!holds || sums[i] != node->value[VMS_NOW] || base > node->value[VMS_BASE] ||
            left > node->left + node->width)
            ck_abort_msg("seed %d: node %u, %s", (int)seed, i, vms_tree_name(tree, i));
    }
}

START_TEST(children_sum_to_their_parent_in_every_kind_of_tree)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        SNAPSHOT(now);
        SNAPSHOT(base);
        make_random(&now, VMS_BY_STACK, seed, 10);
        make_random(&base, VMS_BY_STACK, seed + SEEDS, 10);
        for (unsigned bits = 0; bits < 16; bits++) {
            struct vms_tree_options options = {VMS__BLOCK_KIND__MALLOC, bits & 1, bits & 2, bits & 4 ? &wrappers : NULL,
                                               bits & 8 ? 12 : 0};
            VMS_SCOPED(vms_merged_tree_deinit) struct vms_merged_tree tree = {0};
            vms_merged_tree_build(&tree, &now.model, &base.model, &options);
            ck_assert_uint_eq(tree.nodes.items[0].value[VMS_NOW], now.model.summary->heap->bytes);
            ck_assert_uint_eq(tree.nodes.items[0].value[VMS_BASE], base.model.summary->heap->bytes);
            assert_tree_sums(&tree, &now.model, seed);
        }
    }
}
END_TEST

START_TEST(the_stacks_of_a_function_sum_to_it)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        SNAPSHOT(a);
        SNAPSHOT(b);
        make_random(&a, VMS_BY_STACK, seed, 10);
        make_random(&b, VMS_BY_STACK, seed + SEEDS, 10);
        DIFF(stacks, VMS_BY_STACK, a, b);
        DIFF(functions, VMS_BY_FUNCTION, a, b);
        ck_assert_uint_gt(functions.changes.count, 0);
        VMS_EACH(parent, &functions.changes) {
            int64_t sum = 0;
            VMS_EACH(child, &stacks.changes) {
                if (child->subject.mapping == parent->subject.mapping &&
                    vms_text_equal(site_of(&child->subject), parent->subject.name))
                    sum += child->bytes;
            }
            ck_assert_msg(sum == parent->bytes, "seed %d", (int)seed);
        }
    }
}
END_TEST

/* Frames are leaf first, as "function:line:offset"; a function of "-" has no name. */
static void make_build(struct snapshot *snapshot, uint64_t pid, const char *path, uint8_t build,
                       const char *const *stacks)
{
    begin(snapshot, VMS_BY_STACK);
    struct vms_builder *builder = snapshot->builder;
    vms_test_add_process(builder, pid, "server", VMS_UNKNOWN);
    Vms__Image image = VMS__IMAGE__INIT;
    image.path = vms_borrow(path);
    VMS_SET(&image, build_id, ((ProtobufCBinaryData){1, &build}));
    for (uint64_t bytes = 100; *stacks; stacks++, bytes += 100) {
        VMS_AUTO_VEC vms_keys frames = {0};
        for (char *rest = FORMAT("%s", *stacks), *text; (text = strsep(&rest, ";"));) {
            Vms__Frame frame = VMS__FRAME__INIT;
            char *name = strsep(&text, ":");
            frame.function = strcmp(name, "-") != 0 ? name : NULL;
            VMS_SET(&frame, image, vms_builder_image(builder, &image));
            VMS_SET(&frame, line, (uint32_t)strtoul(strsep(&text, ":"), NULL, 10));
            VMS_SET(&frame, offset, strtoull(text, NULL, 10));
            VMS_SET(&frame, address, (pid << 32) + frame.offset);
            vms_vec_push(&frames, vms_builder_frame(builder, &frame));
        }
        uint32_t stack = vms_builder_stack(builder, frames.items, frames.count, 0);
        vms_builder_total(builder, &(struct vms_total){.bytes = bytes, .count = 1, .stack = stack});
    }
    vms_test_add_heap(builder, VMS_UNKNOWN);
    end(snapshot);
}

START_TEST(stacks_match_as_closely_as_the_builds_allow)
{
    static const char *const original[] = {"load:5:50;main:9:90;-:0:7", "load:6:60;main:9:90;-:0:7", NULL};
    static const struct {
        uint8_t build;
        const char *stacks[3];
        size_t changes;
    } cases[] = {
        {1, {"load:5:50;main:9:90;-:0:7", "load:6:60;main:9:90;-:0:7"}, 0},
        {1, {"load:6:60;main:9:90;-:0:7", "load:5:50;main:9:90;-:0:7"}, 2}, /* bytes moved between two lines */
        {1, {"-:0:50;-:0:90;-:0:7", "-:0:60;-:0:90;-:0:7"}, 0},             /* stripped */
        {2, {"load.isra.0:15:51;main:19:91;-:0:8;-:0:9", "load:16:61;main:19:91;-:0:8"}, 0},
        {2, {"load:5:50;main:9:90;-:0:7", "save:6:60;main:9:90;-:0:7"}, 2},
    };
    SNAPSHOT(before);
    make_build(&before, 10, "/usr/lib/libapp.so.1.2", 1, original);
    for (size_t i = 0; i < VMS_COUNT(cases); i++) {
        SNAPSHOT(after);
        make_build(&after, 20, "/opt/lib/libapp.so.1.3", cases[i].build, cases[i].stacks);
        DIFF(diff, VMS_BY_STACK, before, after);
        ck_assert_msg(diff.changes.count == cases[i].changes, "case %zu has %zu changes", i, diff.changes.count);
        ck_assert_int_eq(diff.tally.matching.lost_detail, cases[i].build != 1);
    }
}
END_TEST

START_TEST(names_lose_only_what_a_compiler_added)
{
    static const char *const cases[][2] = {
        {"load.constprop.0.isra.0", "load"},
        {"load.cold", "load"},
        {"Cache::add(int) [clone .part.0]", "Cache::add(int)"},
        {"app::load::h0123456789abcdef", "app::load"},
        {"Cache::add(int) (.cold.1)", "Cache::add(int)"},
        {"app::load::h0123456789abcdef (.llvm.77)", "app::load"},
        {"cache.coldStart", "cache.coldStart"},
        {"app::handle_every_thing", "app::handle_every_thing"},
    };
    for (size_t i = 0; i < VMS_COUNT(cases); i++)
        ck_assert_uint_eq(vms_stable_name_length(cases[i][0]), strlen(cases[i][1]));
}
END_TEST

VMS_SUITE(a_snapshot_does_not_differ_from_itself_even_after_a_restart,
          rows_sum_to_the_whole_and_swapping_the_sides_negates_them, children_sum_to_their_parent_in_every_kind_of_tree,
          the_stacks_of_a_function_sum_to_it, stacks_match_as_closely_as_the_builds_allow,
          names_lose_only_what_a_compiler_added)
