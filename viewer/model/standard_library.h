/* The containers, strings and smart pointers of C++ and Rust allocate for their callers, under too many names to list.
 */
#pragma once

#include <stdbool.h>

/* By its demangled name. Those that exist to run the program's own code, such as std::thread's, do not count: that
 * code is often inlined into them. */
bool vms_is_standard_library(const char *function);
/* By its source file, since Valgrind names an inlined Rust function without its module. */
bool vms_is_standard_source(const char *file);
/* Whether it is part of Rust's formatting, or implements one of its traits, such as Display. */
bool vms_is_formatting(const char *function);
