#include "viewer/model/gaps.h"

#include <fnmatch.h>

#include "common/base/memory.h"
#include "common/base/text.h"

enum {
    HEAP = 1 << VMS_METRIC_HEAP,
    FOOTPRINT = 1 << VMS_METRIC_FOOTPRINT,
    PEAK = 1 << VMS_METRIC_PEAK,
    LOST = 1 << VMS_METRIC_LOST,
    OF_BLOCKS = HEAP | PEAK | LOST,
};

struct gap {
    const char *what;
    enum vms_gap_effect effect;
    unsigned metrics;         /* that it has the effect on */
    const char *why, *source; /* globs that narrow the row, where one `what` has several meanings */
};

// clang-format off
#define HARMLESS .effect = VMS_GAP_HARMLESS
#define ROUNDED(which) .effect = VMS_GAP_ROUNDED, .metrics = (which)
#define TOO_HIGH(which) .effect = VMS_GAP_TOO_HIGH, .metrics = (which)
#define TOO_LOW(which) .effect = VMS_GAP_TOO_LOW, .metrics = (which)
#define UNKNOWN(which) .effect = VMS_GAP_UNKNOWN, .metrics = (which)

/* The first row that matches counts. Stored files keep their entries, so a row outlives the source that wrote it. */
static const struct gap gaps[] = {
    /* Processes */
    {"process", HARMLESS, .why = "*: process * has exited"},
    {"process", TOO_LOW(OF_BLOCKS | FOOTPRINT)},
    {"helpers", HARMLESS}, /* they were not asked for */

    /* Live heaps */
    {"heap", TOO_LOW(OF_BLOCKS)},
    {"blocks", HARMLESS, .why = "a watch keeps only totals"},
    {"blocks", HARMLESS, .source = "heap"},
    {"blocks", HARMLESS, .source = "malloc_history"},
    {"blocks", ROUNDED(HEAP), .source = "vmmap"},
    {"blocks", TOO_LOW(OF_BLOCKS)},
    {"blocks of one instant", UNKNOWN(OF_BLOCKS)},
    {"inherited blocks", TOO_LOW(OF_BLOCKS)},
    {"peak", UNKNOWN(PEAK)},
    {"zones", TOO_LOW(OF_BLOCKS)},
    {"freed blocks", TOO_HIGH(OF_BLOCKS)},
    {"exact figures", TOO_LOW(LOST)}, /* the heap has a variance of its own */

    /* The search for leaks */
    {"leaks", HARMLESS}, /* its blocks are unmarked, which leaves the figure unknown unless there are none */
    {"some leaks", TOO_LOW(LOST)},
    {"some pointers", TOO_HIGH(LOST)},

    /* Apple's reports. That of leaks states both of its totals, whatever became of its rows. */
    {"footprint", TOO_LOW(FOOTPRINT)},
    {"exact footprint", ROUNDED(FOOTPRINT)},
    {"exact sizes", ROUNDED(HEAP | LOST)},
    {"classes", ROUNDED(HEAP)},
    {"total", TOO_LOW(HEAP)},
    {"page size", TOO_LOW(HEAP)},
    {"reachable blocks", ROUNDED(HEAP), .why = "leaks gives only their number*"},
    {"reachable blocks", TOO_LOW(HEAP)},
    {"rows", HARMLESS, .why = "the rows add up to *"},
    {"rows", HARMLESS, .source = "leaks"},
    {"rows", HARMLESS, .source = "heap"}, /* without a stated size, "total" is missing too */
    {"rows", TOO_LOW(OF_BLOCKS)},
    {"lines", HARMLESS, .source = "leaks"},
    {"lines", TOO_LOW(OF_BLOCKS)},
    {"end", HARMLESS, .source = "leaks"},
    {"end", TOO_LOW(OF_BLOCKS), .why = "the report is cut off"},

    /* A process that outlived `vmagent run -o` */
    {"end", TOO_LOW(OF_BLOCKS | FOOTPRINT)},

    /* Valgrind's xtree reports */
    {"live bytes", UNKNOWN(OF_BLOCKS)},

    /* Detail that no figure is summed from */
    {"accesses", HARMLESS},
    {"addresses", HARMLESS},
    {"argv", HARMLESS},
    {"callers", HARMLESS},
    {"changed pages", HARMLESS},
    {"changes to regions", HARMLESS},
    {"contents", HARMLESS},
    {"earlier accesses", HARMLESS},
    {"earlier stacks", HARMLESS},
    {"images", HARMLESS},
    {"indirect leaks", HARMLESS},
    {"later accesses", HARMLESS},
    {"mappings", HARMLESS},
    {"outside", HARMLESS},
    {"pages", HARMLESS},
    {"region names", HARMLESS},
    {"regions", HARMLESS},
    {"samples", HARMLESS},
    {"some classes", HARMLESS},
    {"stacks", HARMLESS},
    {"symbols", HARMLESS},
    {"source lines", HARMLESS},
};
// clang-format on

static bool fits(const char *glob, const char *text)
{
    return !glob || (text && !fnmatch(glob, text, 0));
}

static const struct gap *find_gap(const char *what, const char *why, const char *source)
{
    for (const struct gap *gap = gaps; gap < gaps + VMS_COUNT(gaps); gap++)
        if (vms_text_equal(gap->what, what) && fits(gap->why, why) && fits(gap->source, source))
            return gap;
    return NULL;
}

enum vms_gap_effect vms_gap_effect(const Vms__Missing *missing, const char *source, enum vms_metric metric)
{
    const struct gap *gap = find_gap(missing->what, missing->why, source);
    if (!gap)
        return VMS_GAP_TOO_LOW;
    return gap->metrics & 1U << metric ? gap->effect : VMS_GAP_HARMLESS;
}

bool vms_gap_is_listed(const char *what)
{
    return find_gap(what, NULL, NULL) != NULL;
}
