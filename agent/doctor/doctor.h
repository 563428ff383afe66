/* The checks of `vmagent doctor`. Those of sources fork, so they must come before that of the port. */
#pragma once

#include "agent/doctor/examine.h"
#include "common/net/address.h"

/* sources.c: the process list, the platform's source lists and the recorder, each against a child with known memory. */
void vms_doctor_check_sources(struct vms_report *report);
/* Each source of a source list, and then whether they agree. `logging` is a second test process for a source that the
 * first does not suit, or NULL. `reference` is a figure that they must agree with too, or VMS_UNKNOWN. */
void vms_doctor_check_source_list(struct vms_report *report, const struct vms_source *const *list,
                                  enum vms_checked_part checked, const struct vms_selftest_process *plain,
                                  const struct vms_selftest_process *logging, uint64_t reference);

/* Each of the system's tools that finds leaks or samples threads. */
void vms_doctor_check_tools(struct vms_report *report, const struct vms_selftest_process *test_process);

/* saving.c: from now on the report, and the raw output of each system tool, also go to this new or empty folder. */
bool vms_doctor_save_to(struct vms_report *report, const char *folder, struct vms_error *err);
bool vms_doctor_finish_saving(struct vms_report *report, const char *folder, struct vms_error *err);

/* setup.c: the key, the allowed clients, the store and the port. */
void vms_doctor_check_setup(struct vms_report *report, const char *state_folder, struct vms_address address);

/* linux/ and darwin/: privileges, and what else the system may put in the way. */
void vms_doctor_check_system(struct vms_report *report);
/* The NAME=VALUE that makes the system's allocator log stacks, or NULL. */
extern const char *const vms_doctor_stack_logging;
/* The path of a cat that the system protects from inspection as it does its apps, or NULL. */
extern const char *const vms_doctor_protected_program;
