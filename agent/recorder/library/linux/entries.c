#include "agent/recorder/library/linux/entries.h"

#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum family { LIBC = 1, PLAIN = 2, MI = 4, MI_HEAP = 8, TC = 16, JE = 32, TBB = 64 };
enum { USUAL = LIBC | PLAIN | MI | TC | JE, MI_BOTH = MI | MI_HEAP, LONGEST_NAME = 64 };

static const struct prefix {
    const char *text;
    enum family family;
} prefixes[] = {
    {"", LIBC | PLAIN}, {"__libc_", LIBC}, {"mi_", MI},        {"mi_heap_", MI_HEAP},
    {"tc_", TC},        {"je_", JE},       {"scalable_", TBB},
};

#define ALLOCATES(size, count)              \
    {                                       \
        VMS_ENTRY_ALLOCATES, size, count, 0 \
    }
#define RESIZES(size, count)              \
    {                                     \
        VMS_ENTRY_RESIZES, size, count, 1 \
    }
#define FREES                    \
    {                            \
        VMS_ENTRY_FREES, 0, 0, 1 \
    }

/* The names are separated by spaces. Those of MI_HEAP take a heap before these arguments. */
static const struct group {
    unsigned families;
    struct vms_entry entry;
    const char *names;
} groups[] = {
    {USUAL | MI_HEAP | TBB, ALLOCATES(1, 0), "malloc"},
    {USUAL | MI_HEAP | TBB, ALLOCATES(2, 1), "calloc"},
    {USUAL | MI_HEAP | TBB, RESIZES(2, 0), "realloc"},
    {USUAL | TBB, FREES, "free"},
    {USUAL | TBB, {VMS_ENTRY_ALLOCATES_INTO, 3, 0, 1}, "posix_memalign"},
    {USUAL, ALLOCATES(1, 0), "valloc pvalloc"},
    {USUAL, ALLOCATES(2, 0), "memalign aligned_alloc"},
    {USUAL, FREES, "cfree"},
    {PLAIN | TC | JE, FREES, "free_sized free_aligned_sized"},
    {PLAIN | MI, RESIZES(3, 2), "reallocarray"},
    {PLAIN | MI, {VMS_ENTRY_RESIZES_INTO, 3, 2, 1}, "reallocarr"},
    {PLAIN | MI_BOTH, {VMS_ENTRY_RESIZES_OR_FREES, 2, 0, 1}, "reallocf"},
    {PLAIN | MI_BOTH, {VMS_ENTRY_COPIES_STRING, 0, 0, 0}, "strdup strndup mbsdup"},
    {PLAIN | MI_BOTH, {VMS_ENTRY_COPIES_STRING, 0, 0, 2}, "realpath"},
    {PLAIN | MI, {VMS_ENTRY_UNKNOWN, 0, 0, 0}, "wcsdup dupenv_s wdupenv_s"},
    {PLAIN, {VMS_ENTRY_ALLOCATES_INTO, 3, 0, 1}, "__posix_memalign"},
    {PLAIN, ALLOCATES(1, 0), "_aligned_malloc"},
    {PLAIN, FREES, "vfree"},

    {PLAIN, ALLOCATES(1, 0),
     "_Znwm _ZnwmRKSt9nothrow_t _ZnwmSt11align_val_t _ZnwmSt11align_val_tRKSt9nothrow_t "
     "_Znam _ZnamRKSt9nothrow_t _ZnamSt11align_val_t _ZnamSt11align_val_tRKSt9nothrow_t"},
    {PLAIN, FREES,
     "_ZdlPv _ZdlPvm _ZdlPvRKSt9nothrow_t _ZdlPvSt11align_val_t _ZdlPvmSt11align_val_t "
     "_ZdlPvSt11align_val_tRKSt9nothrow_t _ZdaPv _ZdaPvm _ZdaPvRKSt9nothrow_t _ZdaPvSt11align_val_t "
     "_ZdaPvmSt11align_val_t _ZdaPvSt11align_val_tRKSt9nothrow_t"},

    {PLAIN | JE, ALLOCATES(1, 0), "mallocx"},
    {PLAIN | JE, RESIZES(2, 0), "rallocx"},
    {PLAIN | JE, {VMS_ENTRY_RESIZES_IN_PLACE, 2, 3, 1}, "xallocx"},
    {PLAIN | JE, FREES, "dallocx sdallocx"},
    {PLAIN | JE, {VMS_ENTRY_NAMES_CONTROL, 0, 0, 0}, "mallctl mallctlnametomib"},

    {MI_BOTH, ALLOCATES(1, 0),
     "zalloc malloc_small zalloc_small malloc_aligned malloc_aligned_at zalloc_aligned zalloc_aligned_at alloc_new"},
    {MI_BOTH, ALLOCATES(2, 1), "mallocn calloc_aligned calloc_aligned_at alloc_new_n"},
    {MI_BOTH, RESIZES(2, 0), "rezalloc realloc_aligned realloc_aligned_at rezalloc_aligned rezalloc_aligned_at"},
    {MI_BOTH, RESIZES(3, 2), "reallocn recalloc recalloc_aligned recalloc_aligned_at"},
    {MI, RESIZES(2, 0), "expand _expand new_realloc"},
    {MI, RESIZES(3, 2), "aligned_recalloc aligned_offset_recalloc new_reallocn"},
    {MI, ALLOCATES(2, 1), "new_n"},
    {MI, FREES, "free_size free_size_aligned free_aligned"},
    {MI, {VMS_ENTRY_DESTROYS_HEAP, 0, 0, 1}, "heap_destroy"},
    {MI | TC, ALLOCATES(1, 0), "new new_nothrow new_aligned new_aligned_nothrow"},

    {TC, ALLOCATES(1, 0),
     "malloc_skip_new_handler newarray newarray_nothrow newarray_aligned newarray_aligned_nothrow"},
    {TC, FREES,
     "delete delete_sized delete_nothrow delete_aligned delete_sized_aligned delete_aligned_nothrow deletearray "
     "deletearray_sized deletearray_nothrow deletearray_aligned deletearray_sized_aligned deletearray_aligned_nothrow"},

    {TBB, ALLOCATES(1, 0), "aligned_malloc"},
    {TBB, RESIZES(2, 0), "aligned_realloc"},
    {TBB, FREES, "aligned_free"},
};

static struct vms_entry after_heap(struct vms_entry entry)
{
    return (struct vms_entry){entry.kind, (uint8_t)(entry.size + !!entry.size), (uint8_t)(entry.count + !!entry.count),
                              (uint8_t)(entry.block + !!entry.block)};
}

static void visit_group(const struct prefix *prefix, const struct group *group, vms_entry_visitor *visit, void *context)
{
    char name[LONGEST_NAME];
    char *rest = stpcpy(name, prefix->text);
    for (const char *word = group->names; *word;) {
        size_t length = strcspn(word, " ");
        *(char *)mempcpy(rest, word, length) = '\0';
        visit(context, name, prefix->family == MI_HEAP ? after_heap(group->entry) : group->entry);
        word += length + (word[length] == ' ');
    }
}

void vms_entries_each(bool basic, vms_entry_visitor *visit, void *context)
{
    for (size_t i = 0; i < COUNT(prefixes); i++)
        for (size_t j = 0; j < COUNT(groups); j++)
            if (groups[j].families & prefixes[i].family & (basic ? LIBC : ~0U))
                visit_group(&prefixes[i], &groups[j], visit, context);
}

static bool ends_with(const char *name, const char *ending)
{
    size_t length = strlen(name);
    return length >= strlen(ending) && strcmp(name + length - strlen(ending), ending) == 0;
}

bool vms_entries_may_include(const char *name)
{
    static const char *const endings[] = {"alloc", "memalign", "free", "dup"};
    for (size_t i = 0; i < COUNT(endings); i++)
        if (ends_with(name, endings[i]))
            return strcmp(name, "mi_register_deferred_free") != 0;
    return false;
}

bool vms_entries_control_hides_blocks(const char *name)
{
    if (strncmp(name, "arena.", strlen("arena.")) == 0)
        return ends_with(name, ".reset") || ends_with(name, ".destroy");
    return strcmp(name, "experimental.batch_alloc") == 0;
}
