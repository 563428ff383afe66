#include "agent/recorder/abi/linux/executable.h"

#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum { MOST_INTERPRETERS = 4, WINDOW = 512, LONGEST_NAME = 128 };

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's name for our own header
extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));

/* Reads go through a window, since most are small and close together. */
struct file {
    int fd;
    uint64_t start, size;
    char window[WINDOW];
};

/* What lies beyond the end of the file reads as zeros. False if there was any of that. */
static bool read_at(struct file *file, void *data, size_t size, uint64_t offset)
{
    if (offset < file->start || offset - file->start > file->size || size > file->size - (offset - file->start)) {
        long got = syscall(SYS_pread64, file->fd, file->window, sizeof file->window, offset);
        file->start = offset;
        file->size = got > 0 ? (uint64_t)got : 0;
    }
    size_t available = (size_t)MIN(size, file->size - (offset - file->start));
    memset(data, 0, size);
    memcpy(data, file->window + (offset - file->start), available);
    return available == size;
}

static bool examine_status(int folder, const char *path, struct stat *status)
{
    return syscall(SYS_newfstatat, folder, path, status, AT_EMPTY_PATH) == 0 && S_ISREG(status->st_mode);
}

bool vms_executable_exists(int folder, const char *path)
{
    struct stat status;
    return examine_status(folder, path, &status) && (!*path || syscall(SYS_faccessat, folder, path, X_OK) == 0);
}

static enum vms_obstacle check_privileges(int fd, const struct stat *status)
{
    enum vms_obstacle obstacle = VMS_OBSTACLE_NONE;
    long user = syscall(SYS_getuid);
    if (status->st_mode & S_ISUID && status->st_uid != user)
        obstacle = VMS_OBSTACLE_SETUID;
    else if (status->st_mode & S_ISGID && status->st_mode & S_IXGRP && status->st_gid != syscall(SYS_getgid))
        obstacle = VMS_OBSTACLE_SETGID;
    else if (user != 0 && syscall(SYS_fgetxattr, fd, "security.capability", NULL, (size_t)0) > 0)
        obstacle = VMS_OBSTACLE_CAPABILITIES;
    struct statfs volume;
    return obstacle && syscall(SYS_fstatfs, fd, &volume) == 0 && volume.f_flags & ST_NOSUID ? VMS_OBSTACLE_NONE
                                                                                            : obstacle;
}

static bool read_segment(struct file *file, const ElfW(Ehdr) * header, size_t index, ElfW(Phdr) * segment)
{
    return read_at(file, segment, sizeof *segment, header->e_phoff + index * sizeof *segment);
}

static uint64_t offset_of_address(struct file *file, const ElfW(Ehdr) * header, uint64_t address)
{
    ElfW(Phdr) segment;
    for (size_t i = 0; i < header->e_phnum && read_segment(file, header, i, &segment); i++)
        if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
            return address - segment.p_vaddr + segment.p_offset;
    return 0;
}

/* The next entry of the dynamic segment with that tag, from *index on. */
static bool next_dynamic(struct file *file, const ElfW(Phdr) * dynamic, ElfW(Sxword) tag, size_t *index,
                         uint64_t *value)
{
    ElfW(Dyn) entry;
    while (*index < dynamic->p_filesz / sizeof entry &&
           read_at(file, &entry, sizeof entry, dynamic->p_offset + (*index)++ * sizeof entry) &&
           entry.d_tag != DT_NULL) {
        *value = entry.d_un.d_val;
        if (entry.d_tag == tag)
            return true;
    }
    return false;
}

static uint64_t dynamic_value(struct file *file, const ElfW(Phdr) * dynamic, ElfW(Sxword) tag)
{
    uint64_t value;
    return next_dynamic(file, dynamic, tag, &(size_t){0}, &value) ? value : 0;
}

bool vms_names_sanitizer(const char *libraries)
{
    static const char *const runtimes[] = {"libasan.so",       "libtsan.so",       "liblsan.so",        "libhwasan.so",
                                           "libclang_rt.asan", "libclang_rt.tsan", "libclang_rt.hwasan"};
    for (size_t i = 0; i < COUNT(runtimes); i++)
        if (strstr(libraries, runtimes[i]))
            return true;
    return false;
}

static bool has_name_starting(struct file *file, uint64_t names, uint64_t size, const char *prefix)
{
    char name[LONGEST_NAME] = "";
    for (uint64_t at = 0; at < size && (read_at(file, name, sizeof name - 1, names + at) || *name);
         at += strlen(name) + 1)
        if (!strncmp(name, prefix, strlen(prefix)))
            return true;
    return false;
}

/* Linkers put the symbols before their names, which therefore bound them. */
static bool defines_malloc(struct file *file, uint64_t symbols, uint64_t names)
{
    ElfW(Sym) symbol;
    char name[sizeof "malloc"];
    for (; symbols < names && read_at(file, &symbol, sizeof symbol, symbols); symbols += sizeof symbol)
        if (symbol.st_shndx != SHN_UNDEF && read_at(file, name, sizeof name, names + symbol.st_name) &&
            !memcmp(name, "malloc", sizeof name))
            return true;
    return false;
}

/* By the GNU hash table, since a large program has megabytes of names. It is a header, a Bloom filter, the buckets, and
 * a hash for each exported symbol, whose last bit ends a chain. */
static bool exports(struct file *file, uint64_t table, uint64_t symbols, uint64_t names, const char *name)
{
    struct {
        uint32_t buckets, first_symbol, filter_words, shift;
    } head;
    uint32_t hash = 5381, index, held = 0;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (uint8_t)*at;
    if (!table || !read_at(file, &head, sizeof head, table) || !head.buckets)
        return false;
    uint64_t buckets = table + sizeof head + head.filter_words * sizeof(ElfW(Addr));
    uint64_t hashes = buckets + head.buckets * sizeof hash;
    read_at(file, &index, sizeof index, buckets + hash % head.buckets * sizeof hash);
    for (;
         index && !(held & 1) && read_at(file, &held, sizeof held, hashes + (index - head.first_symbol) * sizeof held);
         index++) {
        ElfW(Sym) symbol;
        char found[LONGEST_NAME] = "";
        if ((held | 1) == (hash | 1) && read_at(file, &symbol, sizeof symbol, symbols + index * sizeof symbol))
            read_at(file, found, sizeof found - 1, names + symbol.st_name);
        if (!strcmp(found, name))
            return true;
    }
    return false;
}

static bool uses_sanitizer(struct file *file, const ElfW(Ehdr) * header, const ElfW(Phdr) * dynamic)
{
    uint64_t names = offset_of_address(file, header, dynamic_value(file, dynamic, DT_STRTAB)), needed;
    for (size_t index = 0; next_dynamic(file, dynamic, DT_NEEDED, &index, &needed);) {
        char name[LONGEST_NAME] = "";
        read_at(file, name, sizeof name - 1, names + needed);
        if (vms_names_sanitizer(name))
            return true;
    }
    uint64_t symbols = offset_of_address(file, header, dynamic_value(file, dynamic, DT_SYMTAB));
    uint64_t hashes = dynamic_value(file, dynamic, DT_GNU_HASH);
    if (hashes && exports(file, offset_of_address(file, header, hashes), symbols, names, "__msan_init"))
        return true;
    /* Any other runtime that is linked in starts from this array, which few programs have. UBSan's leaves malloc alone.
     */
    return dynamic_value(file, dynamic, DT_PREINIT_ARRAY) &&
           has_name_starting(file, names, dynamic_value(file, dynamic, DT_STRSZ), "__sanitizer_") &&
           defines_malloc(file, symbols, names);
}

static enum vms_obstacle check_elf(struct file *file, bool *is_loader)
{
    ElfW(Ehdr) header;
    if (!read_at(file, &header, sizeof header, 0))
        return VMS_OBSTACLE_CUT_SHORT;
    if (header.e_ident[EI_CLASS] != __ehdr_start.e_ident[EI_CLASS] ||
        header.e_ident[EI_DATA] != __ehdr_start.e_ident[EI_DATA] || header.e_machine != __ehdr_start.e_machine)
        return VMS_OBSTACLE_FOREIGN;
    if (header.e_type != ET_EXEC && header.e_type != ET_DYN)
        return VMS_OBSTACLE_NOT_A_PROGRAM;
    ElfW(Phdr) segment, dynamic = {0};
    char loader[VMS_LONGEST_INTERPRETER] = "";
    for (size_t i = 0; i < header.e_phnum; i++) {
        if (!read_segment(file, &header, i, &segment))
            return VMS_OBSTACLE_CUT_SHORT;
        if (segment.p_type == PT_DYNAMIC)
            dynamic = segment;
        if (segment.p_type == PT_INTERP &&
            !read_at(file, loader, MIN(segment.p_filesz, sizeof loader - 1), segment.p_offset))
            return VMS_OBSTACLE_CUT_SHORT;
    }
    /* The loader itself names no loader, and differs from a static program in having a library's name. */
    *is_loader = !*loader && dynamic_value(file, &dynamic, DT_SONAME);
    if (!*loader)
        return *is_loader ? VMS_OBSTACLE_NONE : VMS_OBSTACLE_STATIC;
    if (strstr(loader, "ld-musl"))
        return VMS_OBSTACLE_MUSL;
    return uses_sanitizer(file, &header, &dynamic) ? VMS_OBSTACLE_SANITIZER : VMS_OBSTACLE_NONE;
}

/* True for a script, whose interpreter is then in `out`. */
static bool examine_file(int fd, const struct stat *status, struct vms_executable *out)
{
    struct file file = {.fd = fd};
    char start[VMS_LONGEST_INTERPRETER] = "";
    read_at(&file, start, sizeof start - 1, 0);
    if (!strncmp(start, "#!", 2)) {
        const char *word = start + 2 + strspn(start + 2, " \t");
        *(char *)mempcpy(out->interpreter, word, strcspn(word, " \t\n")) = '\0';
        return *out->interpreter;
    }
    bool is_elf = !strncmp(start, ELFMAG, SELFMAG);
    if (is_elf || !file.size)
        out->obstacle = check_privileges(fd, status);
    if (is_elf && !out->obstacle)
        out->obstacle = check_elf(&file, &out->is_loader);
    /* As shells do, this takes a file for a script without "#!" unless its first line has a NUL. */
    size_t line = strcspn(start, "\n");
    if (!is_elf && !start[line] && line < MIN(file.size, sizeof start - 1))
        out->obstacle = VMS_OBSTACLE_NOT_A_PROGRAM;
    return false;
}

static int open_file(int folder, const char *path)
{
    long fd = syscall(SYS_openat, folder, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return (int)(fd >= 0 ? fd : syscall(SYS_openat, folder, path, O_PATH | O_CLOEXEC));
}

struct vms_executable vms_executable_examine(int folder, const char *path)
{
    struct vms_executable executable = {0};
    struct stat status;
    bool is_script = true;
    for (int level = 0; is_script && level <= MOST_INTERPRETERS && examine_status(folder, path, &status); level++) {
        bool is_borrowed = !*path;
        int fd = is_borrowed ? folder : open_file(folder, path);
        is_script = examine_file(fd, &status, &executable);
        if (!is_borrowed && fd >= 0)
            syscall(SYS_close, fd);
        folder = AT_FDCWD;
        path = executable.interpreter;
    }
    return executable;
}

static bool loader_option_has_value(const char *option)
{
    static const char *const options[] = {"--library-path",     "--inhibit-rpath", "--audit",
                                          "--preload",          "--argv0",         "--glibc-hwcaps-prepend",
                                          "--glibc-hwcaps-mask"};
    for (size_t i = 0; i < COUNT(options); i++)
        if (!strcmp(option, options[i]))
            return true;
    return false;
}

enum vms_obstacle vms_executable_examine_loaded(int folder, const char *const *argv, const char **program)
{
    bool preloads_sanitizer = false;
    for (size_t i = 1; argv && argv[i - 1] && argv[i]; i++) {
        if (strncmp(argv[i], "--", 2) != 0) {
            *program = argv[i];
            return preloads_sanitizer ? VMS_OBSTACLE_SANITIZER : vms_executable_examine(folder, argv[i]).obstacle;
        }
        bool has_value = loader_option_has_value(argv[i]);
        if (!has_value && strcmp(argv[i], "--inhibit-cache") != 0)
            break;
        preloads_sanitizer |= !strcmp(argv[i], "--preload") && argv[i + 1] && vms_names_sanitizer(argv[i + 1]);
        i += has_value;
    }
    return VMS_OBSTACLE_NOT_RUN;
}
