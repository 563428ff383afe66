/* The table of live blocks that a recorded program shares with its readers. docs/internals.md explains the protocol.
 *
 * Programs outlive agent upgrades, so any change of meaning here needs a new version. Links are indices into an area,
 * and index 0 means "none". Readers write only `lease` and VMS_TABLE_DETACHED, and trust nothing. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define VMS_TABLE_MAGIC UINT64_C(0x4c4254504e534d56) /* "VMSNPTBL" */
#define VMS_TABLE_TICK_NS UINT64_C(10000000)
/* Gives the library its sample_interval, in decimal. */
#define VMS_SAMPLE_VARIABLE "VMSNAP_SAMPLE"
#define VMS_SMALLEST_TABLE (UINT64_C(16) << 20)
/* Takes an address below 2^47 to where macOS maps nothing, with or without its 48th bit. */
#define VMS_TABLE_DISGUISE (UINT64_C(0x35) << 40)
#define VMS_TABLE_LONGEST_INTERVAL (UINT64_C(1) << 30)

enum {
    VMS_TABLE_VERSION = 4,
    VMS_TABLE_OLDEST_VERSION = 2, /* it only lacks some flags */
    VMS_TABLE_SHARD_BITS = 9,
    VMS_TABLE_MAPPING_SHARD = 1 << VMS_TABLE_SHARD_BITS, /* those before it share out the blocks */
    VMS_TABLE_SHARDS,
    VMS_TABLE_AREA_SLOTS = 8,
    VMS_TABLE_DEEPEST_STACK = 8192,
    VMS_TABLE_ADDRESS_BITS = 48,
    VMS_TABLE_NAME_SIZE = 64,
};

#define VMS_TABLE_ADDRESS_MASK ((UINT64_C(1) << VMS_TABLE_ADDRESS_BITS) - 1)

/* Each is an array that only grows. A slot that a writer does not use is all zeros. */
enum vms_table_area_kind {
    VMS_AREA_BLOCKS,
    VMS_AREA_STACKS,
    VMS_AREA_THREADS,
    VMS_AREA_IMAGES,
    VMS_AREA_TEXT,
    VMS_AREA_KINDS,
    VMS_AREA_JOURNAL = VMS_AREA_KINDS, /* for the writer's children; the header does not list it */
    VMS_AREA_PLACES,
};

struct vms_table_area {
    uint64_t offset;       /* from the start of the table, in bytes */
    _Atomic uint32_t used; /* items; memory beyond them must not be touched, since reading commits it */
    uint32_t capacity;
};

/* A record's `life` is 0 while it is unused, and otherwise an epoch above these flags. */
enum {
    VMS_LIFE_LIVE = 1,    /* the epoch is that of its birth */
    VMS_LIFE_RETIRED = 2, /* freed, but kept for the reader of that epoch */
    VMS_LIFE_MOVING = 4,  /* given to realloc, which may already have released it */
    VMS_LIFE_MAPPING = 8, /* anonymous memory that the program mapped, and no block of its allocator's */
    VMS_LIFE_EPOCH_SHIFT = 4,
};

struct vms_table_block {
    uint64_t place; /* the address, with bits 32 to 47 of the size above it */
    uint32_t size_low;
    uint32_t stack, thread;
    uint32_t tick;
    _Atomic uint32_t life; /* stored last */
    uint32_t next;         /* the writer's own */
};

/* The outermost frame of a stack that was deeper than VMS_TABLE_DEEPEST_STACK. */
#define VMS_FRAME_CUT UINT64_C(1)

/* One frame and all its callers. It never changes, and its caller has a lower index. */
struct vms_table_stack {
    uint64_t frame;       /* the return address, with the index of its image above it */
    uint32_t siblings[2]; /* the writer's own */
    uint32_t caller;
    uint32_t callees; /* the writer's own */
};

/* One thread under one name. It is reused once no record refers to it, so it is only stable under a lease. */
struct vms_table_thread {
    uint64_t id;
    char name[VMS_TABLE_NAME_SIZE];
    _Atomic uint64_t references; /* the writer's own, as is `next` */
    uint32_t next;
    uint32_t inherited; /* not 0 if its blocks are from before the process was forked */
};

/* It never changes, and stays after the image is unloaded. */
struct vms_table_image {
    uint64_t load_address, start, end, file_offset;
    uint32_t path, path_size; /* in the text area */
    uint32_t build_id_size, unused;
    uint8_t build_id[32];
};

struct vms_table_shard {
    _Alignas(64) _Atomic uint32_t sequence; /* odd while a thread changes one of its blocks */
    uint32_t count, buckets, bucket_bits;   /* the writer's own */
};

enum vms_table_flag {
    VMS_TABLE_FORKED = 1,           /* the blocks that it inherited could not be copied */
    VMS_TABLE_BYPASSED = 2,         /* the executable defines malloc itself, so the hooks are not called */
    VMS_TABLE_UNSEEN_CALLS = 4,     /* the program has a way to its allocator that has no hook */
    VMS_TABLE_STOPPED = 8,          /* by a seccomp filter; the records are out of date */
    VMS_TABLE_UNSEEN_MAPPINGS = 16, /* a second C library, from dlmopen, has an mmap without a hook */
    VMS_TABLE_DISGUISED = 32,       /* the addresses of its records have VMS_TABLE_DISGUISE added */
    VMS_TABLE_ATTACHED = 64,        /* the recording began while the program ran, and lacks the blocks from before */
    VMS_TABLE_DETACHED = 128,       /* an agent has ended such a recording; the next hook unmaps the table */
};

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): what is written often has cache lines of its own
struct vms_table {
    _Atomic uint64_t magic; /* stored last */
    uint32_t version;
    _Atomic uint32_t flags;
    uint64_t sample_interval; /* mean bytes between recorded blocks; 0 when every block is recorded */
    int64_t clock_offset_ns;  /* of the writer's time namespace when it started; see vms_table_clock_shift */
    uint64_t reserved[12];    /* zeros */
    struct vms_table_area areas[VMS_TABLE_AREA_SLOTS];

    _Alignas(64) _Atomic uint64_t lease; /* see below */
    _Alignas(64) _Atomic int64_t live_bytes;
    _Atomic int64_t peak_bytes;
    _Alignas(64) _Atomic uint64_t dropped_blocks; /* allocations that found no room */
    _Atomic uint64_t nested_calls;                /* made by signal handlers that interrupted the recorder */
    _Atomic uint64_t lost_mapping_calls;          /* made while a thread was suspended inside the recorder */
    _Atomic uint64_t private_bytes;               /* what the recorder uses outside this table */
    struct vms_table_shard shards[VMS_TABLE_SHARDS];
};

_Static_assert(sizeof(struct vms_table_block) == 32 && sizeof(struct vms_table_stack) == 24 &&
                   sizeof(struct vms_table_thread) == 88 && sizeof(struct vms_table_image) == 80 &&
                   sizeof(struct vms_table) == 448 + 64 * VMS_TABLE_SHARDS,
               "a new layout needs a new version");

static inline uint32_t vms_table_item_size(enum vms_table_area_kind kind)
{
    static const uint32_t sizes[VMS_AREA_KINDS] = {sizeof(struct vms_table_block), sizeof(struct vms_table_stack),
                                                   sizeof(struct vms_table_thread), sizeof(struct vms_table_image), 1};
    return sizes[kind];
}

static inline uint64_t vms_table_block_address(const struct vms_table_block *block)
{
    return block->place & VMS_TABLE_ADDRESS_MASK;
}

/* A block is sampled with the chance 1 - e^(-cost / sample_interval), so even an empty one has some. */
static inline uint64_t vms_table_sample_cost(uint64_t size)
{
    return size + 1;
}

static inline uint64_t vms_table_block_size(uint64_t place, uint32_t size_low)
{
    return place >> VMS_TABLE_ADDRESS_BITS << 32 | size_low;
}

/* The writer takes this off its ticks, so that they stay comparable across a fork into another time namespace. */
static inline uint32_t vms_table_clock_shift(int64_t clock_offset_ns)
{
    return (uint32_t)(clock_offset_ns / (int64_t)VMS_TABLE_TICK_NS);
}

/* The lease holds the epoch, and below it the tick at which its reader's claim ends, or 0 if there is no reader. */
static inline uint64_t vms_lease_word(uint32_t epoch, uint32_t deadline)
{
    return (uint64_t)epoch << 32 | deadline;
}

static inline uint32_t vms_lease_epoch(uint64_t lease)
{
    return (uint32_t)(lease >> 32);
}

static inline bool vms_lease_is_held(uint64_t lease)
{
    return (uint32_t)lease != 0;
}

enum { VMS_LEASE_TICKS = 100 };

/* A deadline further off than any reader would set counts as passed, so that no value can hold the table for long. */
static inline bool vms_lease_has_expired(uint64_t lease, uint32_t now)
{
    return (uint32_t)lease - now > 2 * VMS_LEASE_TICKS;
}
