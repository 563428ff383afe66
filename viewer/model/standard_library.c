#include "viewer/model/standard_library.h"

#include <string.h>

#include "common/base/memory.h"
#include "common/base/text.h"

static const char *const cxx[] = {"std::", "__gnu_cxx::", "fmt::v", NULL};
static const char *const rust[] = {"std::", "alloc::", "core::", "hashbrown::", NULL};
static const char *const runners[] = {"std::thread::",
                                      "std::_Function_handler::",
                                      "std::__invoke",
                                      "std::__1::__thread_proxy",
                                      "std::__1::__invoke",
                                      "std::__1::__function::",
                                      "std::rt::",
                                      "std::sys::backtrace::",
                                      "std::panic",
                                      "std::sys::thread::",
                                      "core::ops::function::",
                                      NULL};

static bool starts_with_any(const char *name, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (vms_starts_with(name, *prefixes))
            return true;
    return false;
}

/* Appends the text without template arguments, up to a parameter list, an operator or an unmatched ">". Returns where
 * it stopped. */
static const char *outline(const char *text, struct vms_buffer *out)
{
    for (int depth = 0; *text; text++) {
        bool closes = *text == '>' && !(depth && text[-1] == '-');
        if (!depth && (closes || *text == '(' || vms_starts_with(text, "::operator")))
            break;
        if (!depth && *text != '<')
            vms_buffer_append(out, text, 1);
        depth += (*text == '<') - closes;
    }
    return text;
}

/* Past the marks of references, pointers, slices and trait objects. */
static const char *named_type(const char *type)
{
    static const char *const marks[] = {"&", "*", "[", "mut ", "const ", "dyn "};
    for (size_t i = 0; i < VMS_COUNT(marks);) {
        bool found = vms_starts_with(type, marks[i]);
        type += found ? strlen(marks[i]) : 0;
        i = found ? 0 : i + 1;
    }
    return type;
}

/* The outline of a trait that is declared inside a method starts with "::". */
static bool is_standard_trait(const char *trait)
{
    return vms_starts_with(trait, "::") || (starts_with_any(trait, rust) && !starts_with_any(trait, runners));
}

/* "<Type>::method" or "<Type as Trait>::method". A type without a path is a primitive or a parameter. */
static bool is_standard_method(const char *inside)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer buffer = {0};
    outline(inside, &buffer);
    char *trait = strstr(vms_buffer_text(&buffer), " as ");
    if (trait) {
        *trait = '\0';
        trait += strlen(" as ");
    }
    /* The library implements ToString for every type that can be displayed. */
    if (trait && vms_starts_with(trait, "alloc::string::"))
        return true;
    const char *type = named_type(vms_buffer_text(&buffer));
    return (!strstr(type, "::") || starts_with_any(type, rust)) && (!trait || is_standard_trait(trait));
}

bool vms_is_standard_library(const char *function)
{
    if (*function == '<')
        return is_standard_method(function + strspn(function, "<"));
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer buffer = {0};
    const char *rest = outline(function, &buffer);
    if (*rest == ':')
        vms_buffer_puts(&buffer, "::");
    /* A template's name follows its return type. */
    const char *text = vms_buffer_text(&buffer), *space = strrchr(text, ' '), *name = space ? space + 1 : text;
    /* Only C++ lists parameters, and a C++ program may have a namespace "core" of its own. */
    return starts_with_any(name, *rest ? cxx : rust) && !starts_with_any(name, runners);
}

bool vms_is_standard_source(const char *file)
{
    return vms_ends_with(file, ".rs") && (strstr(file, "library/alloc/src/") || strstr(file, "library/core/src/") ||
                                          strstr(file, "library/std/src/collections/"));
}

bool vms_is_formatting(const char *function)
{
    return strstr(function, "core::fmt::") != NULL;
}
