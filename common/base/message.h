/* Conveniences over protobuf-c. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "common/base/arena.h"
#include "common/base/buffer.h"
#include "common/base/units.h"

/* Sets an optional scalar. */
#define VMS_SET(message, field, value) ((message)->field = (value), (void)((message)->has_##field = true))
/* Sets an optional size, count or time, which stays absent if it is VMS_UNKNOWN. */
#define VMS_SET_KNOWN(message, field, value) \
    ((message)->field = (value), (void)((message)->has_##field = (message)->field != VMS_UNKNOWN))

/* Appends to a repeated field whose array lives in `arena` and was built only with this macro. */
#define VMS_APPEND(arena, message, field, value)                                                         \
    ((message)->field =                                                                                  \
         vms_message_make_room(arena, (message)->field, (message)->n_##field, sizeof *(message)->field), \
     (message)->field[(message)->n_##field] = (value), (void)(message)->n_##field++)
void *vms_message_make_room(struct vms_arena *arena, void *items, size_t count, size_t item_size);

/* Generated structs have no const; nothing here writes through their strings. */
static inline char *vms_borrow(const char *text)
{
    return (char *)text;
}

/* An initialised message that lives in the arena. */
void *vms_message_new(struct vms_arena *arena, const ProtobufCMessageDescriptor *type) __attribute__((returns_nonnull));
/* A deep copy that lives in the arena; NULL stays NULL. */
void *vms_message_copy(struct vms_arena *arena, const void *message);
/* Appends the encoding. */
void vms_message_pack(const void *message, struct vms_buffer *out);
/* Decodes untrusted bytes into the arena. NULL if they are malformed or would take more than a fixed cap of memory. */
void *vms_message_unpack(struct vms_arena *arena, const ProtobufCMessageDescriptor *type, const void *data,
                         size_t size);
