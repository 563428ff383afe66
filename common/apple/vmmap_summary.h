/* The two tables that end vmmap's output: one by region type, one by malloc zone. */
#pragma once

#include "common/apple/reader.h"

enum vms_vmmap_column {
    VMS_VMMAP_VIRTUAL,
    VMS_VMMAP_RESIDENT,
    VMS_VMMAP_DIRTY,
    VMS_VMMAP_SWAPPED,
    VMS_VMMAP_REGIONS,
    VMS_VMMAP_BLOCKS,
    VMS_VMMAP_BYTES,
    VMS_VMMAP_OTHER,
};

enum { VMS_VMMAP_MOST_COLUMNS = 16 };

struct vms_vmmap_layout {
    size_t count;
    enum vms_vmmap_column columns[VMS_VMMAP_MOST_COLUMNS];
};

/* By column; VMS_UNKNOWN for those that the layout lacks. */
struct vms_vmmap_figures {
    uint64_t of[VMS_VMMAP_OTHER];
};

/* Zeroed, it is ready. */
struct vms_vmmap_summary {
    enum { VMS_VMMAP_NO_TABLE, VMS_VMMAP_TYPES, VMS_VMMAP_ZONES } table;
    struct vms_vmmap_layout layout;
    VMS_VEC(Vms__RegionTotal) types;
    struct vms_arena arena;
    bool has_total, has_zones;
    struct vms_vmmap_figures total;
    struct vms_apple_amount zones;
};

/* Both take the text apart. The second needs a word for each column, and fails if one is no figure. */
void vms_vmmap_read_layout(char *headings, struct vms_vmmap_layout *layout);
bool vms_vmmap_read_figures(const struct vms_apple_report *report, const struct vms_vmmap_layout *layout,
                            char *const *words, struct vms_vmmap_figures *figures);
/* A region with the figures' sizes. It borrows the type. */
Vms__Region vms_vmmap_region(char *type, const char *protection, const struct vms_vmmap_figures *figures);

bool vms_vmmap_summary_begins(const char *line);
bool vms_vmmap_summary_read(struct vms_apple_reader *reader, struct vms_vmmap_summary *summary, char *line);
/* Writes the table of types, and gives the sum of their virtual sizes. */
bool vms_vmmap_summary_write(struct vms_apple_reader *reader, struct vms_vmmap_summary *summary, uint64_t *bytes);
void vms_vmmap_summary_deinit(struct vms_vmmap_summary *summary);
