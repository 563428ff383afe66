/* Output of other tools: our own imitations in tests/fixtures/reports, and real output in the folder that
 * $VMSNAP_SAMPLES names. */
#pragma once

#include <stdlib.h>

#include "tests/support/suite.h"

/* NULL until a test asks for real output. */
extern const char *vms_test_real_samples;

#define NEED_SAMPLES() \
    SKIP_UNLESS((vms_test_real_samples = getenv("VMSNAP_SAMPLES")), "VMSNAP_SAMPLES names no folder of real output")
#define SAMPLE(name) \
    FORMAT("%s/%s", vms_test_real_samples ? vms_test_real_samples : VMS_SOURCE_DIR "/tests/fixtures/reports", name)
#define OWN_OR_REAL(own, real) (vms_test_real_samples ? (real) : (own))

/* Defines two tests with one body, for our own files and for real ones. List them in VMS_SUITE as ON_BOTH(name). */
#define SAMPLE_TEST(name)             \
    static void check_##name(void);   \
    START_TEST(name)                  \
    {                                 \
        check_##name();               \
    }                                 \
    END_TEST                          \
    START_TEST(name##_in_real_output) \
    {                                 \
        NEED_SAMPLES();               \
        check_##name();               \
    }                                 \
    END_TEST                          \
    static void check_##name(void)
#define ON_BOTH(name) name, name##_in_real_output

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
