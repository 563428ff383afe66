/* The log of Valgrind's lackey, run with --trace-mem and --trace-syscalls, a line at a time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum vms_lackey_kind {
    VMS_LACKEY_ACCESS,
    VMS_LACKEY_MAPPING, /* a system call that may change the regions */
    VMS_LACKEY_BREAK,   /* one that moves the end of the heap, to `address` */
    VMS_LACKEY_EXEC,
    VMS_LACKEY_MESSAGE, /* from Valgrind to the user */
    VMS_LACKEY_OTHER,
};

struct vms_lackey_line {
    enum vms_lackey_kind kind;
    uint64_t address;
    uint16_t size;
    uint8_t operation;
    const char *message; /* runs to the end of the line */
};

/* `newline` points to the one that ends the line. */
struct vms_lackey_line vms_lackey_parse(const char *line, const char *newline);
