/* A builder whose elements are checked against the stream's rules and kept, for tests of sources. */
#pragma once

#include "common/snapshot/builder.h"
#include "common/snapshot/checker.h"

struct vms_test_kept {
    struct vms_sink sink;
    struct vms_builder *builder; /* its header is written */
    struct vms_checker checker;
    size_t n_elements;
    Vms__Element **elements;
    void (*on_element)(const Vms__Element *element); /* optional */
};

/* It lasts as long as the test. */
struct vms_test_kept *vms_test_keep(void);
/* Ends the snapshot, and releases the builder. */
void vms_test_kept_end(struct vms_test_kept *kept);
/* The element of that kind with that index among them, or NULL. */
const Vms__Element *vms_test_kept_at(const struct vms_test_kept *kept, Vms__Element__KindCase kind, size_t index);
#define KEPT(kept, kind, index) vms_test_kept_at(kept, VMS__ELEMENT__KIND_##kind, index)
/* The region that holds the address, which must exist. */
const Vms__Region *vms_test_kept_region(const struct vms_test_kept *kept, uint64_t address);
/* The one "missing" entry for `what`, or NULL. */
const Vms__Missing *vms_test_kept_missing(const struct vms_test_kept *kept, const char *what);
