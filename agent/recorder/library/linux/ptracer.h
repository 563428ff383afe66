/* Under Yama a process can be traced only by its ancestors, and by one further process that it names, with that one's
 * descendants. The library names the keeper, unless the program has made a choice of its own. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Carries that across an exec, as the kernel does the choice, which cannot be read back. Its value is the pid. */
#define VMS_PTRACER_VARIABLE "VMSNAP_OWN_PTRACER"

enum { VMS_PTRACER_SETTING_SIZE = sizeof VMS_PTRACER_VARIABLE + 12 };

/* At the start of each process and program. */
void vms_ptracer_name_keeper(void);
/* After the program's PR_SET_PTRACER has succeeded. */
void vms_ptracer_note_choice(void);
bool vms_ptracer_is_chosen(void);
/* Makes a copy of the environment that says so. `copy` has room for one more entry. */
void vms_ptracer_pass_on(char *const *environment, char **copy, char setting[VMS_PTRACER_SETTING_SIZE]);
