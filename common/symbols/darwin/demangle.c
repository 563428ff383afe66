/* The demanglers come with macOS, but an agent need not load their libraries until it meets a mangled name. */
#include "common/symbols/demangle.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>

#include "common/base/text.h"
#include "common/symbols/rust_names.h"
#include "common/symbols/rust_v0.h"

static char *(*demangle_cxx)(const char *name, char *buffer, size_t *size, int *status);
static char *(*demangle_swift)(const char *name, size_t length, char *buffer, size_t *size, uint32_t flags);

static void *find_function(const char *library, const char *name)
{
    void *handle = dlopen(library, RTLD_LAZY | RTLD_LOCAL);
    return handle ? dlsym(handle, name) : NULL;
}

static void load_cxx(void)
{
    demangle_cxx = (__typeof__(demangle_cxx))find_function("/usr/lib/libc++abi.dylib", "__cxa_demangle");
}

static void load_swift(void)
{
    demangle_swift = (__typeof__(demangle_swift))find_function("/usr/lib/swift/libswiftCore.dylib", "swift_demangle");
}

char *vms_demangle(const char *name)
{
    static pthread_once_t cxx_once = PTHREAD_ONCE_INIT, swift_once = PTHREAD_ONCE_INIT;
    if (vms_starts_with(name, "_Z") || vms_starts_with(name, "___Z")) { /* the second is a block in a C++ function */
        int status;
        pthread_once(&cxx_once, load_cxx);
        return demangle_cxx ? vms_rust_name_finish(demangle_cxx(name, NULL, NULL, &status)) : NULL;
    }
    if (vms_starts_with(name, "$s") || vms_starts_with(name, "$S") || vms_starts_with(name, "_T")) {
        pthread_once(&swift_once, load_swift);
        return demangle_swift ? demangle_swift(name, strlen(name), NULL, NULL, 0) : NULL;
    }
    return vms_rust_v0_demangle(name);
}
