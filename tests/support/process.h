/* Running the built programs, and programs for them to inspect. Any failure to do so fails the test. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

extern char vms_test_vmagent[], vms_test_vmclient[];
#define VMAGENT vms_test_vmagent
#define VMCLIENT vms_test_vmclient
/* A program from tests/targets, such as TARGET("known") or TARGET("linux/forks"). */
#define TARGET(name) (VMS_BUILD_DIR "/tests/targets/" name)
#define NEED_COMPILER() SKIP_UNLESS(RUN("sh", "-c", "command -v cc").status == 0, "cc is not installed")
#define ARGV(...) ((const char *const[]){__VA_ARGS__, NULL})

struct vms_test_result {
    int status; /* the exit code, or 128 plus the signal */
    char *out, *err;
};

struct vms_test_process {
    pid_t pid;
    int input; /* a socket to its stdin */
    char *out_path, *err_path;
    bool reaped;
};

/* Starts it in the background, with its output in files. */
#define START(...) vms_test_start(ARGV(__VA_ARGS__))
struct vms_test_process *vms_test_start(const char *const *argv);
/* Waits until a whole line of its stdout or stderr holds `text`, and returns the rest of that line. */
char *vms_test_await(struct vms_test_process *process, const char *text);
void vms_test_send(struct vms_test_process *process, const char *text);
/* Closes its stdin, sends the signal unless it is 0, and waits for it to end. */
struct vms_test_result vms_test_finish(struct vms_test_process *process, int signal_number);
/* Ends whatever is still running, and fails the test if a sanitizer complained in any of it. */
void vms_test_stop_all(void);

#define RUN(...) vms_test_finish(START(__VA_ARGS__), 0)
/* Asserts status 0, and returns stdout. */
#define RUN_OK(...) vms_test_stdout(vms_test_expect(RUN(__VA_ARGS__), 0, __FILE__, __LINE__))
/* Asserts the status and that there is a hint, and returns stderr. */
#define RUN_FAILS(status, ...) vms_test_stderr(vms_test_expect(RUN(__VA_ARGS__), status, __FILE__, __LINE__))
struct vms_test_result vms_test_expect(struct vms_test_result result, int status, const char *file, int line);

/* Functions, so that a caller may ignore the value without a warning. */
static inline char *vms_test_stdout(struct vms_test_result result)
{
    return result.out;
}

static inline char *vms_test_stderr(struct vms_test_result result)
{
    return result.err;
}

/* Runs `vmclient --json ...` and returns an array of its lines. */
#define CLIENT_JSON(...) vms_test_json_lines(RUN_OK(VMCLIENT, "--json", __VA_ARGS__))
json_t *vms_test_json_lines(const char *text);
/* Follows a path such as "0.heap.bytes" or "frames.-1.function". The value must exist, and for the last two have that
 * type; vms_test_text returns NULL for null. */
json_t *vms_test_at(json_t *value, const char *path);
uint64_t vms_test_number(json_t *value, const char *path);
const char *vms_test_text(json_t *value, const char *path);
/* The first row whose text at `path` equals `text`, or NULL. */
json_t *vms_test_find(json_t *rows, const char *path, const char *text);
