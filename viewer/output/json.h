/* JSON output: an object a line, with null for what is unknown. */
#pragma once

#include <jansson.h>

#include "common/base/error.h"
#include "snapshot.pb-c.h"

/* Each sets a member of `object`. NULL and VMS_UNKNOWN give null. */
void vms_json_text(json_t *object, const char *key, const char *text);
void vms_json_number(json_t *object, const char *key, uint64_t number);
/* Adds "estimated", and the error bar as "margin". */
void vms_json_estimate(json_t *object, double variance);
void vms_json_address(json_t *object, const char *key, uint64_t address);
void vms_json_time(json_t *object, const char *key, uint64_t ns);
void vms_json_flag(json_t *object, const char *key, bool flag);
void vms_json_texts(json_t *object, const char *key, char *const *texts, size_t count);
void vms_json_missing(json_t *object, Vms__Missing *const *missing, size_t count);
/* Adds an empty object, and returns it. */
json_t *vms_json_child(json_t *object, const char *key);

/* Releases the value. In ASCII, so that no character of a target's can steer a terminal. The caller frees it. */
char *vms_json_encode(json_t *value);
/* Prints the row and releases it. */
void vms_json_print(json_t *row);
/* The same without the closing brace, for a row whose last members are too large to build. */
void vms_json_begin_row(json_t *row);
void vms_json_end_row(void);

json_t *vms_json_error(const struct vms_error *err);
void vms_json_report_error(const struct vms_error *err);
