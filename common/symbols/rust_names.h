/* Rust's legacy mangling passes for C++'s, so a C++ demangler leaves its escapes and its hash in the name. */
#pragma once

#include <stddef.h>

/* The length of the hash, "::h" and 16 digits, that ends these characters; 0 if none does. */
size_t vms_rust_hash_length(const char *name, size_t length);
/* Drops the hash and any suffix, and decodes the escapes, in place. Leaves other names and NULL alone. Returns it. */
char *vms_rust_name_finish(char *name);
