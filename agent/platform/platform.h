/* What each operating system owes the agent. linux/ and darwin/ implement it; none of their types appears here.
 * Everything read from a process is untrusted, and any process may exit at any moment (VMS_ERR_GONE). */
#pragma once

#include <sys/types.h>

#include "collector.pb-c.h"
#include "common/base/message.h"
#include "common/base/vec.h"
#include "common/snapshot/sink.h"

struct vms_source;
struct vms_symbols;

typedef VMS_VEC(Vms__Process *) vms_processes;

/* Every live user process, without argv or `recorded`. `name` is the whole name that it was started by, and `aliases`
 * its executable's, its app's and its script's. What we may not read stays unknown. The processes live in the arena. */
bool vms_platform_list_processes(struct vms_arena *arena, vms_processes *out, struct vms_error *err);
/* The footprint with each shared page divided among the processes that map it, or VMS_UNKNOWN. It is slow for a large
 * process. */
uint64_t vms_platform_proportional_footprint(pid_t pid);
/* Comes before that, for a system that can divide pages only within a given group. It holds until the next call. */
bool vms_platform_measure_sharing(const vms_processes *group, struct vms_error *err);
/* The process that the system holds responsible for this one, or 0. */
pid_t vms_platform_responsible_pid(pid_t pid);
/* One process with its argv and threads. What is withheld or cut gets a `missing` entry. */
bool vms_platform_describe(pid_t pid, bool with_environment, struct vms_arena *arena, Vms__ProcessInfo **out,
                           struct vms_error *err);

/* Keeps the user that we have become from reading our memory or taking our handles. False with errno. */
bool vms_platform_forbid_inspection(void);

/* The source lists, best first and ending with NULL (see agent/capture/source.h). The recorder comes before the second.
 */
extern const struct vms_source *const vms_platform_region_sources[];
extern const struct vms_source *const vms_platform_heap_sources[];

/* An open process; one thread at a time. Every handle that needs privilege is taken when it opens, or when a source
 * does, so that it still works after the worker has become the target's user. */
struct vms_target;

/* Leaves the process running. VMS_ERR_GONE if the pid now belongs to a process with another start. */
bool vms_target_open(const Vms__Process *process, struct vms_target **out, struct vms_error *err);
void vms_target_destroy(struct vms_target *target);
VMS_DEFINE_RELEASE(vms_target)

/* Whom a worker becomes. */
struct vms_owner {
    uid_t user;
    const gid_t *groups; /* the primary one first */
    size_t group_count;
};

struct vms_owner vms_target_owner(const struct vms_target *target);
/* False once it has exited, is a zombie or has executed another program: what was read may then be incomplete. */
bool vms_target_is_alive(struct vms_target *target);
/* Whether the system keeps even root from reading its memory, and the recorder out of its program. */
bool vms_target_is_protected(const struct vms_target *target);
/* A limit on tracing may be all that keeps us from its memory, as Linux's Yama does. */
enum vms_tracers {
    VMS_TRACERS_UNLIMITED, /* it is not */
    VMS_TRACERS_NAMED,     /* the process can name a tracer, and a recorded one has named its keeper */
    VMS_TRACERS_LIMITED,
};
enum vms_tracers vms_target_tracers(const struct vms_target *target);
/* Under such a limit, makes the hint of vms_target_can_read: this command with privilege, or else the alternative,
 * which may be NULL. */
void vms_target_advise(struct vms_target *target, const char *command, const char *alternative);
/* False, with the reason, if vms_target_read can read nothing at all. */
bool vms_target_can_read(struct vms_target *target, struct vms_error *why);
/* Returns how many bytes it read before the first unreadable page. */
size_t vms_target_read(struct vms_target *target, uint64_t address, void *data, size_t size);

/* Fills in VMS_PAGE_RESIDENT, VMS_PAGE_SWAPPED or 0 for `count` pages of the process's page size, and touches none. */
bool vms_target_page_states(struct vms_target *target, uint64_t address, size_t count, uint8_t *states,
                            struct vms_error *why);

enum { VMS_LONGEST_BUILD_ID = 32 };

/* An executable file as it is, or once was, loaded. */
struct vms_code_image {
    uint64_t load_address;            /* of its first byte, which offsets count from */
    uint64_t start, end, file_offset; /* its executable part */
    const char *path;
    uint8_t build_id[VMS_LONGEST_BUILD_ID];
    size_t build_id_size; /* 0 if it has none */
    uint64_t data_end;    /* the end of the whole image, with its constants and variables; 0 if unknown */
};
typedef VMS_VEC(struct vms_code_image) vms_code_images;

/* Those loaded now. Their paths live as long as the target. */
bool vms_target_images(struct vms_target *target, vms_code_images *out, struct vms_error *err);
/* Symbols (common/symbols/symbols.h) that are known to be this very image's, or NULL with the reason. The target owns
 * and caches them. Symbols that come with a reason lack the lines that the agent was kept from reading. */
struct vms_symbols *vms_target_symbols(struct vms_target *target, const struct vms_code_image *image,
                                       struct vms_error *why);
