#include "tests/support/kept.h"

#include <inttypes.h>

#include "tests/support/suite.h"

static bool keep(struct vms_sink *sink, const Vms__Element *element, struct vms_error *err)
{
    struct vms_test_kept *kept = (struct vms_test_kept *)sink;
    VMS_APPEND(&vms_test_arena, kept, elements, vms_message_copy(&vms_test_arena, element));
    if (kept->on_element)
        kept->on_element(element);
    return vms_checker_check(&kept->checker, element, err);
}

struct vms_test_kept *vms_test_keep(void)
{
    struct vms_test_kept *kept = vms_arena_alloc(&vms_test_arena, 1, sizeof *kept);
    kept->sink.put = keep;
    kept->checker.parts = VMS_ALL_PARTS;
    kept->builder = vms_builder_create(&kept->sink);
    vms_builder_header(kept->builder, &(Vms__Header)VMS__HEADER__INIT);
    return kept;
}

void vms_test_kept_end(struct vms_test_kept *kept)
{
    struct vms_error err = {0};
    ASSERT_OK(vms_builder_end(kept->builder, &err));
    vms_builder_destroy(kept->builder);
    kept->builder = NULL;
}

const Vms__Element *vms_test_kept_at(const struct vms_test_kept *kept, Vms__Element__KindCase kind, size_t index)
{
    for (size_t i = 0; i < kept->n_elements; i++) {
        if (kept->elements[i]->kind_case == kind && index-- == 0)
            return kept->elements[i];
    }
    return NULL;
}

const Vms__Region *vms_test_kept_region(const struct vms_test_kept *kept, uint64_t address)
{
    const Vms__Element *element;
    for (size_t i = 0; (element = KEPT(kept, REGION, i)); i++) {
        if (address - element->region->start < element->region->size)
            return element->region;
    }
    ck_abort_msg("no region holds %#" PRIx64, address);
    abort();
}

const Vms__Missing *vms_test_kept_missing(const struct vms_test_kept *kept, const char *what)
{
    const Vms__Missing *found = NULL;
    const Vms__Element *element;
    for (size_t i = 0; (element = KEPT(kept, MISSING, i)); i++) {
        if (strcmp(element->missing->what, what) == 0) {
            ck_assert_msg(!found, "\"%s\" is missing twice", what);
            found = element->missing;
        }
    }
    return found;
}
