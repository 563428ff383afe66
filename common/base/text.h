/* Small operations on strings. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "common/base/buffer.h"

bool vms_starts_with(const char *text, const char *prefix);
bool vms_ends_with(const char *text, const char *suffix);
/* Two NULLs are equal. */
bool vms_text_equal(const char *a, const char *b);
/* What follows the last slash. */
const char *vms_basename(const char *path);
/* Digits only, and at least one. */
bool vms_parse_u64(const char *text, uint64_t *value);
/* Insertions, deletions, changes and swaps between two words, ignoring case; large for long ones. */
size_t vms_edit_distance(const char *a, const char *b);
void vms_buffer_hex(struct vms_buffer *buffer, const void *data, size_t size);

/* The length of the valid UTF-8 character at `text`, or 0. */
size_t vms_utf8_decode(const char *text, uint32_t *code_point);
/* Appends text that is safe on a terminal: control characters, direction marks and invalid UTF-8 become \xNN. */
void vms_buffer_escaped(struct vms_buffer *buffer, const char *text);
void vms_print_escaped(FILE *stream, const char *text);
/* Appends valid UTF-8, as JSON needs: only invalid bytes become \xNN. */
void vms_buffer_utf8(struct vms_buffer *buffer, const char *text);

/* Snapshot, client and agent names: up to 128 letters, digits and "_.-", not all digits. `what` is for the message. */
bool vms_check_name(const char *what, const char *name, struct vms_error *err);
