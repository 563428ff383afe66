/* Apple's headers, and what libSystem exports without one.
 *
 * A file that includes this is also compiled on Linux against those headers alone (see tests/make/darwin_on_linux.mk),
 * where POSIX's structures and constants are not glibc's. So it keeps to Mach, libproc and our own functions. */
#pragma once

#include <errno.h>
#include <libproc.h>
#include <mach/mach.h>
#include <malloc/malloc.h>
#include <stdbool.h>
#include <sys/proc.h>
#include <sys/sysctl.h>

#if __has_include(<mach/mach_vm.h>)
#include <mach/mach_vm.h>
#else
kern_return_t mach_vm_deallocate(vm_map_t task, mach_vm_address_t address, mach_vm_size_t size);
kern_return_t mach_vm_page_range_query(vm_map_read_t task, mach_vm_offset_t address, mach_vm_size_t size,
                                       mach_vm_address_t dispositions, mach_vm_size_t *count);
kern_return_t mach_vm_read_overwrite(vm_map_read_t task, mach_vm_address_t address, mach_vm_size_t size,
                                     mach_vm_address_t data, mach_vm_size_t *read);
kern_return_t mach_vm_region_recurse(vm_map_read_t task, mach_vm_address_t *address, mach_vm_size_t *size,
                                     natural_t *depth, vm_region_recurse_info_t out, mach_msg_type_number_t *count);
kern_return_t mach_vm_remap_new(vm_map_t into, mach_vm_address_t *address, mach_vm_size_t size, mach_vm_offset_t mask,
                                int flags, vm_map_read_t from, mach_vm_address_t from_address, boolean_t copy,
                                vm_prot_t *protection, vm_prot_t *max_protection, vm_inherit_t inheritance);
#endif

/* These two are BSD calls, which return -1 and set errno. */
int task_read_for_pid(mach_port_name_t self, int pid, mach_port_name_t *task);
int csops(pid_t pid, unsigned operation, void *result, size_t size);

/* From xnu's bsd/sys/proc_info_private.h and bsd/sys/codesign.h. */
enum { VMS_PROC_PIDUNIQIDENTIFIERINFO = 17, VMS_PROC_PIDLISTTHREADIDS = 28, VMS_CS_OPS_STATUS = 0 };

struct vms_unique_identifiers {
    uint8_t executable_uuid[16];
    uint64_t process, parent;
    int32_t pid_version, parent_pid_version;
    uint64_t reserved[2];
};

_Static_assert(sizeof(struct vms_unique_identifiers) == 56, "the kernel's layout");
_Static_assert(sizeof(struct proc_regionwithpathinfo) == 1272, "the kernel's layout");
_Static_assert(sizeof(struct proc_threadinfo) == 112, "the kernel's layout");
_Static_assert(sizeof(struct rusage_info_v4) == 296, "the kernel's layout");
_Static_assert(sizeof(struct kinfo_proc) == 648, "the kernel's layout");
