#include "tests/support/samples.h"

#include "common/base/text.h"
#include "common/base/units.h"

const char *vms_test_real_samples;

bool vms_test_next_sample(struct vms_test_sample *sample)
{
    if (!sample->titles) {
        sample->rest = vms_test_read_file(SAMPLE(sample->table), NULL);
        sample->titles = strsep(&sample->rest, "\n");
    }
    while ((sample->row = strsep(&sample->rest, "\n"))) {
        if (vms_starts_with(sample->row, sample->folder)) {
            sample->path = SAMPLE(FORMAT("%.*s", (int)strcspn(sample->row, "\t"), sample->row));
            return true;
        }
    }
    ck_assert_msg(sample->path, "%s lists nothing in %s", sample->table, sample->folder);
    return false;
}

uint64_t vms_test_expected(const struct vms_test_sample *sample, const char *title)
{
    char *titles = FORMAT("%s", sample->titles), *cells = FORMAT("%s", sample->row);
    while (titles && cells) {
        const char *cell = strsep(&cells, "\t");
        uint64_t figure;
        if (!strcmp(strsep(&titles, "\t"), title))
            return vms_parse_u64(cell, &figure) ? figure : VMS_UNKNOWN;
    }
    ck_abort_msg("%s has no column %s", sample->table, title);
    return VMS_UNKNOWN;
}
