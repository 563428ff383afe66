/* Which snapshots give way when the store is full. */
#include "agent/daemon/store/spool.h"
#include "common/snapshot/builder.h"
#include "common/snapshot/encoder.h"
#include "common/snapshot/summary.h"
#include "tests/support/suite.h"

static struct vms_store *store;
static struct vms_error err;

static bool add(Vms__Origin origin, const char *owner, const char *name, uint64_t sequence, uint64_t footprint)
{
    Vms__Header header = VMS__HEADER__INIT;
    header.name = vms_borrow(name);
    header.owner = vms_borrow(owner);
    header.has_id = true;
    VMS_SET(&header, origin, origin);
    VMS_SET(&header, sequence, sequence);
    Vms__Process process = VMS__PROCESS__INIT;
    VMS_SET(&process, footprint, footprint);

    VMS_SCOPED(vms_spool_deinit) struct vms_spool spool = VMS_SPOOL_INIT;
    ASSERT_OK(vms_store_new_id(store, &header.id, &err) && vms_spool_open(&spool, store, false, &err));
    VMS_SCOPED(vms_encoder_deinit) struct vms_encoder encoder;
    VMS_SCOPED(vms_summarizer_deinit) struct vms_summarizer summarizer;
    struct vms_tee both;
    VMS_SCOPED(vms_builder_release)
    struct vms_builder *builder = vms_builder_create(
        vms_tee_init(&both, vms_encoder_init(&encoder, &spool.sink), vms_summarizer_init(&summarizer)));
    vms_builder_header(builder, &header);
    vms_builder_process(builder, &process);
    ASSERT_OK(vms_builder_end(builder, &err) && vms_spool_finish(&spool, &err));
    return vms_store_commit(store, &spool, &(struct vms_store_entry){.summary = summarizer.summary}, &err);
}

static Vms__Status status(void)
{
    Vms__Status result = VMS__STATUS__INIT;
    ASSERT_OK(vms_store_status(store, &result, &err));
    return result;
}

/* It holds one named snapshot, and has room for about `count`. */
static void open_store(uint64_t count)
{
    ASSERT_OK(vms_store_open(vms_test_path("state"), &store, &err));
    ASSERT_OK(add(VMS__ORIGIN__PERSON, "dev", "keep", 0, 1000));
    ASSERT_OK(vms_store_set_quota(store, status().store_bytes * count, &err));
}

static void list(const char *owner, const char *name, struct vms_store_page *page)
{
    Vms__ListStoredSnapshots query = VMS__LIST_STORED_SNAPSHOTS__INIT;
    query.owner = vms_borrow(owner);
    query.name = vms_borrow(name);
    ASSERT_OK(vms_store_list(store, &query, page, &err));
}

static size_t count_stored(const char *owner, const char *name)
{
    VMS_SCOPED(vms_store_page_deinit) struct vms_store_page page = {0};
    list(owner, name, &page);
    return page.snapshots.count;
}

START_TEST(a_long_watch_is_thinned_evenly_and_keeps_its_first_point_and_its_peak)
{
    enum { POINTS = 120, ROOM = 24, PEAK = 37 };
    open_store(ROOM);
    for (uint64_t i = 1; i <= POINTS; i++) {
        ASSERT_OK(add(VMS__ORIGIN__WATCH, "dev", "week", i, i == PEAK ? 9000 : 1000 + i));
        ck_assert_uint_le(status().store_bytes, status().quota);
    }
    VMS_SCOPED(vms_store_page_deinit) struct vms_store_page page = {0};
    list("dev", "week", &page);
    uint64_t previous = 0;
    bool has_peak = false;
    VMS_EACH(point, &page.snapshots) {
        uint64_t sequence = (*point)->summary->header->sequence;
        ck_assert_uint_le(sequence - previous, previous ? 2 * POINTS / ROOM : 1);
        has_peak |= sequence == PEAK;
        previous = sequence;
    }
    ck_assert(has_peak);
    ck_assert_uint_eq(previous, POINTS);
    ck_assert_uint_eq(count_stored("dev", "keep"), 1);
    vms_store_destroy(store);
}
END_TEST

START_TEST(programs_push_out_only_their_own_users_snapshots)
{
    open_store(32);
    ASSERT_OK(add(VMS__ORIGIN__PERSON, "dev", NULL, 0, 1000));
    ASSERT_OK(add(VMS__ORIGIN__PROGRAM, "ann", "mine", 0, 1000));
    for (int i = 0; i < 40; i++)
        ASSERT_OK(add(VMS__ORIGIN__PROGRAM, "bob", "loop", 0, 1000));
    ck_assert_uint_ge(count_stored("bob", NULL), 3);
    ck_assert_uint_le(count_stored("bob", NULL), 4);
    ck_assert_uint_eq(count_stored("ann", NULL), 1);
    ck_assert_uint_eq(count_stored("dev", NULL), 2);
    vms_store_destroy(store);
}
END_TEST

VMS_SUITE(a_long_watch_is_thinned_evenly_and_keeps_its_first_point_and_its_peak,
          programs_push_out_only_their_own_users_snapshots)
