#include "agent/broker/attach.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/broker/linux/binaries.h"
#include "agent/platform/linux/stops/borrow.h"
#include "agent/recorder/abi/attach.h"
#include "agent/recorder/abi/linux/executable.h"
#include "agent/recorder/keeper/keeper.h"
#include "common/base/spawn.h"

#define RUN_HINT "start it with `vmagent run -- PROGRAM`"
#define LONGEST_RETRYING (2 * VMS_SECOND)

_Static_assert(sizeof(struct vms_attach_request) <= sizeof((struct vms_library_call *)0)->argument,
               "it is passed there");

struct attempt {
    const struct vms_task_setting *setting;
    Vms__Process *process;
    struct vms_proc proc;
    struct vms_broker broker;
    struct vms_attach_survey survey;
    struct vms_borrowing borrowing;
    char *library; /* what to give dlopen */
    struct vms_attach_request request;
};

static void attempt_deinit(struct attempt *attempt)
{
    vms_broker_stop(&attempt->broker);
    vms_proc_deinit(&attempt->proc);
    vms_close(&attempt->borrowing.copy);
    free(attempt->library);
}

static bool attempt_init(struct attempt *attempt, const struct vms_task_setting *setting, Vms__Process *process,
                         struct vms_error *err)
{
    /* The worker may borrow nothing until there is a call. */
    *attempt = (struct attempt){setting,
                                process,
                                VMS_PROC_INIT,
                                .broker.work = setting->work,
                                .borrowing = {.copy = -1, .has_begun = true},
                                .request.version = VMS_ATTACH_VERSION};
    return vms_proc_open_run(&attempt->proc, process, err) &&
           vms_broker_allow(&attempt->broker, (struct vms_scope){process, .borrowing = &attempt->borrowing}, err);
}

static bool run_task(struct attempt *attempt, Vms__Task__Kind kind, uint64_t keeper, struct vms_error *err)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer bytes = {0}, answer = {0};
    Vms__Task task = vms_task_init(attempt->setting, kind);
    task.selected = attempt->process;
    VMS_SET(&task, keeper, keeper);
    vms_message_pack(&task, &bytes);
    if (!vms_broker_run(&attempt->broker, (struct vms_task){bytes.data, bytes.size, -1, attempt->setting->timeout_ns},
                        NULL, &answer, err))
        return false;
    if (answer.size != sizeof attempt->survey)
        return vms_fail(err, VMS_ERR_FAILED, "restart vmagent", "the agent's worker sent no answer");
    memcpy(&attempt->survey, answer.data, answer.size);
    vms_process_set_recording(attempt->process, attempt->survey.kind);
    return true;
}

/* Any thread may come to run the recorder's code, so each must be able to. */
static bool check_threads(const struct vms_proc *proc, struct vms_error *err)
{
    VMS_AUTO_VEC vms_pids threads = {0};
    if (!vms_proc_list(proc->folder, "task", &threads))
        return vms_proc_fail(proc, "the threads", err);
    VMS_EACH(thread, &threads) {
        struct vms_thread_status status = vms_thread_status(proc, *thread);
        if (status.tracer)
            return vms_fail(err, VMS_ERR_BUSY, "detach that debugger or tracer, and try again",
                            "it is being traced, by pid %d", status.tracer);
        if (status.state == 'T') {
            vms_fail(err, VMS_ERR_BUSY, "", "it is stopped");
            return vms_hint(err, "let it go on with `kill -CONT %d`, and try again", proc->pid);
        }
        if (status.has_seccomp)
            return vms_fail(err, VMS_ERR_UNSUPPORTED, RUN_HINT,
                            "it has a seccomp filter, which might kill it for loading the recorder");
        if (status.has_shadow_stack)
            return vms_fail(err, VMS_ERR_UNSUPPORTED, RUN_HINT,
                            "it has a shadow stack, which would not let a borrowed thread go back");
    }
    return true;
}

static bool is_same_file(int folder, const char *path, const char *own_path)
{
    struct stat its, ours;
    return fstatat(folder, path, &its, 0) == 0 && stat(own_path, &ours) == 0 && its.st_dev == ours.st_dev &&
           its.st_ino == ours.st_ino;
}

/* The loader would expand a '$'. */
static bool can_open_by_path(const struct vms_proc *proc, const char *path)
{
    if (strlen(path) >= sizeof((struct vms_library_call *)0)->library || strchr(path, '$') ||
        !is_same_file(proc->memory_folder, "root", "/") ||
        !is_same_file(proc->memory_folder, "ns/mnt", "/proc/self/ns/mnt"))
        return false;
    struct vms_binary_opener opener = {.user = proc->user, .group = proc->group};
    VMS_AUTO_CLOSE int fd = vms_binary_open_as_user(&opener, AT_FDCWD, path, O_RDONLY);
    vms_child_kill(&opener.child);
    return fd >= 0;
}

/* A library that is there already is found by its name, so a process never has two. */
static bool choose_library(struct attempt *attempt, struct vms_error *err)
{
    attempt->borrowing.flags = RTLD_NOW | (attempt->survey.has_library ? RTLD_NOLOAD : 0);
    if (attempt->survey.has_library) {
        attempt->library = vms_strdup(VMS_RECORDER_LIBRARY);
        return true;
    }
    VMS_AUTO_FREE char *path = vms_installed_path("../lib/vmsnap/" VMS_RECORDER_LIBRARY);
    if (!path)
        return vms_fail(err, VMS_ERR_NOT_FOUND, "build vmsnap with glibc, and install it with `make install`",
                        "this vmagent has no " VMS_RECORDER_LIBRARY);
    if (can_open_by_path(&attempt->proc, path)) {
        attempt->library = vms_strdup(path);
        return true;
    }
    if (faccessat(attempt->proc.memory_folder, "root/proc/version", F_OK, 0) != 0)
        return vms_fail(err, VMS_ERR_UNSUPPORTED, "mount /proc in its root folder, or " RUN_HINT,
                        "it can open neither %s nor a copy of it in /proc", path);
    /* This names the copy, and leads nowhere if the agent dies before it has made one. */
    attempt->library = vms_strdup("/proc/0/" VMS_RECORDER_LIBRARY);
    attempt->borrowing.copy = open(path, O_RDONLY | O_CLOEXEC);
    return attempt->borrowing.copy >= 0 || vms_fail_errno(err, "open", path);
}

static bool start_keeper(struct attempt *attempt, const Vms__AttachProcess *request, struct vms_error *err)
{
    uint64_t deadline =
        request->duration_ns ? vms_monotonic_ns() + VMS_MIN(request->duration_ns, INT64_MAX / 2) : INT64_MAX;
    VMS_AUTO_FREE char *attacher = vms_format("%d", getpid()), *until = vms_format("%" PRIu64, deadline);
    const char *arguments[] = {"attach-keeper", attacher, until,
                               request->while_connected ? "--ends-with-attacher" : NULL, NULL};
    /* In another user namespace, the process would not recognise the keeper's user. */
    int folder = attempt->proc.memory_folder;
    attempt->request.needs_keeper =
        is_same_file(folder, "ns/net", "/proc/self/ns/net") && is_same_file(folder, "ns/user", "/proc/self/ns/user");
    if (!attempt->request.needs_keeper && geteuid() != 0)
        return vms_fail(err, VMS_ERR_DENIED, "attach as root, or from inside its container",
                        "it is in another network or user namespace, where only root could read its recording");
    return vms_keeper_new_endpoint(&attempt->request.keeper, err) &&
           vms_keeper_start(&attempt->request.keeper, attempt->proc.pid, arguments, err);
}

/* *result is 0 if the thread was not seen to finish. */
static bool call_once(struct attempt *attempt, uint32_t *result, struct vms_error *err)
{
    struct vms_borrowing *borrowing = &attempt->borrowing;
    borrowing->call = (struct vms_library_call){.function = VMS_ATTACH_FUNCTION};
    snprintf(borrowing->call.library, sizeof borrowing->call.library, "%s", attempt->library);
    memcpy(borrowing->call.argument, &attempt->request, sizeof attempt->request);
    borrowing->has_begun = borrowing->has_returned = false;
    if (!run_task(attempt, VMS__TASK__KIND__BORROW, 0, err))
        return false;
    struct vms_attach_request answered;
    memcpy(&answered, borrowing->call.argument, sizeof answered);
    *result = borrowing->has_returned ? answered.result : 0;
    if (!borrowing->has_returned || *result)
        return true;
    vms_fail(err, VMS_ERR_UNSUPPORTED, RUN_HINT, "it could not load the recorder: %s", borrowing->call.failure);
    vms_error_sanitize(err);
    return false;
}

static bool call_library(struct attempt *attempt, uint32_t *result, struct vms_error *err)
{
    uint64_t deadline = vms_monotonic_ns() + LONGEST_RETRYING;
    while (call_once(attempt, result, err)) {
        if (*result != VMS_ATTACH_BUSY || vms_monotonic_ns() > deadline)
            return true;
        vms_sleep_ns(5 * VMS_MILLISECOND);
        vms_close(&attempt->borrowing.copy);
        free(attempt->library);
        attempt->library = NULL;
        if (!choose_library(attempt, err))
            break;
    }
    return false;
}

static bool explain(uint32_t result, struct vms_error *err)
{
    switch (result) {
    case VMS_ATTACH_OTHER_VERSION:
        return vms_fail(err, VMS_ERR_UNSUPPORTED, RUN_HINT, "it has the recorder of another version of vmsnap");
    case VMS_ATTACH_PRELOADED:
        return vms_fail(err, VMS_ERR_UNSUPPORTED, "`vmclient take` says why",
                        "it was started with the recorder, which could not record it");
    case VMS_ATTACH_BUSY:
        return vms_fail(err, VMS_ERR_BUSY, "try again", "it kept forking, or has not yet left its last recording");
    case VMS_ATTACH_NO_KEEPER:
        return vms_fail(err, VMS_ERR_FAILED, "try again when it has two descriptors to spare",
                        "it could not reach the recorder's keeper");
    case VMS_ATTACH_NO_TABLE:
        return vms_fail(err, VMS_ERR_FAILED,
                        "leave it memory, two descriptors, and a limit on file size of 16 MiB or more",
                        "its recorder could not make a table");
    default:
        return vms_fail(err, VMS_ERR_TIMED_OUT, "see with `vmclient ps` whether it is recorded in a moment",
                        "its thread has not finished loading the recorder, and will go back to its work when it has");
    }
}

static bool attach(struct attempt *attempt, const Vms__AttachProcess *request, Vms__Attachment *outcome,
                   struct vms_error *err)
{
    if (!run_task(attempt, VMS__TASK__KIND__SURVEY, 0, err))
        return false;
    if (attempt->survey.kind != VMS_NOT_RECORDED)
        return true;
    uint32_t result;
    attempt->request.verb = VMS_ATTACH_START;
    attempt->request.sample_interval = request->sample_interval;
    if (!vms_borrow_check_cpu(err) || !check_threads(&attempt->proc, err) || !choose_library(attempt, err) ||
        !start_keeper(attempt, request, err) || !call_library(attempt, &result, err))
        return false;
    if (result == VMS_ATTACH_BUSY || (attempt->survey.kind == VMS_NOT_RECORDED && result != VMS_ATTACH_DONE))
        return explain(result, err);
    outcome->changed = result == VMS_ATTACH_DONE || attempt->survey.keeper == attempt->request.keeper.name;
    if (attempt->survey.has_own_malloc)
        outcome->note = vms_borrow("Its executable has its own malloc built in, so only its mappings are recorded.");
    else if (!attempt->request.needs_keeper)
        outcome->note = vms_borrow(
            "It is in a container, so each child that it forks stays recorded until you detach from that child.");
    return true;
}

bool vms_attach(const struct vms_task_setting *setting, Vms__Process *process, const Vms__AttachProcess *request,
                Vms__Attachment *outcome, struct vms_error *err)
{
    VMS_SCOPED(attempt_deinit) struct attempt attempt;
    outcome->process = process;
    VMS_SET(outcome, changed, false);
    return (attempt_init(&attempt, setting, process, err) && attach(&attempt, request, outcome, err)) ||
           vms_context(err, "cannot attach to %s (pid %" PRIu64 ")", process->name, process->pid);
}

/* A process that allocates has unmapped its table by now. An idle one needs a thread to be borrowed for that. */
static bool unmap_table(struct attempt *attempt, uint64_t keeper, struct vms_error *err)
{
    uint32_t result;
    if (attempt->survey.kind == VMS_NOT_RECORDED)
        return true;
    attempt->survey.has_library = true;
    attempt->request.verb = VMS_ATTACH_END;
    attempt->request.keeper.name = keeper;
    return check_threads(&attempt->proc, err) && choose_library(attempt, err) && call_library(attempt, &result, err) &&
           (attempt->survey.keeper != keeper ||
            vms_fail(err, VMS_ERR_BUSY, "try again", "a thread is still inside the recorder"));
}

static bool detach(struct attempt *attempt, uint64_t only_keeper, Vms__Attachment *outcome, struct vms_error *err)
{
    if (!run_task(attempt, VMS__TASK__KIND__END_RECORDING, only_keeper, err))
        return false;
    uint64_t keeper = attempt->survey.keeper;
    if (attempt->survey.kind == VMS_RECORDED_FROM_START)
        return vms_fail(err, VMS_ERR_UNSUPPORTED, "start it again without `vmagent run`",
                        "it was started with the recorder, and stays recorded until it ends");
    if (!keeper)
        return true;
    outcome->changed = true;
    bool is_marked = attempt->survey.is_marked, is_unmapped = unmap_table(attempt, keeper, err);
    if (!is_unmapped && !is_marked)
        return false;
    if (!is_unmapped)
        outcome->note =
            vms_arena_format(attempt->setting->arena,
                             "It keeps the recording's memory until it next allocates, because %s.", err->message);
    if (!only_keeper)
        vms_keeper_tell_detached(keeper, attempt->proc.pid);
    vms_process_set_recording(attempt->process, VMS_NOT_RECORDED);
    return true;
}

bool vms_detach(const struct vms_task_setting *setting, Vms__Process *process, uint64_t keeper,
                Vms__Attachment *outcome, struct vms_error *err)
{
    VMS_SCOPED(attempt_deinit) struct attempt attempt;
    outcome->process = process;
    VMS_SET(outcome, changed, false);
    return (attempt_init(&attempt, setting, process, err) && detach(&attempt, keeper, outcome, err)) ||
           vms_context(err, "cannot detach from %s (pid %" PRIu64 ")", process->name, process->pid);
}
