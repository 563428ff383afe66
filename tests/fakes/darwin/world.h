/* The fake's processes and their memory. */
#pragma once

#include "agent/platform/darwin/mach.h"
#include "common/base/memory.h"
#include "tests/fakes/mac.h"

/* What arm64e puts in the top bits of a pointer. */
#define SIGNATURE UINT64_C(0x002a800000000000)
#define DYLD_INFOS (FAKE_CACHE_DATA + 0x1000)
#define ZONE_LIST (FAKE_CACHE_DATA + 0x100) /* libmalloc's globals: the array, and its count */
#define SUBMAP_END FAKE_CACHE_DATA

enum { BACKED = 256 << 10, MOST_REGIONS = 32, OWNED_UNMAPPED = 48 << 10 };
enum { GET_TASK_ALLOW = 0x4, RESTRICTED = 0x800, HARDENED = 0x10000, PLATFORM = 0x4000000 };

struct region {
    uint64_t start, size;
    vm_prot_t protection;
    unsigned tag;
    unsigned char sharing;
    uint64_t resident, dirty; /* bytes from its start */
    uint64_t swapped;         /* bytes after the resident ones */
    const char *path;
    char *bytes; /* the first BACKED; the rest are zero */
};

struct process {
    pid_t pid, responsible;
    uid_t user;
    const char *path, *executed;
    uint32_t signing;
    bool translated;
    uint64_t footprint;
    const char *argv[3], *environment[3];
    struct region regions[MOST_REGIONS];
    size_t region_count;
};

struct fake_thread {
    const char *name;
    uint64_t pc, sp, fp, lr, general;
};
extern const struct fake_thread fake_threads[2];

/* world.c. Every system call starts with the first, which is false if the call is to fail. */
bool fake_call(void);
void fake_misuse(const char *what);
/* With its memory, and whether or not it still runs. NULL if there never was one. */
struct process *fake_process(pid_t pid);
bool fake_has_exited(pid_t pid);
bool fake_has_executed(pid_t pid);
uint64_t fake_page_size_of(const struct process *process);
/* The region that holds the address, or else the next; or NULL. */
struct region *fake_region_from(struct process *process, uint64_t address);
bool fake_is_in_submap(uint64_t address);
/* In the process's pages. Outside footprint mode, a file's cached pages count too. */
unsigned fake_resident_pages(const struct process *process, const struct region *region);
extern bool fake_footprint_mode;
void fake_put(struct process *process, uint64_t address, const void *data, size_t size);
void fake_put_word(struct process *process, uint64_t address, uint64_t word);

/* images.c, objects.c and libmalloc.c fill in the memory. */
void fake_load_images(struct process *process);
void fake_make_objects(struct process *process);
void fake_make_zones(struct process *process);
#define SHAPE_VTABLE (FAKE_PROGRAM + 0x10000)

/* mach.c */
bool fake_task_is_still(task_t task);
/* libmalloc.c. Reads its constants, as they are in our own memory. */
bool fake_read_libmalloc(uint64_t address, void *data, size_t size);
