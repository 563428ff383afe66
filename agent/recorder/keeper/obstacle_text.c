#include "agent/recorder/keeper/obstacle_text.h"

#define NOT_LOADED ", so the system will not load the recorder into it"
#define PLAIN_COPY "record a plain copy of it, as the user that it needs to be"

static const struct {
    const char *reason, *hint;
} explanations[VMS_OBSTACLES] = {
    [VMS_OBSTACLE_NONE] = {"is not recorded", "start it with `vmagent run -- PROGRAM`"},
    [VMS_OBSTACLE_STATIC] = {"is statically linked, so it cannot load the recorder",
                             "link it dynamically, and record that build"},
    [VMS_OBSTACLE_FOREIGN] = {"is built for another architecture than the recorder",
                              "use a vmagent built for the program's architecture"},
    [VMS_OBSTACLE_MUSL] = {"uses the musl C library, and the recorder needs glibc",
                           "link it with glibc, and record that build"},
    [VMS_OBSTACLE_SANITIZER] = {"uses a sanitizer, which cannot run beside the recorder",
                                "build it without -fsanitize, and record that build"},
    [VMS_OBSTACLE_SETUID] = {"is setuid" NOT_LOADED, PLAIN_COPY},
    [VMS_OBSTACLE_SETGID] = {"is setgid" NOT_LOADED, PLAIN_COPY},
    [VMS_OBSTACLE_CAPABILITIES] = {"has file capabilities" NOT_LOADED, PLAIN_COPY},
    [VMS_OBSTACLE_CUT_SHORT] = {"is cut short", "build or copy it again"},
    [VMS_OBSTACLE_NOT_A_PROGRAM] = {"is neither a program for this system nor a script",
                                    "check that it is the right file, and was built for this system"},
    [VMS_OBSTACLE_CHANGED_IDS] = {"was started with different real and effective ids" NOT_LOADED,
                                  "change both the real and the effective user and group before starting it"},
    [VMS_OBSTACLE_NO_LIBRARY] = {"was started where the recorder's library is out of reach, as in a chroot or as a "
                                 "user who may not read it",
                                 "make vmsnap's lib/vmsnap folder readable there, under the same path"},
    [VMS_OBSTACLE_ENVIRONMENT] = {"was started with an environment from which the recorder had been cleared",
                                  "pass on LD_PRELOAD and VMSNAP_KEEPER, or put `vmagent run` directly before it"},
    [VMS_OBSTACLE_OTHER_RUN] = {"is recorded by another `vmagent run`", "use only one `vmagent run`"},
    [VMS_OBSTACLE_FILTER] = {"was started under a seccomp filter that may forbid the recorder's system calls",
                             "turn off the program's sandbox for the recording"},
    [VMS_OBSTACLE_NOT_FOLLOWED] = {"was executed without the recorder in its environment",
                                   "give `vmagent run` --follow-exec, and pass the environment on"},
    [VMS_OBSTACLE_UNCONFIRMED] =
        {"did not start the recorder, or ended before it could",
         "check that it starts, is not killed at once, and is a program that `vmagent run` accepts"},
    [VMS_OBSTACLE_NOT_RUN] = {"is only examined by the dynamic loader", "record the program itself"},
    [VMS_OBSTACLE_CANNOT_LOAD] = {"was executed without the recorder, which macOS might not have loaded into it",
                                  "give that program to `vmagent run` itself, which says what is in the way"},
};

bool vms_obstacle_explain(enum vms_obstacle obstacle, const char *subject, struct vms_error *err)
{
    return vms_fail(err, VMS_ERR_UNSUPPORTED, explanations[obstacle].hint, "%s %s", subject,
                    explanations[obstacle].reason);
}
