/* linux/ and darwin/ each implement this with what their system has. */
#pragma once

/* The name as its source spelled it, or NULL if it is not mangled in a way known here. The caller frees it. */
char *vms_demangle(const char *name);
