/* Real output of other tools, where a collection of it lies beside the project. */
#pragma once

#include "tests/support/suite.h"

#define SAMPLES VMS_SOURCE_DIR "/../shared/samples/"
#define NEED_SAMPLES() SKIP_UNLESS(access(SAMPLES "EXPECTED.tsv", R_OK) == 0, "there is no real output to read")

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
