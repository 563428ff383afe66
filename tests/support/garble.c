#include "tests/support/garble.h"

#include <stdbool.h>
#include <string.h>

#include "common/base/memory.h"
#include "tests/support/seeded.h"

size_t vms_test_field_width(const ProtobufCFieldDescriptor *field)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_SINT64:
    case PROTOBUF_C_TYPE_DOUBLE:
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_MESSAGE:
        return 8;
    case PROTOBUF_C_TYPE_BYTES:
        return sizeof(ProtobufCBinaryData);
    default:
        return 4;
    }
}

static void garble_value(const ProtobufCFieldDescriptor *field, void *value, bool may_vanish, uint64_t *seed)
{
    static const char *const texts[] = {"", "../escaped", "../../escaped", "%s%n", "\033]0;title\a\xff", "a\nb", NULL};
    static const uint64_t numbers[] = {0, 1, 7, INT32_MAX, UINT32_MAX, INT64_MAX, UINT64_MAX - 1, UINT64_MAX};
    if (field->type == PROTOBUF_C_TYPE_STRING)
        *(const char **)value = texts[vms_test_below(seed, VMS_COUNT(texts) - !may_vanish)];
    else if (field->type == PROTOBUF_C_TYPE_BYTES)
        ((ProtobufCBinaryData *)value)->len /= 2;
    else if (field->type != PROTOBUF_C_TYPE_MESSAGE)
        memcpy(value, &numbers[vms_test_below(seed, VMS_COUNT(numbers))], vms_test_field_width(field));
    else if (may_vanish)
        *(void **)value = NULL;
}

// NOLINTNEXTLINE(misc-no-recursion): no message contains itself
void vms_test_garble(ProtobufCMessage *message, double rate, uint64_t *seed)
{
    for (unsigned i = 0; message && i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        char *values = (char *)message + field->offset, *quantifier = (char *)message + field->quantifier_offset;
        bool is_list = field->label == PROTOBUF_C_LABEL_REPEATED,
             is_choice = field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF;
        if (is_choice && *(uint32_t *)quantifier != field->id)
            continue;
        size_t count = is_list ? *(size_t *)quantifier : 1;
        values = is_list ? *(char **)values : values;
        for (size_t k = 0; field->type == PROTOBUF_C_TYPE_MESSAGE && k < count; k++)
            vms_test_garble(((ProtobufCMessage **)values)[k], rate, seed);
        /* Texts most, since the checks on structure stop nearly every other lie early. */
        if (count && vms_test_random(seed) < rate * (field->type == PROTOBUF_C_TYPE_STRING ? 4 : 1))
            garble_value(field, values + vms_test_below(seed, (uint32_t)count) * vms_test_field_width(field),
                         !is_list && !is_choice, seed);
    }
}
