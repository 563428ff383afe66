#include "agent/sources/darwin/region_names.h"

#include <stdio.h>

enum { FIRST_ROSETTA_TAG = 230, LAST_ROSETTA_TAG = 239 };

/* By the VM_MEMORY_ numbers of mach/vm_statistics.h. */
static const char *const tag_names[] = {
    [2] = "MALLOC_SMALL",
    [3] = "MALLOC_LARGE",
    [4] = "MALLOC_HUGE",
    [5] = "SBRK",
    [6] = "MALLOC_REALLOC",
    [7] = "MALLOC_TINY",
    [8] = "MALLOC_LARGE_REUSABLE",
    [9] = "MALLOC_LARGE (reused)",
    [10] = "Performance tool data",
    [11] = "MALLOC_NANO",
    [12] = "MALLOC_MEDIUM",
    [13] = "MALLOC_PROB_GUARD",
    [20] = "Mach message",
    [21] = "IOKit",
    [22] = "Deferred Reclaim",
    [30] = "Stack",
    [31] = "Guard",
    [32] = "shared pmap",
    [33] = "dylib",
    [34] = "ObjC dispatching code",
    [35] = "unshared pmap",
    [40] = "AppKit",
    [41] = "Foundation",
    [42] = "CoreGraphics",
    [43] = "CoreServices",
    [44] = "Java",
    [45] = "CoreData",
    [46] = "CoreData Object IDs",
    [50] = "ATS (font support)",
    [51] = "CoreAnimation",
    [52] = "CG image",
    [53] = "WebKit Malloc",
    [54] = "CG raster data",
    [55] = "CG shared images",
    [56] = "CG framebuffers",
    [57] = "CG backing stores",
    [58] = "CG xalloc",
    [60] = "dyld private memory",
    [61] = "dyld malloc memory",
    [62] = "SQLite page cache",
    [63] = "WebAssembly memory",
    [64] = "JS JIT generated code",
    [65] = "JS VM register file",
    [66] = "OpenGL GLSL",
    [67] = "OpenCL",
    [68] = "CoreImage",
    [69] = "WebCore purgeable data",
    [70] = "Image IO",
    [71] = "CoreProfile",
    [72] = "Assets Library",
    [73] = "Kernel Alloc Once",
    [74] = "Dispatch continuations",
    [75] = "Accelerate framework",
    [76] = "CoreUI image data",
    [77] = "CoreUI image file",
    [78] = "Activity Tracing",
    [79] = "RawCamera",
    [80] = "Process Corpse Info",
    [81] = "Apple System Log",
    [82] = "Swift runtime",
    [83] = "Swift metadata",
    [84] = "DHMM",
    [86] = "SceneKit",
    [87] = "Skywalk Networking",
    [88] = "IOSurface",
    [89] = "libnetwork",
    [90] = "Audio",
    [91] = "Video bitstream",
    [92] = "CoreMedia XPC",
    [93] = "CoreMedia RPC",
    [94] = "CoreMedia memory pool",
    [95] = "CoreMedia read cache",
    [96] = "CoreMedia CRABS",
    [97] = "QuickLook thumbnails",
    [98] = "Accounts",
    [99] = "Sanitizer",
    [100] = "IOAccelerator",
    [101] = "CoreMedia Capture Data",
    [102] = "EAR decoder",
    [103] = "CoreUI cached image data",
    [104] = "ColorSync",
    [105] = "Backtrace info",
    [106] = "CoreMedia HLS",
};

static const char *name_of(const struct vms_map_entry *entry)
{
    if (entry->is_submap)
        return "Submap";
    if (entry->tag == VMS_TAG_UNMAPPED)
        return "owned unmapped";
    if (entry->tag == 0 && entry->is_file)
        return "mapped file";
    if (entry->tag == 0)
        return entry->sharing == VMS_SHARING_SHARED ? "shared memory" : "VM_ALLOCATE";
    if (entry->tag == VMS_TAG_MALLOC && !entry->protection)
        return "MALLOC guard page";
    if (entry->tag == VMS_TAG_MALLOC)
        return entry->sharing == VMS_SHARING_EMPTY ? "MALLOC" : "MALLOC metadata";
    if (entry->tag == VMS_TAG_STACK && !entry->protection)
        return "STACK GUARD";
    if (entry->tag >= FIRST_ROSETTA_TAG && entry->tag <= LAST_ROSETTA_TAG)
        return "Rosetta";
    return entry->tag < VMS_COUNT(tag_names) ? tag_names[entry->tag] : NULL;
}

struct vms_label vms_region_type(const struct vms_map_entry *entry)
{
    struct vms_label label;
    const char *name = name_of(entry);
    bool reserved = entry->protection && entry->sharing == VMS_SHARING_EMPTY && !entry->is_submap;
    const char *suffix = reserved ? " (reserved)" : "";
    if (name)
        snprintf(label.text, sizeof label.text, "%s%s", name, suffix);
    else
        snprintf(label.text, sizeof label.text, "Memory Tag %u%s", entry->tag, suffix);
    return label;
}

struct vms_label vms_protection_label(uint32_t protection)
{
    return (struct vms_label){{protection & VMS_READABLE ? 'r' : '-', protection & VMS_WRITABLE ? 'w' : '-',
                               protection & VMS_EXECUTABLE ? 'x' : '-'}};
}

const char *vms_sharing_name(uint32_t sharing)
{
    static const char *const names[] = {NULL, "COW", "PRV", "NUL", "ALI", "SHM", "ZER", "S/A", "LPG"};
    return sharing < VMS_COUNT(names) ? names[sharing] : NULL;
}
