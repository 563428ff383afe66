/* Rust's legacy mangling passes for C++'s, so a C++ demangler leaves its escapes and its hash in the name. */
#pragma once

/* The "::h" and 16 digits that end the name, or NULL. ".llvm.7", " (.llvm.7)" or " [clone .llvm.7]" may follow. */
const char *vms_rust_hash(const char *name);
/* Drops the hash and any suffix, and decodes the escapes, in place. Leaves other names and NULL alone. Returns it. */
char *vms_rust_name_finish(char *name);
