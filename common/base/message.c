#include "common/base/message.h"

#include <string.h>

/* protobuf-c can ask for 64 bytes for each byte of hostile input. A full batch of ours needs under half of this. */
enum { UNPACK_CAP = 32 << 20 };

struct capped_arena {
    struct vms_arena *arena;
    size_t left;
};

static void *allocate_capped(void *context, size_t size)
{
    struct capped_arena *capped = context;
    if (size > capped->left)
        return NULL;
    capped->left -= size;
    return vms_arena_alloc(capped->arena, 1, size);
}

static void keep_allocation(void *context, void *memory)
{
    (void)context;
    (void)memory;
}

static void *unpack(struct vms_arena *arena, size_t cap, const ProtobufCMessageDescriptor *type, const void *data,
                    size_t size)
{
    struct capped_arena capped = {arena, cap};
    ProtobufCAllocator allocator = {allocate_capped, keep_allocation, &capped};
    return protobuf_c_message_unpack(type, &allocator, size, data);
}

void *vms_message_unpack(struct vms_arena *arena, const ProtobufCMessageDescriptor *type, const void *data, size_t size)
{
    return unpack(arena, UNPACK_CAP, type, data, size);
}

void vms_message_pack(const void *message, struct vms_buffer *out)
{
    protobuf_c_message_pack(message, vms_buffer_extend(out, protobuf_c_message_get_packed_size(message)));
}

void *vms_message_new(struct vms_arena *arena, const ProtobufCMessageDescriptor *type)
{
    void *message = vms_arena_alloc(arena, 1, type->sizeof_message);
    protobuf_c_message_init(type, message);
    return message;
}

void *vms_message_copy(struct vms_arena *arena, const void *message)
{
    if (!message)
        return NULL;
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer packed = {0};
    vms_message_pack(message, &packed);
    return unpack(arena, SIZE_MAX, ((const ProtobufCMessage *)message)->descriptor, packed.data, packed.size);
}

void *vms_message_make_room(struct vms_arena *arena, void *items, size_t count, size_t item_size)
{
    bool full = (count & (count - 1)) == 0; /* arrays double, so their room is a power of two */
    if (!full)
        return items;
    void *larger = vms_arena_alloc(arena, count ? count * 2 : 1, item_size);
    return count ? memcpy(larger, items, count * item_size) : larger;
}
