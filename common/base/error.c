#include "common/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "collector.pb-c.h"

__attribute__((format(printf, 3, 0))) static void format_into(char *text, size_t size, const char *format, va_list args)
{
    /* Through a copy, since the arguments may point into the error itself. */
    char copy[sizeof(struct vms_error)];
    int length = vsnprintf(copy, size, format, args);
    if (length >= (int)size)
        memcpy(copy + size - sizeof "...", "...", sizeof "...");
    memcpy(text, copy, strlen(copy) + 1);
}

bool vms_error_set(struct vms_error *err, enum vms_code code, const char *hint, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    format_into(err->message, sizeof err->message, format, args);
    va_end(args);
    err->code = code;
    return vms_hint(err, "%s", hint);
}

bool vms_error_set_hint(struct vms_error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    format_into(err->hint, sizeof err->hint, format, args);
    va_end(args);
    return false;
}

bool vms_error_add_context(struct vms_error *err, const char *format, ...)
{
    char context[sizeof err->message];
    va_list args;
    va_start(args, format);
    format_into(context, sizeof context, format, args);
    va_end(args);
    return vms_fail(err, err->code, err->hint, "%s: %s", context, err->message);
}

bool vms_error_set_errno(struct vms_error *err, const char *verb, const char *object)
{
    static const struct {
        int number;
        enum vms_code code;
        const char *hint;
    } known[] = {
        {ENOENT, VMS_ERR_NOT_FOUND, "check the path, and that its folder exists"},
        {ENOTDIR, VMS_ERR_NOT_FOUND, "check the path: part of it is not a folder"},
        {EISDIR, VMS_ERR_INVALID, "give the path of a file, not of a folder"},
        {EACCES, VMS_ERR_DENIED, "check its owner and permissions"},
        {EPERM, VMS_ERR_DENIED, "check its owner and permissions"},
        {EROFS, VMS_ERR_DENIED, "choose a place on a writable file system"},
        {ENOSPC, VMS_ERR_DISK_FULL, "free some space on that disk, or choose another"},
        {EDQUOT, VMS_ERR_DISK_FULL, "free some of your disk quota, or choose another disk"},
        {EFBIG, VMS_ERR_DISK_FULL, "raise the file size limit (ulimit -f), or choose another disk"},
        {ESRCH, VMS_ERR_GONE, "the process has exited; `vmclient ps` lists those that run"},
        {EMFILE, VMS_ERR_BUSY, "raise the limit on open files (ulimit -n)"},
    };
    int number = errno;
    enum vms_code code = VMS_ERR_FAILED;
    const char *hint = "try again; if it persists, look in the system's log";
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        if (known[i].number == number) {
            code = known[i].code;
            hint = known[i].hint;
        }
    }
    vms_fail(err, code, hint, "cannot %s %s: %s", verb, object, strerror(number));
    errno = number;
    return false;
}

const char *vms_code_name(enum vms_code code)
{
    const ProtobufCEnumValue *value = protobuf_c_enum_descriptor_get_value(&vms__error_code__descriptor, (int)code);
    return value ? value->name : "FAILED";
}
