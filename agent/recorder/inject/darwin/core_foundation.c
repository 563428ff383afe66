#include "agent/recorder/inject/darwin/core_foundation.h"

#include <CoreFoundation/CoreFoundation.h>
#include <limits.h>
#include <string.h>

#include "common/base/memory.h"

/* CFRelease does not take NULL. */
static void release(CFTypeRef object)
{
    if (object)
        CFRelease(object);
}

char *vms_bundle_executable(const char *folder)
{
    CFURLRef url = CFURLCreateFromFileSystemRepresentation(NULL, (const UInt8 *)folder, (CFIndex)strlen(folder), true);
    CFBundleRef bundle = url ? CFBundleCreate(NULL, url) : NULL;
    CFURLRef executable = bundle ? CFBundleCopyExecutableURL(bundle) : NULL;
    char path[PATH_MAX];
    bool found = executable && CFURLGetFileSystemRepresentation(executable, true, (UInt8 *)path, sizeof path);
    release(executable);
    release(bundle);
    release(url);
    return found ? vms_strdup(path) : NULL;
}

bool vms_entitlement_is_granted(const struct vms_buffer *entitlements, const char *name)
{
    CFDataRef data = CFDataCreate(NULL, (const UInt8 *)entitlements->data, (CFIndex)entitlements->size);
    CFPropertyListRef list =
        data ? CFPropertyListCreateWithData(NULL, data, kCFPropertyListImmutable, NULL, NULL) : NULL;
    CFStringRef key = CFStringCreateWithCString(NULL, name, kCFStringEncodingUTF8);
    bool granted = list && key && CFGetTypeID(list) == CFDictionaryGetTypeID() &&
                   CFDictionaryGetValue(list, key) == kCFBooleanTrue;
    release(key);
    release(list);
    release(data);
    return granted;
}
