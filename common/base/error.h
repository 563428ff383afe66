/* Errors are values: a function that can fail returns false and fills one in. Only the outermost caller prints. */
#pragma once

#include <stdbool.h>

#define VMS_PRINTF(format_index) __attribute__((format(printf, (format_index), (format_index) + 1)))

/* Numbered as ErrorCode in collector.proto. */
enum vms_code {
    VMS_ERR_FAILED = 1,
    VMS_ERR_SELECTOR_UNSUPPORTED,
    VMS_ERR_NO_MATCH,
    VMS_ERR_AMBIGUOUS,
    VMS_ERR_SNAPSHOT_FAILED,
    VMS_ERR_SNAPSHOT_NOT_FOUND,
    VMS_ERR_DENIED,
    VMS_ERR_STORE_FULL,
    VMS_ERR_BUSY,
    VMS_ERR_INVALID,
    VMS_ERR_UNSUPPORTED,
    VMS_ERR_DISK_FULL,
    VMS_ERR_NOT_FOUND,
    VMS_ERR_GONE,
    VMS_ERR_UNREACHABLE,
    VMS_ERR_KEY_MISMATCH,
    VMS_ERR_PROTOCOL,
    VMS_ERR_TIMED_OUT,
    VMS_ERR_USAGE,
    VMS_ERR_OVER_BUDGET,
};

/* Start it zeroed. Its texts may quote a target or a peer, so whoever prints them escapes them. Each is one line. */
struct vms_error {
    enum vms_code code;
    char message[1024];
    char hint[512];
    char agent[132]; /* the agent concerned, if any: set by the client, and left alone by the functions below */
};

/* These return false, so that failing is one statement. Text that does not fit ends in "...". */
bool vms_error_set(struct vms_error *err, enum vms_code code, const char *hint, const char *format, ...) VMS_PRINTF(4);
bool vms_error_set_errno(struct vms_error *err, const char *verb, const char *object);
bool vms_error_set_hint(struct vms_error *err, const char *format, ...) VMS_PRINTF(2);
bool vms_error_add_context(struct vms_error *err, const char *format, ...) VMS_PRINTF(2);

/* Lets compilers and analysers see that a failure is false. */
static inline bool vms_false(bool ignored)
{
    (void)ignored;
    return false;
}

/* vms_fail(err, code, hint, format, ...) */
#define vms_fail(...) vms_false(vms_error_set(__VA_ARGS__))
/* "cannot VERB OBJECT: reason", with the code and hint that suit errno. */
#define vms_fail_errno(err, verb, object) vms_false(vms_error_set_errno(err, verb, object))
/* vms_hint(err, format, ...) replaces the hint. */
#define vms_hint(...) vms_false(vms_error_set_hint(__VA_ARGS__))
/* vms_context(err, format, ...) puts "CONTEXT: " before the message. */
#define vms_context(...) vms_false(vms_error_add_context(__VA_ARGS__))

/* The name that JSON output uses, such as "STORE_FULL". */
const char *vms_code_name(enum vms_code code);
