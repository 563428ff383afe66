#include "viewer/model/call_site.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

#include "common/base/text.h"
#include "viewer/model/standard_library.h"

/* A wrapper's own helpers are often inlined or stripped of their names. This many in a row count as part of it. */
enum { MOST_HELPERS = 3 };

enum role { OWN_CODE, WRAPPER, STANDARD_LIBRARY };

/* Globs, separated by "|". */
static const char *const well_known[] = {
    /* C libraries */
    "malloc|calloc|realloc|reallocf|reallocarray|valloc|pvalloc|memalign|posix_memalign|aligned_alloc|strdup|strndup",
    "wcsdup|__strdup|__strndup|__GI___strdup|__GI___strndup|__libc_*alloc|__libc_reallocarray|__libc_memalign",
    "asprintf|vasprintf|__*asprintf*|xasprintf|xvasprintf|g_vasprintf|g_strdup_printf|g_strdup_vprintf",
    "malloc_zone_*|_malloc_zone_*|malloc_type_*|_malloc_type_*|je_*alloc",
    "je_*allocx|mallocx|rallocx|tc_*alloc|mi_*alloc",
    /* gnulib, libiberty, git, GLib, OpenSSL */
    "xmalloc|xcalloc|xrealloc|xzalloc|xmallocz|xstrdup|xstrndup|xmemdup|xmemdupz|xnmalloc|xreallocarray|x2nrealloc",
    "xpalloc|do_xmalloc|g_malloc*|g_realloc*|g_try_malloc*|g_try_realloc*|g_strdup|g_strndup|g_memdup*|g_slice_alloc*",
    "CRYPTO_malloc|CRYPTO_zalloc|CRYPTO_realloc|CRYPTO_strdup",
    /* C++ */
    "operator new*|_Zn[wa][mj]*|__gnu_cxx::new_allocator<*>::allocate|std::*allocator<*>::allocate",
    "std::*allocator_traits<*>::allocate|*std::*__libcpp_allocate*|*std::*__libcpp_operator_new*",
    "std::_Vector_base<*>::_M_allocate|operator_new_impl*",
    /* Rust */
    "__rust_*alloc*|__rdl_*alloc*|__rg_*alloc*|__rustc*::__r*alloc*|alloc::alloc::*|<alloc::alloc::Global as *",
    "alloc::raw_vec::*|<alloc::raw_vec::*|std::sys::*alloc::*",
    /* Objective-C, Swift, Core Foundation */
    "class_createInstance|_objc_rootAlloc*|objc_alloc*|swift_slowAlloc*|swift_allocObject|CFAllocatorAllocate",
    "_CFRuntimeCreateInstance|swift::swift_slowAlloc*|_swift_allocObject_",
    /* Redis */
    "zmalloc|zcalloc|zrealloc|zstrdup|z*alloc_usable|zcalloc_num|ztrymalloc*|ztrycalloc*|ztryrealloc*",
    "_sdsnewlen|sdsnewlen|sdstrynewlen|sdsnew|sdsdup|_sdsMakeRoomFor|sdsMakeRoomFor*",
    /* Python */
    "PyMem_*alloc|PyMem_*Malloc|_PyMem_*alloc|_PyMem_*Strdup|_PyMem_*Wcsdup|PyObject_*alloc|_PyObject_*alloc",
    "_PyObject_New*|_PyObject_GC_New*|_PyObject_GC_Resize|_PyObject_GC_Alloc|gc_alloc|PyType_GenericAlloc",
    "_PyType_AllocNoTrack|_PyObject_Arena*|pymalloc_*alloc|allocate_from_new_pool|arena_map_mark_used|arena_map_get",
    /* SQLite */
    "sqlite3Malloc*|sqlite3Realloc|sqlite3Mem*alloc|sqlite3_malloc*",
    "sqlite3_realloc*|sqlite3DbMalloc*|sqlite3DbRealloc*",
    "sqlite3DbStr*Dup|dbMallocRawFinish|dbReallocFinish|mallocWithAlarm",
};

static bool matches(const char *pattern, const char *function, const char *bare)
{
    /* fnmatch is slow in a UTF-8 locale, and most patterns differ at their first letter. */
    if (*pattern != *function && (isalnum((unsigned char)*pattern) || *pattern == '_'))
        return false;
    return !strcmp(pattern, function) || !strcmp(pattern, bare) || !fnmatch(pattern, bare, 0);
}

/* Without a parameter list, or a suffix that a compiler or linker added (".part.0", "@GLIBC_2.2.5"). */
static char *bare_name(const char *function)
{
    size_t length = 0;
    for (int depth = 0; function[length] && (depth || !length || !strchr("(.@", function[length])); length++)
        depth += (function[length] == '<') - (function[length] == '>');
    return vms_format("%.*s", (int)length, function);
}

static bool is_listed(const struct vms_wrappers *wrappers, const char *function)
{
    VMS_AUTO_FREE char *bare = bare_name(function);
    VMS_EACH(pattern, &wrappers->added) {
        if (matches(*pattern, function, bare))
            return true;
    }
    for (size_t i = 0; i < VMS_COUNT(well_known); i++) {
        VMS_AUTO_FREE char *patterns = vms_strdup(well_known[i]);
        for (char *rest = patterns, *pattern; (pattern = strsep(&rest, "|"));)
            if (matches(pattern, function, bare))
                return true;
    }
    return false;
}

static enum role judge(const struct vms_wrappers *wrappers, const char *function)
{
    if (is_listed(wrappers, function))
        return WRAPPER;
    return vms_is_standard_library(function) ? STANDARD_LIBRARY : OWN_CODE;
}

static const char *image_name(const struct vms_model_frame *frame)
{
    return frame->image && frame->image->path ? vms_basename(frame->image->path) : NULL;
}

static enum role role_of(struct vms_wrappers *wrappers, const struct vms_model_frame *frame)
{
    /* Apple's typed `new` goes through a lambda there, whose name is like any of a program's own. */
    if (vms_text_equal(image_name(frame), "libc++abi.dylib"))
        return WRAPPER;
    if (!frame->function && !wrappers->added.count)
        return OWN_CODE;
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer label = {0};
    if (!frame->function)
        vms_frame_name(frame, &label);
    const char *name = frame->function ? frame->function : vms_buffer_text(&label);
    bool added;
    uint32_t id = vms_intern(&wrappers->seen, name, strlen(name), &added);
    if (added)
        vms_vec_push(&wrappers->verdicts, (uint8_t)judge(wrappers, name));
    enum role role = (enum role)wrappers->verdicts.items[id - 1];
    return role == OWN_CODE && frame->file && vms_is_standard_source(frame->file) ? STANDARD_LIBRARY : role;
}

void vms_wrappers_deinit(struct vms_wrappers *wrappers)
{
    vms_vec_deinit(&wrappers->added);
    vms_vec_deinit(&wrappers->verdicts);
    vms_interner_deinit(&wrappers->seen);
}

/* Valgrind marks no frame as inlined, but gives it its caller's address. So does a function that calls itself. */
static bool is_inlined(const struct vms_model_process *process, uint32_t node)
{
    const struct vms_model_frame *frame = vms_node_frame(process, node);
    if (frame->inlined || frame->address == VMS_UNKNOWN || !vms_node_caller(process, node))
        return frame->inlined;
    const struct vms_model_frame *caller = vms_node_frame(process, vms_node_caller(process, node));
    return frame->address && caller->address == frame->address && !vms_text_equal(caller->function, frame->function);
}

/* A type's Display or Debug code fills the string of whoever called `format!`. */
static bool writes_for_caller(const struct vms_model_frame *frame, const struct vms_model_frame *callee)
{
    return callee && callee->function && frame->function && vms_ends_with(frame->function, "::fmt") &&
           vms_is_formatting(frame->function) && vms_is_formatting(callee->function);
}

uint32_t vms_call_site(struct vms_wrappers *wrappers, const struct vms_model_process *process, uint32_t leaf)
{
    uint32_t site = leaf;
    int helpers = 0;
    const struct vms_model_frame *callee = NULL;
    for (uint32_t node = leaf; node; node = vms_node_caller(process, node)) {
        const struct vms_model_frame *frame = vms_node_frame(process, node);
        enum role role = role_of(wrappers, frame);
        if (role == OWN_CODE && writes_for_caller(frame, callee))
            role = STANDARD_LIBRARY;
        callee = frame;
        /* What is inlined into the standard library is the program's own closure, not a helper. */
        if (role == WRAPPER || (role == STANDARD_LIBRARY && node == site)) {
            site = vms_node_caller(process, node) ? vms_node_caller(process, node) : node;
            helpers = 0;
        } else if ((frame->function && !is_inlined(process, node)) || ++helpers > MOST_HELPERS) {
            break;
        }
    }
    return site;
}

void vms_frame_name(const struct vms_model_frame *frame, struct vms_buffer *out)
{
    if (frame->function)
        vms_buffer_puts(out, frame->function);
    else if (image_name(frame) && frame->offset != VMS_UNKNOWN)
        vms_buffer_printf(out, "%s+0x%" PRIx64, image_name(frame), frame->offset);
    else if (frame->address != VMS_UNKNOWN)
        vms_buffer_printf(out, "0x%" PRIx64, frame->address);
    else
        vms_buffer_puts(out, image_name(frame) ? image_name(frame) : "?");
}

void vms_frame_place(const struct vms_model_frame *frame, struct vms_buffer *out)
{
    if (frame->file && frame->line)
        vms_buffer_printf(out, "%s:%" PRIu32, vms_basename(frame->file), frame->line);
    else if (frame->file)
        vms_buffer_puts(out, vms_basename(frame->file));
    else if (frame->function && image_name(frame))
        vms_buffer_puts(out, image_name(frame));
}
