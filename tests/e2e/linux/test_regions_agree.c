#include <stdlib.h>

#include "common/base/text.h"
#include "tests/support/agent.h"
#include "tests/support/holder.h"
#include "tests/support/suite.h"

START_TEST(region_count_and_resident_size_agree_with_smaps)
{
    vms_test_agent_start("lab", NULL);
    struct vms_test_holder holder = vms_test_holder_start(false, 0);
    /* The first reading of its memory can fault in pages of its libraries. */
    RUN_OK(VMCLIENT, "take", holder.pid);
    json_t *taken = CLIENT_JSON("take", holder.pid, "--name", "now");

    uint64_t count = 0, resident = 0;
    char *smaps = vms_test_read_file(FORMAT("/proc/%s/smaps", holder.pid), NULL);
    for (const char *line; (line = strsep(&smaps, "\n"));) {
        if (vms_starts_with(line, "Rss:")) {
            count++;
            resident += strtoull(line + strlen("Rss:"), NULL, 10) * 1024;
        }
    }
    ck_assert_uint_gt(resident, HOLDER_LARGE_SIZE);
    ck_assert_uint_eq(vms_test_number(taken, "0.regions.count"), count);
    ck_assert_uint_eq(vms_test_number(taken, "0.regions.resident"), resident);
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("regions", "now")), count);
}
END_TEST

VMS_SUITE(region_count_and_resident_size_agree_with_smaps)
