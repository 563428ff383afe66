/* A fake Mac, on which the unchanged sources of agent/platform/darwin run on Linux. It proves our logic, not Apple's.
 *
 * darwin/ is its kernel and libmalloc, built on Apple's headers; linux/ is its glue and its suites. Its processes are
 * the same in every program that links it. What changes is in the ledger, a file in $VMS_FAKE_MAC that they all map. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* No Linux process has such a pid. */
enum {
    FAKE_LAUNCHD = 5000001,
    FAKE_NOTES,   /* one's own build of an app */
    FAKE_PYTHON,  /* started through a link, with an empty argv[0] and MallocStackLogging */
    FAKE_GAME,    /* under Rosetta */
    FAKE_CHAT,    /* hardened */
    FAKE_SAFARI,  /* Apple's own, as the rest are */
    FAKE_TAB,     /* Safari is responsible for it */
    FAKE_NETWORK, /* and for this */
    FAKE_OTHER_TAB,
    FAKE_ZOMBIE,
    FAKE_END_OF_PIDS,
};
enum { FAKE_USER = 501, FAKE_MAIN_THREAD = 7001, FAKE_WORKER_THREAD };
/* That user's: staff, everyone and admin. */
#define FAKE_GROUPS 20, 12, 80

/* The memory of each of them. */
#define FAKE_PROGRAM UINT64_C(0x100000000)
#define FAKE_PROGRAM_DATA UINT64_C(0x100014000)
#define FAKE_MALLOC_GUARD UINT64_C(0x100100000)
#define FAKE_MALLOC_BOOKS UINT64_C(0x100104000)
#define FAKE_TINY UINT64_C(0x101000000)
#define FAKE_SWIFT_SLAB UINT64_C(0x101008000)
#define FAKE_LARGE UINT64_C(0x102000000)
#define FAKE_SWIFT_METADATA UINT64_C(0x103000000)
#define FAKE_RAW UINT64_C(0x104000000)
#define FAKE_RESERVED UINT64_C(0x104100000)
#define FAKE_SHARED UINT64_C(0x105000000)
#define FAKE_FONT UINT64_C(0x106000000)
#define FAKE_RECORDERS_OWN UINT64_C(0x107000000) /* these three only with FAKE_RECORDED */
#define FAKE_BESIDE_RECORDER UINT64_C(0x107020000)
#define FAKE_TABLE UINT64_C(0x108010000)
#define FAKE_TEST_PROCESS_MAPPING UINT64_C(0x110000000) /* only with FAKE_TEST_PROCESS */
#define FAKE_STACK_GUARD UINT64_C(0x16effc000)
#define FAKE_STACK UINT64_C(0x16f000000)
#define FAKE_WORKER_STACK UINT64_C(0x16f100000)
#define FAKE_CACHE UINT64_C(0x180000000)
#define FAKE_DYLD UINT64_C(0x180010000)
#define FAKE_LIBSYSTEM UINT64_C(0x180030000)
#define FAKE_CACHE_LINKEDIT UINT64_C(0x181000000)
#define FAKE_CACHE_DATA UINT64_C(0x190000000)
#define FAKE_NANO UINT64_C(0x600000000000)

/* Functions, from the start of their images. */
enum { FAKE_MAIN = 0x4000, FAKE_WORK = 0x4100, FAKE_SPIN = 0x4200 };
enum { FAKE_START = 0x4000, FAKE_TRAP = 0x4100, FAKE_REDACTED = 0x4200, FAKE_SWIFT_FUNCTION = 0x4300 };

/* The tiny blocks, 64 bytes apart. */
enum fake_block {
    FAKE_NOTE,
    FAKE_OBSERVED_NOTE, /* of a class made at run time */
    FAKE_SWIFT_PAGE,
    FAKE_SWIFT_GENERIC,
    FAKE_SHAPE,
    FAKE_CIRCLE, /* whose vtable has no symbol */
    FAKE_TEXT,
    FAKE_TOO_SMALL, /* for the class that it starts with */
    FAKE_LOST,      /* it points to the next */
    FAKE_LOST_CHILD,
    FAKE_FORGOTTEN,   /* by all but the allocator */
    FAKE_CLASS_BLOCK, /* holds the class of the observed note */
    FAKE_TINY_BLOCKS,
};
#define FAKE_BLOCK(which) (FAKE_TINY + UINT64_C(64) * (which))
/* With one large block and two nano ones. */
enum { FAKE_BLOCKS = FAKE_TINY_BLOCKS + 3, FAKE_HEAP_BYTES = 11 * 48 + 16 + (1 << 20) + 2 * 16 };

enum fake_quirk {
    FAKE_NULL_READ_PORT = 1 << 0, /* task_read_for_pid succeeds, and gives none */
    FAKE_NO_CORPSES = 1 << 1,
    FAKE_NO_PRIVATE_CALLS = 1 << 2,
    FAKE_LIBPROC_REFUSES = 1 << 3,
    FAKE_WALK_CRASHES = 1 << 4,
    FAKE_WALK_HANGS = 1 << 5,
    /* These count when a process's memory is first looked at. */
    FAKE_FOREIGN_ZONE = 1 << 6,
    FAKE_FOREIGN_DEFAULT_ZONE = 1 << 7,
    FAKE_OTHER_CACHE = 1 << 8,
    FAKE_SAFARI_LOGS = 1 << 9,
    FAKE_RECORDED = 1 << 10,        /* they have the recorder's regions; a table to read is a file of that name */
    FAKE_TEST_PROCESS = 1 << 11,    /* they hold what the doctor's test program does, and FAKE_NOTES has its name */
    FAKE_RESLID = 1 << 12,          /* they claim the agent's shared cache, with another slide */
    FAKE_SWIFT_POOL_FULL = 1 << 13, /* they have libswiftCore, and their generic class is in FAKE_SWIFT_SLAB */
    FAKE_PRIVACY = 1 << 14,         /* privacy controls keep everyone from the files of their programs */
};

enum fake_right_kind { FAKE_TASK, FAKE_CORPSE, FAKE_THREAD, FAKE_SUSPENSION, FAKE_MAPPING };

struct fake_right {
    int holder; /* a real pid, or 0 */
    enum fake_right_kind kind;
    int pid, thread;
    uint64_t address, size; /* of a mapping */
};

struct fake_ledger {
    /* Tests set these. */
    unsigned quirks;
    unsigned agent_user;
    unsigned busy_dyld_reads;
    int victim; /* it exits, or else executes another program, at the call of that number */
    unsigned exit_at_call, exec_at_call, fail_at_call;
    unsigned main_thread_wakings;
    char hanging_tool[32];  /* how its command line starts */
    char program_file[256]; /* a real one, to be mapped in place of each program's */
    uint64_t program_inode, program_offset;

    unsigned calls, suspensions_taken, corpses_taken;
    unsigned walker_user;
    int hanging; /* the clock races while this real process lives */
    uint64_t clock_skew;
    char tool_calls[8192];
    char misuse[128]; /* the last thing done that a Mac would punish */
    struct fake_right rights[64];
};

extern struct fake_ledger *fake;
extern const uint64_t fake_page_size;

/* Maps the ledger, which it makes if need be. A program does this as it starts, if $VMS_FAKE_MAC is set. */
void fake_boot(void);

/* What the kernel needs of Linux. */
int fake_real_pid(void);
unsigned fake_caller(void);
void *fake_map(size_t size);
void fake_unmap(void *memory, size_t size);
void fake_crash(void);
void fake_hang(void);
bool fake_is_held(const struct fake_right *right);

/* What the glue needs of the kernel. */
bool fake_is_libmalloc(const void *address);
int fake_responsible_pid(int pid);
