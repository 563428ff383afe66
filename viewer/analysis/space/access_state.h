/* What a traced program last did at each address, and which addresses it has and had. Time is counted in accesses.
 * Memory follows the addresses touched: two bytes for each, in pieces of a KiB. */
#pragma once

#include "viewer/analysis/space/address_map.h"

/* The bits of an operation. An instruction that modifies memory both reads and writes. */
enum { VMS_ACCESS_READ = 1, VMS_ACCESS_WRITE = 2, VMS_ACCESS_FETCH = 4 };

enum {
    VMS_ACCESS_GRAIN = 4,        /* so many bytes share their state */
    VMS_ACCESS_SIZE_LIMIT = 4096 /* of one access */
};

struct vms_access {
    uint64_t address, time; /* the first access is at time 1 */
    uint32_t function;      /* from vms_access_state_function, or 0 */
    uint16_t size;
    uint8_t operation;
};

typedef VMS_VEC(struct vms_access) vms_accesses;

/* Either may be NULL. */
struct vms_access_function {
    const char *name, *image;
};

struct vms_released_range {
    uint64_t start, end, time;
    const struct vms_model_region *region; /* what it was part of; NULL if it came and went unseen */
};

/* Zeroed is empty. Texts and regions that it hands out last as long as it does. */
struct vms_access_state {
    uint64_t clock;                                   /* accesses so far */
    uint64_t left_out;                                /* accesses to new addresses after the first GiB of them */
    uint64_t layout_version;                          /* changes when vms_access_state_map would give another map */
    VMS_VEC(const struct vms_model_region *) regions; /* by address */
    VMS_VEC(struct vms_released_range) released;      /* by address */

    VMS_VEC(struct vms_access_piece *) pieces; /* by address */
    struct vms_map piece_at;
    VMS_VEC(struct vms_access_function) functions;
    struct vms_interner texts, function_ids, known_regions;
};

void vms_access_state_deinit(struct vms_access_state *state);
/* Goes back to before the first access. Functions keep their numbers. */
void vms_access_state_rewind(struct vms_access_state *state);

/* The same number for the same texts. */
uint32_t vms_access_state_function(struct vms_access_state *state, const char *name, const char *image);
struct vms_access_function vms_access_function_of(const struct vms_access_state *state, uint32_t function);
/* A copy of the region, without its figures for resident memory. */
const struct vms_model_region *vms_access_state_keep(struct vms_access_state *state,
                                                     const struct vms_model_region *region);

/* In order of time. The clock moves on to the last. */
void vms_access_state_add(struct vms_access_state *state, const struct vms_access *accesses, size_t count);
/* All that is mapped now, each from vms_access_state_keep. What else was mapped or touched counts as released, and
 * what is mapped again is untouched. */
void vms_access_state_set_regions(struct vms_access_state *state, const struct vms_model_region *const *regions,
                                  size_t count);
/* Appends, in order of time, the last access to each address that was touched after `time`. Neighbours with the same
 * operation and function become one, at the later time. */
void vms_access_state_since(const struct vms_access_state *state, uint64_t time, vms_accesses *out);
uint64_t vms_access_state_touched_bytes(const struct vms_access_state *state);

/* Replaces the map with a finished one of all that is mapped, released or touched. */
void vms_access_state_map(const struct vms_access_state *state, struct vms_address_map *map);

/* The latest access in a range, such as a vms_map_pixel's. */
struct vms_access_spot {
    uint8_t operation; /* 0 if untouched */
    uint64_t age;      /* accesses since; unknown if untouched */
    uint32_t function;
    bool mapped, released; /* at the range's start. Neither, if it has not been mapped yet */
};

struct vms_access_spot vms_access_state_at(const struct vms_access_state *state, uint64_t address, uint64_t size);

/* 0xRRGGBB. Reads age from green to dark blue, writes from yellow to dark red and fetches from pink to purple, by the
 * logarithm of their age as a share of `clock`. Untouched memory is grey, and released memory dim. */
uint32_t vms_access_colour(struct vms_access_spot spot, uint64_t clock);
/* "read", "write", "modify", "fetch" or "untouched". */
const char *vms_access_name(unsigned operation);
