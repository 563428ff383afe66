/* Which programs the dynamic loader will load the library into, and how it is told to. */
#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "agent/recorder/host.h"
#include "agent/recorder/launch.h"
#include "common/base/file.h"
#include "common/base/text.h"

#define LIBRARY "libvmsnap-recorder.so"
#define WITHOUT_RECORDER "`vmclient take` still shows its regions if you start it by itself"

enum { MOST_INTERPRETERS = 4, LONGEST_LINE = 256 };

static bool check_privileges(int fd, const char *path, struct vms_error *err)
{
    struct stat status;
    struct statvfs volume;
    if (fstat(fd, &status) != 0 || (fstatvfs(fd, &volume) == 0 && volume.f_flag & ST_NOSUID))
        return true;
    const char *reason = NULL;
    if (status.st_mode & S_ISUID && status.st_uid != getuid())
        reason = "is setuid";
    else if (status.st_mode & S_ISGID && status.st_mode & S_IXGRP && status.st_gid != getgid())
        reason = "is setgid";
    else if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
        reason = "has file capabilities";
    return !reason || vms_fail(err, VMS_ERR_UNSUPPORTED, "record a plain copy of it, as the user that it needs to be",
                               "%s %s, so the system will not load the recorder into it", path, reason);
}

static bool is_native(const ElfW(Ehdr) * header)
{
    ElfW(Ehdr) own;
    VMS_AUTO_CLOSE int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (vms_read_at(fd, &own, sizeof own, 0) != sizeof own)
        return true;
    return header->e_ident[EI_CLASS] == own.e_ident[EI_CLASS] && header->e_ident[EI_DATA] == own.e_ident[EI_DATA] &&
           header->e_machine == own.e_machine;
}

static bool read_segment(int fd, const ElfW(Ehdr) * header, size_t index, ElfW(Phdr) * segment)
{
    return index < header->e_phnum &&
           vms_read_at(fd, segment, sizeof *segment, header->e_phoff + index * sizeof *segment) == sizeof *segment;
}

/* The next entry of the dynamic segment with that tag, from *index on. */
static bool find_dynamic(int fd, const ElfW(Phdr) * dynamic, ElfW(Sxword) tag, size_t *index, uint64_t *value)
{
    ElfW(Dyn) entry;
    while (*index < dynamic->p_filesz / sizeof entry &&
           vms_read_at(fd, &entry, sizeof entry, dynamic->p_offset + (*index)++ * sizeof entry) == sizeof entry &&
           entry.d_tag != DT_NULL) {
        *value = entry.d_un.d_val;
        if (entry.d_tag == tag)
            return true;
    }
    return false;
}

/* These runtimes end the program, or crash it, unless their malloc is the first. */
static bool check_sanitizers(int fd, const ElfW(Ehdr) * header, const char *path, struct vms_error *err)
{
    static const char *const runtimes[] = {"libasan.so", "libtsan.so", "libclang_rt.asan", "libclang_rt.tsan"};
    ElfW(Phdr) segment, dynamic = {0};
    for (size_t i = 0; read_segment(fd, header, i, &segment); i++)
        if (segment.p_type == PT_DYNAMIC)
            dynamic = segment;
    uint64_t names_address, names = 0, needed;
    if (!find_dynamic(fd, &dynamic, DT_STRTAB, &(size_t){0}, &names_address))
        return true;
    for (size_t i = 0; read_segment(fd, header, i, &segment); i++)
        if (segment.p_type == PT_LOAD && names_address - segment.p_vaddr < segment.p_filesz)
            names = names_address - segment.p_vaddr + segment.p_offset;
    for (size_t index = 0; find_dynamic(fd, &dynamic, DT_NEEDED, &index, &needed);) {
        char name[LONGEST_LINE] = "";
        vms_read_at(fd, name, sizeof name - 1, names + needed);
        for (size_t i = 0; i < VMS_COUNT(runtimes); i++)
            if (vms_starts_with(name, runtimes[i]))
                return vms_fail(err, VMS_ERR_UNSUPPORTED, "build it without -fsanitize; " WITHOUT_RECORDER,
                                "%s uses a sanitizer, %s, which cannot run beside the recorder", path, runtimes[i]);
    }
    return true;
}

static bool check_elf(int fd, const ElfW(Ehdr) * header, const char *path, struct vms_error *err)
{
    if (!is_native(header))
        return vms_fail(err, VMS_ERR_UNSUPPORTED, "use a vmagent built for the program's architecture",
                        "%s is built for another architecture than the recorder", path);
    for (size_t i = 0; i < header->e_phnum; i++) {
        ElfW(Phdr) segment;
        char loader[LONGEST_LINE] = "";
        if (!read_segment(fd, header, i, &segment))
            return vms_fail(err, VMS_ERR_INVALID, "build or copy it again", "%s is cut short", path);
        if (segment.p_type != PT_INTERP)
            continue;
        vms_read_at(fd, loader, sizeof loader - 1, segment.p_offset);
        return !strstr(loader, "ld-musl") || vms_fail(err, VMS_ERR_UNSUPPORTED, "link it with glibc; " WITHOUT_RECORDER,
                                                      "%s uses the musl C library, and the recorder needs glibc", path);
    }
    return vms_fail(err, VMS_ERR_UNSUPPORTED, "link it dynamically; " WITHOUT_RECORDER,
                    "%s is statically linked or is the loader itself, so it cannot load the recorder", path);
}

/* What cannot be read or recognised is left for exec to judge. */
bool vms_recorder_check_program(const char *path, struct vms_error *err)
{
    char interpreter[LONGEST_LINE];
    for (int level = 0; level <= MOST_INTERPRETERS; level++) {
        union {
            ElfW(Ehdr) elf;
            char text[LONGEST_LINE];
        } start = {.text = ""};
        VMS_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (fd < 0) {
            fd = open(path, O_PATH | O_CLOEXEC);
            return check_privileges(fd, path, err);
        }
        vms_read_at(fd, &start, sizeof start - 1, 0);
        if (vms_starts_with(start.text, ELFMAG))
            return check_privileges(fd, path, err) && check_elf(fd, &start.elf, path, err) &&
                   check_sanitizers(fd, &start.elf, path, err);
        if (!vms_starts_with(start.text, "#!"))
            break;
        const char *word = start.text + 2 + strspn(start.text + 2, " \t");
        snprintf(interpreter, sizeof interpreter, "%.*s", (int)strcspn(word, " \t\n"), word);
        path = interpreter;
    }
    return true;
}

/* The library comes first, so that it stands in front of an allocator that is preloaded too. */
bool vms_recorder_preload(bool follow_exec, struct vms_error *err)
{
    (void)follow_exec; /* always: the loader only warns of a library that it cannot load */
    VMS_AUTO_FREE char *path = NULL;
    if (!vms_launch_find_library(LIBRARY, &path, err))
        return false;
    if (strpbrk(path, ":;$"))
        return vms_fail(err, VMS_ERR_UNSUPPORTED, "install vmsnap under a path without ':', ';' or '$'",
                        "the dynamic loader cannot be given the path %s", path);
    if (!strchr(path, ' '))
        return vms_launch_prepend("LD_PRELOAD", path, err);
    /* A space separates the names in LD_PRELOAD, but not the folders in the search path. */
    VMS_AUTO_FREE char *folder = vms_format("%.*s", (int)(vms_basename(path) - path - 1), path);
    return vms_launch_prepend("LD_LIBRARY_PATH", folder, err) &&
           vms_launch_prepend("LD_PRELOAD", vms_basename(path), err);
}
