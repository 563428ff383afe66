#include "tests/support/buffer_target.h"

#include <string.h>

static struct vms_test_buffer_target *buffer_of(struct vms_target *target)
{
    return (struct vms_test_buffer_target *)target;
}

static const struct vms_test_segment *segment_at(const struct vms_test_buffer_target *buffer, uint64_t address)
{
    VMS_EACH(segment, &buffer->segments) {
        if (address >= segment->mapping.start && address < segment->mapping.end)
            return segment;
    }
    return NULL;
}

static bool can_read(struct vms_target *target, struct vms_error *why)
{
    return buffer_of(target)->segments.count || vms_fail(why, VMS_ERR_INVALID, "add a segment", "it has no memory");
}

static size_t read_memory(struct vms_target *target, uint64_t address, void *data, size_t size)
{
    size_t done = 0;
    vms_spans_add(&buffer_of(target)->reads, address, address + size);
    for (const struct vms_test_segment *in; done < size && (in = segment_at(buffer_of(target), address + done));) {
        size_t part = VMS_MIN(size - done, in->mapping.end - (address + done));
        memcpy((char *)data + done, in->bytes + (address + done - in->mapping.start), part);
        done += part;
    }
    return done;
}

static bool page_states(struct vms_target *target, uint64_t address, size_t count, uint8_t *states,
                        struct vms_error *why)
{
    (void)why;
    for (size_t i = 0; i < count; i++, address += VMS_TEST_PAGE) {
        const struct vms_test_segment *in = segment_at(buffer_of(target), address);
        states[i] = in ? in->states[(address - in->mapping.start) / VMS_TEST_PAGE] : 0;
    }
    return true;
}

static bool memory_map(struct vms_target *target, enum vms_map_request request, struct vms_memory_map *map,
                       struct vms_error *err)
{
    (void)request, (void)err;
    VMS_EACH(segment, &buffer_of(target)->segments)
        vms_memory_map_add(map, &segment->mapping);
    return true;
}

static bool images(struct vms_target *target, vms_code_images *out, struct vms_error *err)
{
    (void)err;
    VMS_EACH(image, &buffer_of(target)->images)
        vms_vec_push(out, *image);
    return true;
}

static void destroy(struct vms_target *target)
{
    struct vms_test_buffer_target *buffer = buffer_of(target);
    VMS_EACH(segment, &buffer->segments) {
        free(segment->bytes);
        free(segment->states);
    }
    vms_vec_deinit(&buffer->segments);
    vms_vec_deinit(&buffer->images);
    vms_vec_deinit(&buffer->reads);
    free(buffer);
}

struct vms_test_buffer_target *vms_test_buffer_target_create(void)
{
    static const struct vms_target_ops ops = {can_read,   read_memory, page_states,
                                              memory_map, images,      .destroy = destroy};
    struct vms_test_buffer_target *buffer = vms_alloc(1, sizeof *buffer);
    buffer->target = (struct vms_target){&ops, .pid = 1, .page_size = VMS_TEST_PAGE};
    return buffer;
}

struct vms_test_segment vms_test_add_segment(struct vms_test_buffer_target *buffer, uint64_t start, uint64_t size,
                                             unsigned flags, const char *name)
{
    struct vms_test_segment segment = {vms_unmeasured_mapping(start, start + size, flags, name), vms_alloc(size, 1),
                                       vms_alloc(size / VMS_TEST_PAGE, 1)};
    segment.mapping.inode = *name == '/' ? buffer->segments.count + 1 : 0;
    memset(segment.states, VMS_PAGE_RESIDENT, size / VMS_TEST_PAGE);
    vms_vec_push(&buffer->segments, segment);
    return segment;
}

uint64_t *vms_test_word_at(const struct vms_test_buffer_target *buffer, uint64_t address)
{
    const struct vms_test_segment *in = segment_at(buffer, address);
    return in ? (uint64_t *)in->bytes + (address - in->mapping.start) / sizeof(uint64_t) : NULL;
}

uint64_t vms_test_take_bytes_read(struct vms_test_buffer_target *buffer)
{
    uint64_t bytes = 0;
    VMS_EACH(read, &buffer->reads)
        bytes += read->end - read->start;
    buffer->reads.count = 0;
    return bytes;
}
