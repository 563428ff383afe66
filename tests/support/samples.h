/* Real output of other tools, from the folder that $VMSNAP_SAMPLES names. */
#pragma once

#include <stdlib.h>

#include "tests/support/suite.h"

#define NEED_SAMPLES() SKIP_UNLESS(getenv("VMSNAP_SAMPLES"), "VMSNAP_SAMPLES names no folder of real output")
#define SAMPLE(name) FORMAT("%s/%s", getenv("VMSNAP_SAMPLES"), name)

/* A row of one of the collection's tables. Start with only the first two members set. */
struct vms_test_sample {
    const char *table, *folder;
    const char *path;
    char *titles, *row, *rest;
};

/* Moves to the next row about a file in the folder, of which there must be one. */
bool vms_test_next_sample(struct vms_test_sample *sample);
/* The row's figure in the column with that title; VMS_UNKNOWN for "-". */
uint64_t vms_test_expected(const struct vms_test_sample *sample, const char *title);
