#include "viewer/import/formats.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/apple/memgraph.h"
#include "common/base/file.h"
#include "common/base/lines.h"
#include "common/base/os.h"

enum { CHUNK = 65536 };
#define LARGEST_TEXT (UINT64_C(2) << 30)
#define LARGEST_PIPE LARGEST_TEXT
#define WHERE_FILES_COME_FROM                                                                                   \
    "`vmclient take -o FILE` and `vmclient download` write snapshot files; a compressed file must be unpacked " \
    "first"

/* Apple's reports come last: one may follow any amount of other text, so only the whole file can rule them out. */
static const struct vms_format *const formats[] = {&vms_vmsnap_format, &vms_massif_format, &vms_apple_format};

static bool create_nameless_file(int *fd, struct vms_error *err)
{
    const char *folder = getenv("TMPDIR");
    folder = folder && *folder ? folder : "/tmp";
    VMS_AUTO_FREE char *path = vms_format("%s/vmsnap-input-XXXXXX", folder);
    *fd = mkostemp(path, O_CLOEXEC);
    if (*fd >= 0 && unlink(path) == 0)
        return true;
    vms_fail_errno(err, "keep a copy of the input in", folder);
    return vms_hint(err, "set TMPDIR to a writable folder, or save the input as a file in UTF-8");
}

/* Every format is read more than once, which a pipe does not allow. */
static bool spool(int pipe_fd, const char *name, int *copy, struct vms_error *err)
{
    if (!create_nameless_file(copy, err))
        return false;
    VMS_AUTO_FREE char *chunk = vms_alloc(1, CHUNK);
    for (uint64_t total = 0; total <= LARGEST_PIPE;) {
        ssize_t got = read(pipe_fd, chunk, CHUNK);
        if (got == 0)
            return true;
        if (got < 0 && errno != EINTR)
            return vms_fail_errno(err, "read", name);
        if (!vms_write_all(*copy, chunk, (size_t)VMS_MAX(got, 0), "a temporary copy of the input", err))
            return false;
        total += (uint64_t)VMS_MAX(got, 0);
    }
    return vms_fail(err, VMS_ERR_INVALID, "save it as a file, and open that", "%s gives more than %s through a pipe",
                    name, vms_size_label(LARGEST_PIPE).text);
}

static bool open_seekable(const char *path, int *fd, struct vms_error *err)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return vms_fail_errno(err, "open", path);
    bool is_pipe = S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode);
    if (!is_pipe && !S_ISREG(status.st_mode))
        return vms_fail(err, VMS_ERR_INVALID, "give the path of a snapshot that is saved in a file", "%s is %s", path,
                        S_ISDIR(status.st_mode) ? "a folder" : "neither a regular file nor a pipe");
    /* Linux cannot open its standard input by name if that is a socket, or another user's pipe. */
    if (is_pipe && !strcmp(path, "/dev/stdin"))
        return spool(STDIN_FILENO, path, fd, err);
    *fd = open(path, O_RDONLY | O_CLOEXEC);
    if (*fd < 0)
        return vms_fail_errno(err, "open", path);
    if (!is_pipe)
        return true;
    VMS_AUTO_CLOSE int pipe_fd = *fd;
    return spool(pipe_fd, path, fd, err);
}

static bool write_as_utf8(iconv_t converter, int fd, const char *path, int copy, struct vms_error *err)
{
    VMS_AUTO_FREE char *utf16 = vms_alloc(1, CHUNK);
    VMS_AUTO_FREE char *utf8 = vms_alloc(2, CHUNK);
    for (uint64_t offset = 0;;) {
        ssize_t got = vms_read_at(fd, utf16, CHUNK, offset);
        if (got < 0)
            return vms_fail_errno(err, "read", path);
        char *in = utf16, *out = utf8;
        size_t unread = (size_t)got, room = 2 * (size_t)CHUNK;
        bool is_valid = iconv(converter, &in, &unread, &out, &room) != (size_t)-1 || errno == EINVAL;
        offset += (uint64_t)(in - utf16);
        if (!is_valid)
            return vms_fail(err, VMS_ERR_INVALID, "save it again, as UTF-8",
                            "%s starts as UTF-16, but has no valid character at byte %" PRIu64, path, offset);
        /* Part of a character is read again with the next chunk, unless the file is cut off within it. */
        if (in == utf16)
            return true;
        if (!vms_write_all(copy, utf8, (size_t)(out - utf8), "a temporary copy of the input", err))
            return false;
    }
}

/* Replaces a file in UTF-16, as PowerShell saves a program's output, with a copy in UTF-8. */
static bool convert_utf16(const char *path, int *fd, struct vms_error *err)
{
    char mark[2] = "";
    const char *encoding = vms_read_at(*fd, mark, sizeof mark, 0) > 0 ? vms_utf16_encoding(mark, sizeof mark) : NULL;
    if (!encoding)
        return true;
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return vms_fail(err, VMS_ERR_UNSUPPORTED, "save it as UTF-8", "%s is in %s, which this system cannot convert",
                        path, encoding);
    VMS_AUTO_CLOSE int original = *fd;
    *fd = -1;
    bool converted = create_nameless_file(fd, err) && write_as_utf8(converter, original, path, *fd, err);
    iconv_close(converter);
    return converted;
}

static bool fail_memgraph(const char *path, struct vms_error *err)
{
    if (strcmp(vms_os_name, "macOS") != 0)
        return vms_memgraph_fail_without_mac(path, err);
    vms_fail(err, VMS_ERR_INVALID, "", "%s is a memory graph, and not yet a snapshot", path);
    return vms_hint(err, "run `vmclient take --core %s --name NAME`, and use that name", path);
}

bool vms_formats_open(struct vms_series *series, struct vms_error *err)
{
    const char *path = series->word;
    struct stat status;
    VMS_AUTO_CLOSE int fd = -1;
    if (!open_seekable(path, &fd, err))
        return false;
    if (fstat(fd, &status) != 0)
        return vms_fail_errno(err, "read", path);
    if (!status.st_size)
        return vms_fail(err, VMS_ERR_INVALID, "check that what wrote it succeeded", "%s is empty", path);
    if (vms_memgraph_recognise(fd, path))
        return fail_memgraph(path, err);
    if ((uint64_t)status.st_size <= LARGEST_TEXT && !convert_utf16(path, &fd, err))
        return false;

    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer tried = {0};
    for (size_t i = 0; i < VMS_COUNT(formats); i++) {
        if (formats[i]->is_text && (uint64_t)status.st_size > LARGEST_TEXT)
            return vms_fail(err, VMS_ERR_INVALID, "check that it is the right file, or record a shorter one",
                            "%s is not %s, and is over the limit of 2 GiB for text", path, vms_buffer_text(&tried));
        if (formats[i]->recognises(fd))
            return formats[i]->open(series, fd, err);
        vms_buffer_printf(&tried, "%s%s", i ? ", nor " : "", formats[i]->description);
    }
    return vms_fail(err, VMS_ERR_INVALID, WHERE_FILES_COME_FROM, "%s is not %s", path, vms_buffer_text(&tried));
}
