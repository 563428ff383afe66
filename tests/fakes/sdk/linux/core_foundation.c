/* Enough of CoreFoundation for the tests' own property lists, which are flat XML. Every object is a C string. */
#include <CoreFoundation/CoreFoundation.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"

enum { DICTIONARY = 1, OTHER_TYPE, LONGEST_PLIST = 1 << 20 };

const CFBooleanRef kCFBooleanTrue = (CFBooleanRef) "true"; // NOLINT(misc-misplaced-const): as Apple has it

static void *copy_of(const void *bytes, CFIndex length)
{
    return vms_format("%.*s", (int)length, length ? (const char *)bytes : "");
}

/* The text from the tag that follows the key, or "". */
static const char *value_of(const char *xml, const char *key)
{
    VMS_AUTO_FREE char *tag = vms_format("<key>%s</key>", key);
    const char *found = strstr(xml, tag);
    return found ? found + strlen(tag) + strspn(found + strlen(tag), " \t\n") : "";
}

void CFRelease(CFTypeRef object)
{
    if (!object)
        abort();
    free((void *)object);
}

CFTypeID CFGetTypeID(CFTypeRef object)
{
    return strstr(object, "<dict>") ? DICTIONARY : OTHER_TYPE;
}

CFURLRef CFURLCreateFromFileSystemRepresentation(CFAllocatorRef allocator, const UInt8 *path, CFIndex length,
                                                 Boolean is_folder)
{
    (void)allocator, (void)is_folder;
    return copy_of(path, length);
}

Boolean CFURLGetFileSystemRepresentation(CFURLRef url, Boolean absolute, UInt8 *path, CFIndex room)
{
    const char *whole = (const char *)url;
    return snprintf((char *)path, (size_t)room, "%s", absolute ? whole : vms_basename(whole)) < room;
}

CFBundleRef CFBundleCreate(CFAllocatorRef allocator, CFURLRef url)
{
    (void)allocator;
    return (CFBundleRef)realpath((const char *)url, NULL);
}

/* As the real one, it gives only a file that exists. */
CFURLRef CFBundleCopyExecutableURL(CFBundleRef bundle)
{
    VMS_AUTO_FREE char *plist_path = vms_format("%s/Contents/Info.plist", (const char *)bundle);
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer plist = {0};
    char name[256];
    if (!vms_read_file(plist_path, LONGEST_PLIST, &plist, &(struct vms_error){0}) ||
        sscanf(value_of(vms_buffer_text(&plist), "CFBundleExecutable"), "<string>%255[^<]", name) != 1)
        return NULL;
    VMS_AUTO_FREE char *path = vms_format("%s/Contents/MacOS/%s", (const char *)bundle, name);
    return access(path, F_OK) == 0 ? (CFURLRef)vms_strdup(path) : NULL;
}

CFDataRef CFDataCreate(CFAllocatorRef allocator, const UInt8 *bytes, CFIndex length)
{
    (void)allocator;
    return copy_of(bytes, length);
}

CFStringRef CFStringCreateWithCString(CFAllocatorRef allocator, const char *text, CFStringEncoding encoding)
{
    (void)allocator, (void)encoding;
    return (CFStringRef)vms_strdup(text);
}

CFPropertyListRef CFPropertyListCreateWithData(CFAllocatorRef allocator, CFDataRef data, CFOptionFlags options,
                                               CFPropertyListFormat *format, CFErrorRef *error)
{
    (void)allocator, (void)options, (void)format, (void)error;
    return strstr((const char *)data, "</plist>") ? vms_strdup((const char *)data) : NULL;
}

CFTypeID CFDictionaryGetTypeID(void)
{
    return DICTIONARY;
}

const void *CFDictionaryGetValue(CFDictionaryRef dictionary, const void *key)
{
    const char *value = value_of((const char *)dictionary, key);
    if (vms_starts_with(value, "<true/>"))
        return kCFBooleanTrue;
    return *value ? value : NULL;
}
