#include "tests/support/suite.h"
#include "viewer/analysis/space/access_steps.h"

#define PAGE UINT64_C(4096)
#define STATE VMS_SCOPED(vms_access_state_deinit) struct vms_access_state
#define STEPS VMS_SCOPED(vms_access_steps_deinit) struct vms_access_steps

static void touch(struct vms_access_state *state, uint64_t address, uint16_t size, uint8_t operation, const char *by)
{
    uint32_t function = vms_access_state_function(state, by, "/bin/app");
    vms_access_state_add(state, &(struct vms_access){address, state->clock + 1, function, size, operation}, 1);
}

static void map_only(struct vms_access_state *state, uint64_t start, uint64_t size)
{
    const struct vms_model_region *region =
        vms_access_state_keep(state, &(struct vms_model_region){.start = start, .size = size, .type = "anonymous"});
    vms_access_state_set_regions(state, &region, 1);
}

static const char *describe(const struct vms_access_state *state, uint64_t address, uint64_t size)
{
    struct vms_access_spot spot = vms_access_state_at(state, address, size);
    return FORMAT("%s%s%s%s", spot.released ? "released " : "", vms_access_name(spot.operation),
                  spot.function ? " by " : "", spot.function ? vms_access_function_of(state, spot.function).name : "");
}

START_TEST(an_address_has_its_last_access_and_a_range_its_latest)
{
    STATE state = {0};
    touch(&state, 9 * PAGE, 4, VMS_ACCESS_FETCH, "main");
    touch(&state, 2 * PAGE - 4, 8, VMS_ACCESS_WRITE, "fill");
    touch(&state, 2 * PAGE, 4, VMS_ACCESS_READ, "sum");
    touch(&state, UINT64_MAX - 1, 8, VMS_ACCESS_READ, "wild");
    ck_assert_str_eq(describe(&state, 2 * PAGE - 1, 1), "write by fill");
    ck_assert_str_eq(describe(&state, 2 * PAGE + 4, 4), "untouched");
    ck_assert_str_eq(describe(&state, 0, UINT64_MAX), "read by sum");
    ck_assert_uint_eq(vms_access_state_at(&state, 3 * PAGE, 7 * PAGE).age, 3);
    ck_assert_uint_eq(vms_access_state_at(&state, 0, PAGE).age, VMS_UNKNOWN);
    ck_assert_uint_eq(vms_access_state_touched_bytes(&state), 12);
}
END_TEST

START_TEST(released_memory_stays_on_the_map_and_is_fresh_when_mapped_again)
{
    STATE state = {0};
    VMS_SCOPED(vms_address_map_deinit) struct vms_address_map map = {0};
    map_only(&state, PAGE, 3 * PAGE);
    touch(&state, PAGE, 4, VMS_ACCESS_WRITE, "kept");
    touch(&state, 3 * PAGE, 4, VMS_ACCESS_WRITE, "old");
    touch(&state, 50 * PAGE, 4, VMS_ACCESS_READ, "brief");
    map_only(&state, PAGE, PAGE);
    ck_assert_str_eq(describe(&state, 3 * PAGE, 4), "released write by old");
    ck_assert_str_eq(describe(&state, 50 * PAGE, 4), "released read by brief");
    uint64_t version = state.layout_version;
    map_only(&state, PAGE, PAGE);
    ck_assert_uint_eq(state.layout_version, version);
    vms_access_state_map(&state, &map);
    ck_assert_uint_eq(map.spans.count, 3);
    ck_assert(!map.spans.items[0].released && map.spans.items[1].released && map.spans.items[1].size == 2 * PAGE);

    touch(&state, 3 * PAGE + 4, 4, VMS_ACCESS_WRITE, "new");
    map_only(&state, PAGE, 3 * PAGE);
    ck_assert_str_eq(describe(&state, PAGE, 4), "write by kept");
    ck_assert_str_eq(describe(&state, 3 * PAGE, 4), "untouched");
    ck_assert_str_eq(describe(&state, 3 * PAGE + 4, 4), "write by new");
    map_only(&state, PAGE, 60 * PAGE);
    ck_assert_str_eq(describe(&state, 50 * PAGE, 4), "read by brief");
}
END_TEST

static uint32_t colour(uint8_t operation, uint64_t age, bool released)
{
    return vms_access_colour((struct vms_access_spot){operation, age, 0, !released, released}, 1000);
}

START_TEST(colours_fade_with_age)
{
    ck_assert(colour(VMS_ACCESS_READ, 0, false) == 0x33ff66 && colour(VMS_ACCESS_READ, 1000, false) == 0x14328c);
    ck_assert(colour(VMS_ACCESS_WRITE, 0, false) == 0xffee33 && colour(3, 1000, false) == 0x8b1010);
    ck_assert(colour(VMS_ACCESS_FETCH, 0, false) == 0xff8ad8 && colour(VMS_ACCESS_FETCH, 1000, false) == 0x581c87);
    ck_assert_uint_eq(colour(0, VMS_UNKNOWN, false), 0x52525b);
    ck_assert_uint_lt(colour(VMS_ACCESS_WRITE, 0, true) >> 16, 0x60);
}
END_TEST

START_TEST(a_long_trace_stays_small_and_plays_back_to_the_same_state)
{
    STATE live = {0};
    STATE saved = {0};
    STEPS steps = {0};
    STEPS read = {0};
    uint32_t functions[] = {vms_access_state_function(&live, "even", NULL),
                            vms_access_state_function(&live, "odd", "a")};
    map_only(&live, PAGE, PAGE);
    for (uint64_t time = 1, random = 1; time <= 1100000; time++) {
        random = random * 6364136223846793005 + 1442695040888963407;
        struct vms_access access = {PAGE + (random >> 56), time, functions[time % 2], 2, 1 << (random >> 40) % 3};
        vms_access_state_add(&live, &access, 1);
        if (time == vms_access_steps_next_end(&steps) || time == 1100000)
            vms_access_steps_close(&steps, &live, time);
    }
    ck_assert_uint_eq(live.pieces.count, 1);
    ck_assert_uint_eq(steps.steps.count, 269);

    struct vms_error err = {0};
    VMS_SCOPED(vms_access_reader_deinit) struct vms_access_reader reader;
    struct vms_trace_subject subject = {&(Vms__Header)VMS__HEADER__INIT, &(Vms__Process)VMS__PROCESS__INIT, "smaps",
                                        NULL, 0};
    ASSERT_OK(vms_access_steps_write(&steps, &live, &subject, vms_access_reader_init(&reader, &read, &saved), &err));
    size_t played = 0;
    vms_access_steps_play(&read, &saved, &played, SIZE_MAX);
    ck_assert_uint_eq(saved.clock, 1100000);
    for (uint64_t address = PAGE; address < PAGE + 300; address++)
        ck_assert_str_eq(describe(&saved, address, 1), describe(&live, address, 1));
    vms_access_steps_play(&read, &saved, &played, 2);
    ck_assert(played == 2 && saved.clock == 8192 && vms_access_state_at(&saved, PAGE, 1).mapped);
}
END_TEST

VMS_SUITE(an_address_has_its_last_access_and_a_range_its_latest,
          released_memory_stays_on_the_map_and_is_fresh_when_mapped_again, colours_fade_with_age,
          a_long_trace_stays_small_and_plays_back_to_the_same_state)
