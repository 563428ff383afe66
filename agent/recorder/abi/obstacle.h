/* What keeps a program from being recorded. */
#pragma once

/* Takes the place of the library in the environment of a program that must not load it. Its value is the obstacle's
 * letter, which counts from 'a'. */
#define VMS_OBSTACLE_VARIABLE "VMSNAP_UNRECORDED"

/* Running programs pass these to newer agents, so add only at the end. */
enum vms_obstacle {
    VMS_OBSTACLE_NONE,
    /* In the executable: */
    VMS_OBSTACLE_STATIC,
    VMS_OBSTACLE_FOREIGN,
    VMS_OBSTACLE_MUSL,
    VMS_OBSTACLE_SANITIZER,
    VMS_OBSTACLE_SETUID,
    VMS_OBSTACLE_SETGID,
    VMS_OBSTACLE_CAPABILITIES,
    VMS_OBSTACLE_CUT_SHORT,
    VMS_OBSTACLE_NOT_A_PROGRAM,
    /* In how it is started: */
    VMS_OBSTACLE_CHANGED_IDS,
    VMS_OBSTACLE_NO_LIBRARY,
    VMS_OBSTACLE_ENVIRONMENT,
    VMS_OBSTACLE_OTHER_RUN,
    VMS_OBSTACLE_FILTER,
    VMS_OBSTACLE_NOT_FOLLOWED, /* on macOS */
    VMS_OBSTACLE_UNCONFIRMED,  /* none was foreseen, but the program never reported itself */
    VMS_OBSTACLE_NOT_RUN,      /* as under ldd; there is no heap to miss */
    VMS_OBSTACLE_CANNOT_LOAD,  /* on macOS */
    VMS_OBSTACLES,
};

static inline char vms_obstacle_letter(enum vms_obstacle obstacle)
{
    return (char)('a' + obstacle);
}

static inline enum vms_obstacle vms_obstacle_of_letter(char letter)
{
    return letter > 'a' && letter < 'a' + VMS_OBSTACLES ? (enum vms_obstacle)(letter - 'a') : VMS_OBSTACLE_NONE;
}
