#include "tests/support/made_snapshot.h"
#include "tests/support/suite.h"
#include "viewer/analysis/calls/tree_layout.h"

static struct vms_model models[VMS_SIDES];
static struct vms_builder *builders[VMS_SIDES], *builder;
static struct vms_merged_tree tree;
static vms_tree_rows rows;

static void begin(enum vms_side side)
{
    builder = builders[side] = vms_builder_create(vms_model_init(&models[side], NULL));
    vms_test_snapshot_begin(builder, false);
    vms_test_add_process(builder, 1, "server", VMS_UNKNOWN);
}

static uint32_t add(const char *functions, uint64_t bytes)
{
    uint32_t stack = vms_test_add_stack(builder, functions);
    vms_builder_total(builder, &(struct vms_total){.bytes = bytes, .count = 1, .stack = stack});
    return stack;
}

static void end(void)
{
    vms_test_add_heap(builder, VMS_UNKNOWN);
    vms_test_snapshot_end(builder);
}

static void build(struct vms_tree_options options)
{
    vms_merged_tree_deinit(&tree);
    vms_merged_tree_build(&tree, &models[VMS_NOW], builders[VMS_BASE] ? &models[VMS_BASE] : NULL, &options);
}

/* Each row as depth, name and value. */
static const char *outline(const bool *collapsed, const uint8_t *marks, uint32_t most_depth)
{
    const char *text = "";
    vms_tree_list_rows(&tree, collapsed, marks, most_depth, &rows);
    VMS_EACH(row, &rows) {
        const struct vms_tree_node *node = &tree.nodes.items[*row];
        text = FORMAT("%s%u%s=%d ", text, node->depth, vms_tree_name(&tree, *row), (int)node->value[VMS_NOW]);
    }
    return text;
}

static uint32_t add_usual(void)
{
    begin(VMS_NOW);
    add("malloc;load;main", 30);
    uint32_t stack = add("malloc;parse;serve;main", 50);
    add("malloc;parse;load;main", 10);
    add("main", 10);
    end();
    return stack;
}

static const struct vms_icicle_box *box_at(const vms_icicle *icicle, uint32_t level, uint32_t column)
{
    VMS_EACH(box, icicle) {
        if (box->level == level && box->left <= column && column < box->right)
            return box;
    }
    return NULL;
}

START_TEST(values_are_inclusive_either_way_up)
{
    uint32_t stack = add_usual();
    build((struct vms_tree_options){0});
    ck_assert_str_eq(outline(NULL, NULL, 3), "0all=100 1main=100 2serve=50 3parse=50 2load=40 3malloc=30 3parse=10 ");
    ck_assert_uint_eq(vms_tree_own(&tree, 1, VMS_NOW), 10);
    ck_assert_str_eq(vms_tree_place(&tree, 1), "app.c:7");

    VMS_SCOPED(vms_wrappers_deinit) struct vms_wrappers wrappers = {0};
    build((struct vms_tree_options){.callees_first = true, .wrappers = &wrappers});
    ck_assert_str_eq(outline(NULL, NULL, 2), "0all=100 1parse=60 2serve=50 2load=10 1load=30 2main=30 1main=10 ");
    uint32_t node = vms_tree_node_of_block(&tree, 0, &(struct vms_block){.stack = stack});
    ck_assert_uint_eq(tree.nodes.items[node].value[VMS_NOW], 50);
    ck_assert(vms_tree_is_within(&tree, node, 1) && !vms_tree_is_within(&tree, node, 2));
}
END_TEST

START_TEST(a_full_tree_cuts_the_lightest_stacks_and_keeps_their_bytes)
{
    add_usual();
    build((struct vms_tree_options){.callees_first = true, .most_nodes = 5});
    ck_assert_str_eq(outline(NULL, NULL, 0), "0all=100 1malloc=90 2parse=60 3serve=50 4main=50 1main=10 ");
    ck_assert_uint_eq(tree.cut_nodes, 2);
}
END_TEST

START_TEST(new_and_released_paths_both_have_room)
{
    begin(VMS_BASE);
    add("old;main", 60);
    add("same;main", 10);
    end();
    begin(VMS_NOW);
    add("same;main", 10);
    add("new;main", 30);
    end();
    build((struct vms_tree_options){0});
    ck_assert_str_eq(outline(NULL, NULL, 0), "0all=40 1main=40 2old=0 2new=30 2same=10 ");
    VMS_AUTO_VEC vms_icicle icicle = {0};
    vms_icicle_lay_out(&tree, 0, 100, 9, &icicle);
    ck_assert_str_eq(vms_tree_name(&tree, box_at(&icicle, 2, 59)->node), "old");
    ck_assert_str_eq(vms_tree_name(&tree, box_at(&icicle, 2, 60)->node), "new");
    ck_assert_ptr_null(box_at(&icicle, 3, 0));

    for (int inverted = 0; inverted < 2; inverted++) {
        build((struct vms_tree_options){.callees_first = inverted});
        struct vms_tree_change changes[3];
        ck_assert_uint_eq(vms_tree_top_growth(&tree, changes, 3), 1);
        ck_assert_str_eq(vms_tree_name(&tree, changes[0].site), "new");
        ck_assert_uint_eq(changes[0].value[VMS_NOW], 30);
    }
}
END_TEST

START_TEST(an_icicle_skips_what_is_too_narrow_until_zoomed)
{
    begin(VMS_NOW);
    add("big", 1000000);
    add("a;small", 3);
    add("b;small", 1);
    end();
    build((struct vms_tree_options){0});
    VMS_AUTO_VEC vms_icicle icicle = {0};
    vms_icicle_lay_out(&tree, 0, 80, 9, &icicle);
    ck_assert_uint_eq(icicle.count, 2);
    vms_icicle_lay_out(&tree, 2, 80, 9, &icicle);
    ck_assert_uint_eq(box_at(&icicle, 1, 79)->left, 60);
}
END_TEST

START_TEST(a_search_keeps_ancestors_and_counts_a_stack_once)
{
    add_usual();
    build((struct vms_tree_options){0});
    VMS_SCOPED(vms_tree_search_deinit) struct vms_tree_search search = {0};
    vms_tree_search_run(&search, &tree, "PARSE");
    ck_assert_str_eq(outline(NULL, search.marks, 3), "0all=100 1main=100 2serve=50 3parse=50 2load=40 3parse=10 ");
    ck_assert_uint_eq(search.value[VMS_NOW], 60);
    vms_tree_search_run(&search, &tree, "app.c");
    ck_assert_uint_eq(search.value[VMS_NOW], 100);
    bool collapsed[16] = {[2] = true, [3] = true};
    ck_assert_str_eq(outline(collapsed, NULL, 0), "0all=100 1main=100 2serve=50 2load=40 ");
}
END_TEST

START_TEST(samples_go_under_threads_and_stackless_bytes_under_classes)
{
    begin(VMS_NOW);
    uint32_t stack = vms_test_add_stack(builder, "spin;main");
    for (uint64_t id = 1; id <= 2; id++)
        vms_builder_total(builder, &(struct vms_total){.count = id,
                                                       .stack = stack,
                                                       .thread = vms_builder_thread(builder, id, NULL),
                                                       .kind = VMS__BLOCK_KIND__CPU_SAMPLE});
    vms_builder_total(builder, &(struct vms_total){.bytes = 8, .block_class = vms_builder_class(builder, "Cell")});
    end();
    build((struct vms_tree_options){.kind = vms_model_main_kind(&models[VMS_NOW])});
    ck_assert_str_eq(outline(NULL, NULL, 0), "0all=3 1thread 2=2 2main=2 3spin=2 1thread 1=1 2main=1 3spin=1 ");
    build((struct vms_tree_options){0});
    ck_assert_str_eq(outline(NULL, NULL, 0), "0all=8 1(no stack)=8 2Cell=8 ");
}
END_TEST

START_TEST(a_path_is_found_again_in_another_tree)
{
    add_usual();
    build((struct vms_tree_options){0});
    begin(VMS_BASE);
    add("other;load;main", 5);
    end();
    VMS_SCOPED(vms_merged_tree_deinit) struct vms_merged_tree other;
    vms_merged_tree_build(&other, &models[VMS_BASE], NULL, &tree.options);
    ck_assert_str_eq(vms_tree_name(&tree, vms_tree_follow(&tree, &other, 3)), "load");
}
END_TEST

VMS_SUITE(values_are_inclusive_either_way_up, a_full_tree_cuts_the_lightest_stacks_and_keeps_their_bytes,
          new_and_released_paths_both_have_room, an_icicle_skips_what_is_too_narrow_until_zoomed,
          a_search_keeps_ancestors_and_counts_a_stack_once, samples_go_under_threads_and_stackless_bytes_under_classes,
          a_path_is_found_again_in_another_tree)
