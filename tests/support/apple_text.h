/* Reads Apple's text through the checker, and describes the elements in lines that tests can search:
 *   region TYPE CATEGORY START SIZE RESIDENT DIRTY SWAPPED PROTECTION/MAX SHARING DETAIL
 *   type TYPE COUNT SIZE            image PATH ADDRESS SIZE UUID       frame FUNCTION IMAGE OFFSET FILE:LINE
 *   block ADDRESS SIZE KEYS         total COUNT BYTES KEYS             missing WHAT: WHY
 * KEYS are those present of kind, leak state, class=, thread= and stack=OUTER;INNER. What is unknown is "?". */
#pragma once

#include "common/apple/apple.h"
#include "common/snapshot/checker.h"
#include "common/snapshot/summary.h"
#include "tests/support/suite.h"

#define APPLE_FIXTURE(name) (VMS_SOURCE_DIR "/tests/fixtures/apple/" name)

struct vms_test_sum {
    uint64_t count, bytes;
};

struct vms_test_reading {
    struct vms_sink sink;
    struct vms_checker checker;
    struct vms_summarizer summarizer;
    Vms__Summary *summary; /* of the last snapshot */
    char *lines;
    size_t snapshots;
    struct vms_test_sum placed, unplaced; /* regions with and without an address */
    struct vms_test_sum totals[3][4];     /* by kind and leak state */
    struct vms_buffer description;
    VMS_VEC(const char *) images, frames, stacks, threads, classes;
};

/* Lasts as long as the test. */
struct vms_test_reading *vms_test_new_reading(void);
struct vms_test_reading *vms_test_read_apple_file(const char *path);
/* These put the text in the file "report.txt". The last asserts that it is refused with a hint. */
int vms_test_apple_file(const char *text);
struct vms_test_reading *vms_test_read_apple(const char *text);
struct vms_error vms_test_apple_error(const char *text, struct vms_apple_needs needs);

/* The text with every `from` replaced; there must be one. */
char *vms_test_replace(const char *text, const char *from, const char *to);
/* The text up to `end`, which must be in it. */
char *vms_test_before(const char *text, const char *end);
