/* An address space to inspect, such as a live process. Each kind of target starts its own structure with a struct
 * vms_target, and fills in a table of operations. Everything read from one is untrusted. One thread uses it at a time.
 */
#pragma once

#include <sys/types.h>

#include "agent/target/memory_map.h"
#include "common/base/error.h"
#include "common/base/memory.h"
#include "common/snapshot/sink.h"
#include "common/symbols/reader.h"

struct vms_symbols;
struct vms_target;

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

/* A live process is slow to list its mappings, and slower to measure them. */
enum vms_map_request {
    VMS_RECENT_MAP,   /* one that this capture has read will do, if the address space still has its size */
    VMS_CURRENT_MAP,  /* the bounds, access and names of this moment */
    VMS_MEASURED_MAP, /* those, with the sizes and the other flags */
};

/* The state of a page that MADV_GUARD_INSTALL has made a guard. */
enum { VMS_PAGE_GUARD = 0x80 };

/* Each is described at the function of its name below. */
struct vms_target_ops {
    bool (*can_read)(struct vms_target *target, struct vms_error *why);
    size_t (*read)(struct vms_target *target, uint64_t address, void *data, size_t size);
    bool (*page_states_with_guards)(struct vms_target *target, uint64_t address, size_t count, uint8_t *states,
                                    struct vms_error *why);
    bool (*memory_map)(struct vms_target *target, enum vms_map_request request, struct vms_memory_map *map,
                       struct vms_error *err);
    bool (*images)(struct vms_target *target, vms_code_images *out, struct vms_error *err);
    /* These two are optional. */
    int (*open_image)(struct vms_target *target, const struct vms_code_image *image);
    struct vms_symbols *(*symbols)(struct vms_target *target, const struct vms_code_image *image,
                                   struct vms_error *why);
    /* Releases what the kind has added, and frees the structure. */
    void (*destroy)(struct vms_target *target);
};

typedef void vms_attachment_destructor(void *data);
struct vms_attachment {
    void *data;
    vms_attachment_destructor *destroy;
};

/* A kind of target sets the first four, and zeroes the rest. */
struct vms_target {
    const struct vms_target_ops *ops;
    pid_t pid; /* that the process has or had */
    uint64_t page_size;
    struct vms_live_process *live; /* what only a running process has (agent/platform), or NULL */

    vms_code_images known_images;
    bool has_listed_images;
    VMS_VEC(struct vms_attachment) attachments;
};

void vms_target_destroy(struct vms_target *target);
VMS_DEFINE_RELEASE(vms_target)

/* False, with the reason, if vms_target_read can read nothing at all. */
bool vms_target_can_read(struct vms_target *target, struct vms_error *why);
/* Returns how many bytes it read before the first unreadable page. */
size_t vms_target_read(struct vms_target *target, uint64_t address, void *data, size_t size);
/* A part of its memory, for the parsers of common/symbols. */
struct vms_reader vms_target_reader(struct vms_target *target, uint64_t address, uint64_t size);

/* Fills in VMS_PAGE_RESIDENT, VMS_PAGE_SWAPPED or 0 for `count` pages, and touches none. */
bool vms_target_page_states(struct vms_target *target, uint64_t address, size_t count, uint8_t *states,
                            struct vms_error *why);
/* The same, but a guard has VMS_PAGE_GUARD in place of 0. */
bool vms_target_page_states_with_guards(struct vms_target *target, uint64_t address, size_t count, uint8_t *states,
                                        struct vms_error *why);

/* Fills an empty map. */
bool vms_target_memory_map(struct vms_target *target, enum vms_map_request request, struct vms_memory_map *map,
                           struct vms_error *err);

/* Appends those loaded now, or on failure those that it could find. Their paths live as long as the target. */
bool vms_target_images(struct vms_target *target, vms_code_images *out, struct vms_error *err);
/* What the latest such call found, until the next. It lists them only if there has been none. */
const vms_code_images *vms_target_known_images(struct vms_target *target);
/* A new descriptor of the very file of a known image, or -1. */
int vms_target_open_image(struct vms_target *target, const struct vms_code_image *image);
/* Symbols (common/symbols/symbols.h) that are known to be this very image's, or NULL with the reason. The target owns
 * and caches them. Symbols that come with a reason lack the lines that the agent was kept from reading. */
struct vms_symbols *vms_target_symbols(struct vms_target *target, const struct vms_code_image *image,
                                       struct vms_error *why);

/* Keeps a higher layer's data for as long as the target. The destructor is also the key that finds it, or NULL. */
void vms_target_add_attachment(struct vms_target *target, void *data, vms_attachment_destructor *destroy);
void *vms_target_attachment(const struct vms_target *target, vms_attachment_destructor *destroy);
