#include "tests/support/suite.h"
#include "viewer/analysis/growth/timeline.h"
#include "viewer/analysis/space/address_map.h"
#include "viewer/analysis/space/page_states.h"
#include "viewer/analysis/space/region_history.h"

#define PAGE UINT64_C(4096)
#define HIGH UINT64_C(0x7fff00000000)
#define REGION(from, bytes, ...)                      \
    {                                                 \
        .start = (from), .size = (bytes), __VA_ARGS__ \
    }
#define PROCESS(...)                                                                            \
    (&(struct vms_model_process){.regions = {.items = (struct vms_model_region[]){__VA_ARGS__}, \
                                             .count = VMS_COUNT(((struct vms_model_region[]){__VA_ARGS__}))}})

static void add_point(struct vms_timeline *timeline, uint64_t second, uint64_t bytes, bool peak)
{
    Vms__Summary summary = VMS__SUMMARY__INIT;
    vms_summary_complete(&summary, &vms_test_arena);
    summary.header->time_ns = second * VMS_SECOND;
    summary.header->recorded_peak = peak;
    summary.heap->bytes = bytes;
    vms_timeline_add(timeline, &summary);
}

START_TEST(a_timeline_keeps_spikes_and_tells_its_peaks_apart)
{
    VMS_SCOPED(vms_timeline_deinit) struct vms_timeline timeline = {0};
    for (uint64_t i = 0; i < 10000; i++)
        add_point(&timeline, 50 + 2 * i, i == 7777 ? 900 : 100, i == 5);
    ck_assert_uint_eq(timeline.peaks.recorded, 5);
    ck_assert_uint_eq(timeline.highest[VMS_CURVE_TOTAL], 7777);
    ck_assert_uint_eq(timeline.highest[VMS_CURVE_FOOTPRINT], SIZE_MAX);
    ck_assert_uint_eq(vms_timeline_nearest(&timeline, 20.9), 10);
    struct vms_curve_span columns[10];
    vms_timeline_trace(&timeline, VMS_CURVE_HEAP, 0, 19998, columns, 10);
    ck_assert(columns[7].low == 100 && columns[7].high == 900 && columns[8].high == 100);
    vms_timeline_trace(&timeline, VMS_CURVE_FOOTPRINT, 0, 19998, columns, 10);
    ck_assert_uint_eq(columns[0].high, VMS_UNKNOWN);
}
END_TEST

START_TEST(lines_join_points_and_a_clock_that_goes_back_is_dropped)
{
    VMS_SCOPED(vms_timeline_deinit) struct vms_timeline timeline = {0};
    add_point(&timeline, 10, 0, false);
    add_point(&timeline, 14, 400, false);
    struct vms_curve_span columns[4];
    vms_timeline_trace(&timeline, VMS_CURVE_HEAP, 0, 4, columns, 4);
    ck_assert(columns[1].low == 100 && columns[1].high == 200 && columns[3].high == 400);
    add_point(&timeline, 12, 0, false);
    struct vms_label label = vms_timeline_position_label(&timeline, vms_timeline_position(&timeline, 2));
    ck_assert_str_eq(label.text, "#2");
    ck_assert_uint_eq(vms_size_step(70 << 20, 4), 20 << 20);
}
END_TEST

START_TEST(a_band_lasts_while_start_end_and_type_do)
{
    VMS_SCOPED(vms_region_history_deinit) struct vms_region_history history = {0};
    vms_region_history_add(&history, 0, PROCESS(REGION(HIGH, PAGE, .type = "stack"), REGION(PAGE, PAGE, .type = "a")));
    vms_region_history_add(&history, 2, PROCESS(REGION(PAGE, PAGE, .type = "b"), REGION(HIGH, PAGE, .type = "stack")));
    vms_region_history_add(&history, 3, PROCESS(REGION(PAGE, PAGE, .type = "a"), REGION(VMS_UNKNOWN, PAGE)));
    ck_assert(history.bands.count == 4 && history.unplaced == 1);

    VMS_SCOPED(vms_address_scale_deinit) struct vms_address_scale scale = {0};
    vms_address_scale_build(&scale, &history, 0);
    uint32_t pixels[12] = {0};
    vms_bands_paint(&history, &scale, &(struct vms_band_window){0, 4, 0, 1, 4, 3}, pixels);
    ck_assert(!memcmp(pixels, ((uint32_t[]){1, 1, 3, 4, 0, 0, 0, 0, 2, 2, 2, 0}), sizeof pixels));
    ck_assert_uint_eq(vms_address_scale_address(&scale, vms_address_scale_position(&scale, HIGH)), HIGH);
    vms_address_scale_build(&scale, &history, 1 << VMS__CATEGORY__OTHER);
    ck_assert_uint_eq(scale.edges.count, 0);
}
END_TEST

START_TEST(regions_sort_with_unknown_sizes_last)
{
    struct vms_model_region items[] = {REGION(1, 1, .resident = VMS_UNKNOWN), REGION(2, 1),
                                       REGION(3, 1, .resident = 9)};
    const struct vms_model_region *regions[] = {&items[0], &items[1], &items[2]};
    vms_regions_sort(regions, 3, VMS_REGIONS_BY_RESIDENT);
    ck_assert(regions[0] == &items[2] && regions[2] == &items[0]);
}
END_TEST

START_TEST(a_map_collapses_holes_and_reservations_and_keeps_what_was_released)
{
    VMS_SCOPED(vms_address_map_deinit) struct vms_address_map map = {0};
    vms_address_map_add_regions(
        &map, PROCESS(REGION(2 * PAGE, 2 * PAGE), REGION(HIGH, PAGE), REGION(1 << 30, 1 << 30, .protection = "---")),
        false);
    vms_address_map_add_regions(&map, PROCESS(REGION(PAGE, 4 * PAGE)), true);
    vms_address_map_finish(&map);
    ck_assert_uint_eq(map.length, (4 + 1 + 1 + 1 + 1) * PAGE);
    ck_assert(vms_address_map_pixel(&map, 0, 1).span->released);
    ck_assert(!vms_address_map_pixel(&map, PAGE, 1).span->released);
    ck_assert_ptr_null(vms_address_map_pixel(&map, 4 * PAGE, 1).span);
    ck_assert_uint_eq(vms_address_map_pixel(&map, vms_address_map_offset(&map, HIGH + 5), 1).address, HIGH + 5);
    ck_assert_uint_eq(vms_address_map_pixel(&map, 0, 4 * PAGE).address, 2 * PAGE);
}
END_TEST

START_TEST(every_layout_gives_each_offset_one_pixel_and_zooms_around_it)
{
    for (enum vms_map_layout layout = 0; layout < VMS_MAP_LAYOUTS; layout++) {
        struct vms_map_view view = vms_map_view_fit(layout, 3 << 20, 100, 40);
        ck_assert(view.order == 5 && view.squares == 3 && view.shift == 10);
        int64_t x, y, last_x = 0, last_y = 0, wrong = 0;
        for (uint64_t offset = 0; offset < 3 << 20; offset += 1024, last_x = x, last_y = y) {
            vms_map_view_place(&view, offset, &x, &y);
            wrong += vms_map_view_offset(&view, x, y) != offset || x < 0 || x >= 100 || y < 0 || y >= 40;
            wrong += layout == VMS_MAP_HILBERT && offset && llabs(x - last_x) + llabs(y - last_y) != 1;
        }
        ck_assert_int_eq(wrong, 0);
        uint64_t offset = vms_map_view_offset(&view, 41, 17);
        ck_assert(!vms_map_view_zoom(&view, false, 41, 17));
        while (vms_map_view_zoom(&view, true, 41, 17))
            ck_assert_uint_eq(vms_map_view_offset(&view, 41, 17), offset);
        ck_assert_uint_eq(view.shift, 0);
    }
    struct vms_map_view view = vms_map_view_fit(VMS_MAP_HILBERT, 3 * 512, 48, 32);
    ck_assert(view.shift == 0 && view.squares == 2 && view.left == 0);
}
END_TEST

static void index_blocks(struct vms_block_index *index, const struct vms_block *blocks, size_t count)
{
    struct vms_block_visitor *visitor = vms_block_index_init(index, 0);
    for (size_t i = 0; i < count; i++)
        visitor->block(visitor, &(struct vms_model_process){0}, &blocks[i], NULL);
    vms_block_index_finish(index);
}

START_TEST(blocks_are_found_by_range_and_compared)
{
    VMS_SCOPED(vms_block_index_deinit) struct vms_block_index now, base, freed;
    index_blocks(&now, (struct vms_block[]){{.address = 300, .size = 50}, {.address = 100, .size = 20}}, 2);
    index_blocks(&base, (struct vms_block[]){{.address = 100, .size = 20}, {.address = 300, .size = 8}}, 2);
    ck_assert_uint_eq(vms_block_index_covered(&now, 110, 200), 20);
    ck_assert(vms_block_index_nearest(&now, 200) == 0 && vms_block_index_nearest(&now, 220) == 1);
    vms_block_index_subtract(&base, &now, &freed);
    ck_assert_uint_eq(vms_block_index_covered(&freed, 0, 1000), 8);

    VMS_SCOPED(vms_address_map_deinit) struct vms_address_map map = {0};
    vms_address_map_add_blocks(&map, &now, false);
    vms_address_map_finish(&map);
    ck_assert_uint_eq(map.length, PAGE);
}
END_TEST

static void read_pages(struct vms_page_states *states, uint64_t address, const char *bytes)
{
    struct vms_sink *sink = vms_page_states_init(states, 0);
    Vms__Process process = VMS__PROCESS__INIT;
    Vms__Pages pages = {.address = address, .states = {strlen(bytes), (uint8_t *)bytes}};
    sink->put(sink, &(Vms__Element){.kind_case = VMS__ELEMENT__KIND_PROCESS, .process = &process}, NULL);
    sink->put(sink, &(Vms__Element){.kind_case = VMS__ELEMENT__KIND_PAGES, .pages = &pages}, NULL);
}

START_TEST(changes_to_pages_age)
{
    VMS_SCOPED(vms_page_states_deinit) struct vms_page_states now, earlier;
    read_pages(&now, 2 * PAGE, "\1\2\5");
    read_pages(&earlier, PAGE, "\5\5\1\5");
    vms_page_states_inherit(&now, &earlier, 3);
    struct vms_page_counts counts = vms_page_states_count(&now, 0, 4 * PAGE);
    ck_assert(counts.pages == 4 && counts.resident == 1 && counts.swapped == 1 && counts.changed == 1);
    ck_assert_uint_eq(counts.age, 3);
    ck_assert_uint_eq(vms_page_states_count(&now, 4 * PAGE + 9, 1).age, 0);
}
END_TEST

VMS_SUITE(a_timeline_keeps_spikes_and_tells_its_peaks_apart, lines_join_points_and_a_clock_that_goes_back_is_dropped,
          a_band_lasts_while_start_end_and_type_do, regions_sort_with_unknown_sizes_last,
          a_map_collapses_holes_and_reservations_and_keeps_what_was_released,
          every_layout_gives_each_offset_one_pixel_and_zooms_around_it, blocks_are_found_by_range_and_compared,
          changes_to_pages_age)
