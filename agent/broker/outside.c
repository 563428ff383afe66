#include "agent/broker/outside.h"

#include <ctype.h>
#include <string.h>

#include "agent/platform/held_files.h"

enum { MOST_NAMES = 32, LONGEST_NAME = 200, RANDOM_LETTERS = 6 };

/* Keeps the files from `first` on that no earlier descriptor leads to. */
static void drop_repeats(vms_held_files *files, size_t first, struct vms_interner *seen)
{
    size_t count = first;
    for (size_t i = first; i < files->count; i++) {
        const uint64_t identity[] = {files->items[i].device, files->items[i].inode};
        bool is_new;
        vms_intern(seen, identity, sizeof identity, &is_new);
        if (is_new)
            files->items[count++] = files->items[i];
    }
    files->count = count;
}

static void subtract_mapped(struct vms_broker *broker, const struct vms_task_setting *setting, const Vms__Task *task,
                            vms_held_files *files)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer answer = {0};
    struct vms_error ignored = {0}; /* the capture meets the same failure, and reports it */
    bool was_running = broker->worker.pid;
    if (!vms_task_ask(broker, setting, task, &answer, &ignored)) {
        vms_broker_stop(broker);
        if (!was_running || !vms_task_ask(broker, setting, task, &answer, &ignored))
            return;
    }
    for (size_t i = 0; i < VMS_MIN(files->count, answer.size / sizeof(uint64_t)); i++) {
        uint64_t mapped;
        memcpy(&mapped, answer.data + i * sizeof mapped, sizeof mapped);
        files->items[i].bytes -= VMS_MIN(files->items[i].bytes, mapped);
    }
}

/* Without the number or the letters of mkstemp at its end, so that the files of one purpose have one name. */
static size_t stem_length(const char *name)
{
    size_t length = strlen(name), letters = 0;
    bool looks_random = false;
    for (; letters < length && isalnum((unsigned char)name[length - letters - 1]); letters++)
        looks_random |= !islower((unsigned char)name[length - letters - 1]);
    if (letters == RANDOM_LETTERS && letters < length && looks_random && strchr(".-_", name[length - letters - 1]))
        return length - letters;
    while (length && isdigit((unsigned char)name[length - 1]))
        length--;
    return length;
}

static int largest_first(const void *left, const void *right)
{
    const Vms__OutsideMemory *a = *(Vms__OutsideMemory *const *)left, *b = *(Vms__OutsideMemory *const *)right;
    return a->bytes != b->bytes ? VMS_COMPARE(b->bytes, a->bytes) : strcmp(a->name, b->name);
}

static void sum_by_name(const vms_held_files *files, size_t first, size_t end, struct vms_arena *arena,
                        Vms__Process *process)
{
    VMS_SCOPED(vms_interner_deinit) struct vms_interner stems = {0};
    for (size_t i = first; i < end; i++) {
        const struct vms_held_file *file = &files->items[i];
        if (!file->bytes)
            continue;
        bool is_new;
        size_t length = VMS_MIN(stem_length(file->name), LONGEST_NAME);
        uint32_t number = vms_intern(&stems, file->name, length, &is_new);
        if (is_new) {
            Vms__OutsideMemory *added = vms_message_new(arena, &vms__outside_memory__descriptor);
            added->name = vms_arena_format(arena, "%.*s%s", (int)length, file->name, file->name[length] ? "*" : "");
            VMS_APPEND(arena, process, outside, added);
        }
        Vms__OutsideMemory *entry = process->outside[number - 1];
        VMS_SET(entry, bytes, entry->bytes + file->bytes);
        VMS_SET(entry, count, entry->count + 1);
    }
    if (process->n_outside)
        qsort(process->outside, process->n_outside, sizeof(Vms__OutsideMemory *), largest_first);
    for (; process->n_outside > MOST_NAMES; process->n_outside--) {
        Vms__OutsideMemory *rest = process->outside[MOST_NAMES - 1], *last = process->outside[process->n_outside - 1];
        rest->name = vms_borrow("other files");
        rest->bytes += last->bytes;
        rest->count += last->count;
    }
}

void vms_find_outside_memory(struct vms_workers *workers, bool keep, const struct vms_task_setting *setting,
                             const vms_processes *processes)
{
    VMS_AUTO_VEC vms_held_files files = {0};
    VMS_AUTO_VEC VMS_VEC(size_t) ends = {0}; /* of each process's files */
    VMS_SCOPED(vms_interner_deinit) struct vms_interner seen = {0};
    VMS_EACH(process, processes) {
        size_t first = files.count;
        vms_platform_list_held_files(*process, setting->arena, &files);
        drop_repeats(&files, first, &seen);
        vms_vec_push(&ends, files.count);
    }
    if (!files.count)
        return;
    Vms__Task task = vms_task_init(setting, VMS__TASK__KIND__MAPPED);
    VMS_SET(&task, with_shares, processes->count > 1);
    VMS_EACH(file, &files) {
        VMS_APPEND(setting->arena, &task, devices, file->device);
        VMS_APPEND(setting->arena, &task, inodes, file->inode);
    }
    VMS_EACH(process, processes) {
        task.selected = *process;
        subtract_mapped(vms_workers_get(workers, *process, keep), setting, &task, &files);
    }
    for (size_t i = 0; i < ends.count; i++)
        sum_by_name(&files, i ? ends.items[i - 1] : 0, ends.items[i], setting->arena, processes->items[i]);
}
