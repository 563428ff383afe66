/* Rust's v0 mangling, for macOS, which has no library that reads it. Names come out as libiberty gives them on Linux.
 */
#pragma once

/* NULL if it is no such name, or has a constant other than a number, bool or char. The caller frees it. */
char *vms_rust_v0_demangle(const char *symbol);
