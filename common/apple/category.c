#include "common/apple/category.h"

#include <ctype.h>
#include <string.h>

#include "common/base/memory.h"

/* The first prefix that fits decides. */
static const struct {
    const char *prefix;
    Vms__Category category;
} rules[] = {
    {"__TEXT", VMS__CATEGORY__CODE},
    {"__LINKEDIT", VMS__CATEGORY__CODE},
    {"JS JIT", VMS__CATEGORY__CODE},
    {"__", VMS__CATEGORY__DATA},
    {"unused", VMS__CATEGORY__DATA},
    {"MALLOC", VMS__CATEGORY__HEAP},
    {"WebKit Malloc", VMS__CATEGORY__HEAP},
    {"SBRK", VMS__CATEGORY__HEAP},
    {"Stack", VMS__CATEGORY__STACK},
    {"mapped file", VMS__CATEGORY__MAPPED},
    {"shared memory", VMS__CATEGORY__SHARED},
    {"shared pmap", VMS__CATEGORY__SHARED},
    {"IOSurface", VMS__CATEGORY__SHARED},
    {"Activity Tracing", VMS__CATEGORY__SYSTEM},
    {"commpage", VMS__CATEGORY__SYSTEM},
    {"Dispatch continuations", VMS__CATEGORY__SYSTEM},
    {"dyld", VMS__CATEGORY__SYSTEM},
    {"IOKit", VMS__CATEGORY__SYSTEM},
    {"Kernel Alloc Once", VMS__CATEGORY__SYSTEM},
    {"Mach message", VMS__CATEGORY__SYSTEM},
    {"OS Alloc Once", VMS__CATEGORY__SYSTEM},
    {"page table", VMS__CATEGORY__SYSTEM},
    {"Performance tool data", VMS__CATEGORY__SYSTEM},
    {"Process Corpse Info", VMS__CATEGORY__SYSTEM},
    {"Rosetta", VMS__CATEGORY__SYSTEM},
};

static int folded(char letter)
{
    return letter == '_' ? ' ' : tolower((unsigned char)letter);
}

static bool has_prefix(const char *type, const char *prefix)
{
    for (; *prefix; type++, prefix++)
        if (folded(*type) != folded(*prefix))
            return false;
    return true;
}

Vms__Category vms_apple_category(const char *type, const char *protection)
{
    Vms__Category category = VMS__CATEGORY__OTHER;
    for (size_t i = 0; i < VMS_COUNT(rules) && category == VMS__CATEGORY__OTHER; i++)
        if (has_prefix(type, rules[i].prefix))
            category = rules[i].category;
    bool may_be_code =
        category == VMS__CATEGORY__OTHER || category == VMS__CATEGORY__DATA || category == VMS__CATEGORY__MAPPED;
    return may_be_code && protection && strchr(protection, 'x') ? VMS__CATEGORY__CODE : category;
}
