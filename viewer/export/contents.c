/* The contents of blocks as a folder with a file for each, named by its address. The folder gets its name only when it
 * is whole. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "viewer/export/exporter.h"
#include "viewer/model/figures.h"
#include "viewer/output/labels.h"
#include "viewer/output/output_file.h"

enum { OPEN_FOLDERS = 4 };

struct folder {
    struct vms_block_visitor visitor;
    uint64_t files, bytes;
    char *path, *temporary_path;
    bool by_process; /* each process gets a folder inside, named by its pid */
    int fd;          /* of the block being written */
};

static bool start_block(struct folder *folder, const struct vms_model_process *process, uint64_t address,
                        struct vms_error *err)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer path = {0};
    vms_buffer_puts(&path, folder->temporary_path);
    if (folder->by_process) {
        vms_buffer_printf(&path, "/%" PRIu64, process->info->pid == VMS_UNKNOWN ? process->index : process->info->pid);
        if (mkdir(vms_buffer_text(&path), 0700) != 0 && errno != EEXIST)
            return vms_fail_errno(err, "write", folder->path);
    }
    vms_buffer_printf(&path, "/0x%" PRIx64, address);
    vms_close(&folder->fd);
    folder->fd = open(vms_buffer_text(&path), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    folder->files++;
    return folder->fd >= 0 || vms_fail_errno(err, "write a block into", folder->path);
}

static bool write_piece(struct vms_block_visitor *visitor, const struct vms_model_process *process,
                        const Vms__Contents *contents, struct vms_error *err)
{
    struct folder *folder = (struct folder *)visitor;
    folder->bytes += contents->data.len;
    return vms_fatal_signals_check(err) && (contents->offset || start_block(folder, process, contents->address, err)) &&
           vms_write_all(folder->fd, contents->data.data, contents->data.len, folder->path, err);
}

static bool check_vacant(const char *path, struct vms_error *err)
{
    DIR *entries = opendir(path);
    if (!entries && errno != ENOTDIR)
        return errno == ENOENT || vms_fail_errno(err, "create", path);
    bool vacant = entries != NULL;
    for (const struct dirent *entry; vacant && (entry = readdir(entries));)
        vacant = !strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..");
    if (entries)
        closedir(entries);
    return vacant || vms_fail(err, VMS_ERR_INVALID, "give -o the name of a new folder",
                              "%s exists, and is not an empty folder", path);
}

static bool open_folder(struct folder *folder, const char *path, bool by_process, struct vms_error *err)
{
    *folder = (struct folder){.visitor = {.contents = write_piece}, .by_process = by_process, .fd = -1};
    if (!check_vacant(path, err))
        return false;
    folder->path = realpath(path, NULL);
    if (!folder->path)
        folder->path = vms_strdup(path);
    for (size_t length = strlen(folder->path); length > 1 && folder->path[length - 1] == '/';)
        folder->path[--length] = '\0';
    VMS_AUTO_FREE char *temporary = vms_format("%s.partial-XXXXXX", folder->path);
    vms_fatal_signals_defer();
    if (!mkdtemp(temporary))
        return vms_fail_errno(err, "create", path);
    folder->temporary_path = vms_strdup(temporary);
    return true;
}

static bool commit_folder(struct folder *folder, struct vms_error *err)
{
    if (rename(folder->temporary_path, folder->path) != 0)
        return vms_fail_errno(err, "write", folder->path);
    free(folder->temporary_path);
    folder->temporary_path = NULL;
    return true;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

/* Removes the folder unless it was committed, and then lets a signal that came meanwhile end the program. */
static void folder_deinit(struct folder *folder)
{
    vms_close(&folder->fd);
    if (folder->temporary_path)
        nftw(folder->temporary_path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    free(folder->temporary_path);
    free(folder->path);
    vms_fatal_signals_resume();
}

static bool export_contents(struct vms_export_job *job, struct vms_error *err)
{
    VMS_SCOPED(vms_model_deinit) struct vms_model core = {0}, again = {0};
    VMS_SCOPED(folder_deinit) struct folder folder = {.fd = -1};
    static const char hint[] = "take it with --with-contents";
    if (!vms_export_read_chosen(job, &core, err))
        return false;
    if (!core.summary->header->with_contents)
        return vms_fail_missing(&job->series, &core, "contents", hint, err);
    if (!open_folder(&folder, job->path, core.processes.count > 1, err) ||
        !vms_read_model(&job->series, vms_series_chosen(&job->series), &folder.visitor, &again, err))
        return false;
    if (!folder.files && core.summary->heap->bytes)
        return vms_fail_missing(&job->series, &core, "contents", NULL, err);
    const Vms__Missing *missing = vms_model_find_missing(&core, "contents");
    if (missing)
        vms_print_note("some contents are missing: %s", vms_or(missing->why, "?"));
    job->size = folder.bytes;
    return commit_folder(&folder, err);
}

const struct vms_exporter vms_contents_exporter = {
    .name = "contents",
    .help = "makes a new folder with a file for each block, named by its address",
    .is_folder = true,
    .write = export_contents,
};
