/* The part of CoreFoundation that the agent calls, for builds on Linux. The types and values agree with Apple's
 * published CF-1153.18. A Mac uses its own SDK. */
#pragma once

#include <stdbool.h>

typedef unsigned char Boolean, UInt8;
typedef unsigned CFStringEncoding;
typedef unsigned long CFTypeID, CFOptionFlags;
typedef long CFIndex, CFPropertyListFormat;

typedef const void *CFTypeRef, *CFPropertyListRef;
typedef const struct CFAllocator *CFAllocatorRef;
typedef const struct CFBoolean *CFBooleanRef;
typedef const struct CFData *CFDataRef;
typedef const struct CFDictionary *CFDictionaryRef;
typedef const struct CFString *CFStringRef;
typedef const struct CFURL *CFURLRef;
typedef struct CFBundle *CFBundleRef;
typedef struct CFError *CFErrorRef;

enum { kCFPropertyListImmutable = 0, kCFStringEncodingUTF8 = 0x08000100 };
extern const CFBooleanRef kCFBooleanTrue; // NOLINT(misc-misplaced-const): as Apple has it

void CFRelease(CFTypeRef object);
CFTypeID CFGetTypeID(CFTypeRef object);

CFURLRef CFURLCreateFromFileSystemRepresentation(CFAllocatorRef allocator, const UInt8 *path, CFIndex length,
                                                 Boolean is_folder);
Boolean CFURLGetFileSystemRepresentation(CFURLRef url, Boolean absolute, UInt8 *path, CFIndex room);
CFBundleRef CFBundleCreate(CFAllocatorRef allocator, CFURLRef url);
CFURLRef CFBundleCopyExecutableURL(CFBundleRef bundle);

CFDataRef CFDataCreate(CFAllocatorRef allocator, const UInt8 *bytes, CFIndex length);
CFStringRef CFStringCreateWithCString(CFAllocatorRef allocator, const char *text, CFStringEncoding encoding);
CFPropertyListRef CFPropertyListCreateWithData(CFAllocatorRef allocator, CFDataRef data, CFOptionFlags options,
                                               CFPropertyListFormat *format, CFErrorRef *error);
CFTypeID CFDictionaryGetTypeID(void);
const void *CFDictionaryGetValue(CFDictionaryRef dictionary, const void *key);
