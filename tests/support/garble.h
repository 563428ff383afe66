#pragma once

#include <protobuf-c/protobuf-c.h>

/* Gives about `rate` of a message's fields, at any depth, an awkward value. It can still be packed afterwards. */
void vms_test_garble(ProtobufCMessage *message, double rate, uint64_t *seed);
/* Of one value, in a generated struct. */
size_t vms_test_field_width(const ProtobufCFieldDescriptor *field);
