/* The program runs ahead of us by at most what the log's pipe holds, and stands still while we do not read. So a layout
 * shows the regions as they are at the end of what the pipe then holds, and applies once we have read that far. */
#include "viewer/trace/feed.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "viewer/trace/lackey.h"

enum {
    READ_SIZE = 64 << 10,
    MESSAGE_LIMIT = 16 << 10,
    /* Accesses between layouts, so that they take no longer than the accesses do. */
    LAYOUT_GAP = 32768,
    LAYOUT_GAP_PER_REGION = 64,
    MOST_SETTLING_STEPS = 10,
};

void vms_feed_deinit(struct vms_feed *feed)
{
    vms_access_state_deinit(&feed->state);
    vms_access_steps_deinit(&feed->steps);
    vms_buffer_deinit(&feed->messages);
    vms_buffer_deinit(&feed->unread);
    vms_vec_deinit(&feed->pending);
    vms_code_names_deinit(&feed->names);
    vms_map_deinit(&feed->function_at);
    vms_trace_layout_deinit(&feed->layout);
}

static void flush(struct vms_feed *feed)
{
    uint64_t version = feed->state.layout_version;
    pthread_mutex_lock(feed->lock);
    vms_access_state_add(&feed->state, feed->pending.items, feed->pending.count);
    pthread_mutex_unlock(feed->lock);
    feed->pending.count = 0;
    /* A stack grows without a system call. */
    feed->regions_are_stale |= !feed->has_layout && version != feed->state.layout_version;
}

static uint64_t bytes_in_settled_pipe(int fd)
{
    int held = 0;
    for (int before = -1, step = 0; held != before && step < MOST_SETTLING_STEPS; step++) {
        before = held;
        vms_sleep_ns(VMS_MILLISECOND);
        if (ioctl(fd, FIONREAD, &held) != 0)
            return 0;
    }
    return (uint64_t)held;
}

static void layout(struct vms_feed *feed)
{
    uint64_t at_byte = feed->bytes_read + bytes_in_settled_pipe(feed->log);
    struct vms_error err = {0};
    vms_trace_layout_deinit(&feed->layout);
    feed->has_layout = vms_trace_layout_read(&feed->layout, feed->agent, feed->pid, &feed->names, &err);
    feed->layout_at_byte = at_byte;
    feed->regions_are_stale = false;
    feed->next_layout_clock = feed->clock + LAYOUT_GAP + LAYOUT_GAP_PER_REGION * feed->state.regions.count;
    if (feed->layout.found_new_code)
        vms_map_deinit(&feed->function_at);
    if (!feed->has_layout && err.code != VMS_ERR_GONE && err.code != VMS_ERR_NO_MATCH &&
        err.code != VMS_ERR_SNAPSHOT_FAILED)
        feed->layout_failure = err;
}

static void apply_layout(struct vms_feed *feed)
{
    flush(feed);
    pthread_mutex_lock(feed->lock);
    vms_trace_layout_apply(&feed->layout, feed->landmarks, &feed->state);
    feed->region_source = vms_intern_text(&feed->state.texts, feed->layout.model.summary->region_source);
    pthread_mutex_unlock(feed->lock);
    feed->has_layout = false;
}

static uint32_t function_at(struct vms_feed *feed, uint64_t address)
{
    uint64_t known = vms_map_get(&feed->function_at, address);
    if (known)
        return (uint32_t)(known - 1);
    struct vms_access_function function = vms_code_names_find(&feed->names, address);
    /* Code in no known image: either it has just been loaded, or it is generated and its region says so. */
    if (!function.image && feed->regions_are_stale && !vms_access_state_at(&feed->state, address, 1).mapped) {
        layout(feed);
        function = vms_code_names_find(&feed->names, address);
    }
    pthread_mutex_lock(feed->lock);
    uint32_t id = vms_access_state_function(&feed->state, function.name, function.image);
    pthread_mutex_unlock(feed->lock);
    *vms_map_at(&feed->function_at, address) = (uint64_t)id + 1;
    return id;
}

static void close_step(struct vms_feed *feed)
{
    flush(feed);
    vms_access_steps_close(&feed->steps, &feed->state, vms_wall_clock_ns());
    feed->step_end = vms_access_steps_next_end(&feed->steps);
}

static void add_access(struct vms_feed *feed, const struct vms_lackey_line *line)
{
    if (!feed->clock) {
        feed->regions_are_stale = true;
        feed->step_end = vms_access_steps_next_end(&feed->steps);
    }
    /* Only now, so that the last step is never empty and has the last regions. */
    if (feed->keeps_steps && feed->clock == feed->step_end)
        close_step(feed);
    /* An instruction's data accesses follow its fetch. A program's first is to its stack. */
    if (line->operation == VMS_ACCESS_FETCH)
        feed->function = function_at(feed, line->address);
    else if (!feed->landmarks.stack)
        feed->landmarks.stack = line->address;
    feed->ends_in_exec = false;
    feed->clock++;
    vms_vec_push(&feed->pending,
                 (struct vms_access){line->address, feed->clock, feed->function, line->size, line->operation});
}

static void add_message(struct vms_feed *feed, const char *text, const char *newline)
{
    if (feed->messages.size >= MESSAGE_LIMIT)
        return;
    vms_buffer_append(&feed->messages, text, (size_t)(newline + 1 - text));
    if (feed->messages.size >= MESSAGE_LIMIT)
        vms_buffer_puts(&feed->messages, "(further messages are left out)\n");
}

/* `end_byte` is the place of its newline in the log. */
static void take_line(struct vms_feed *feed, const char *text, const char *newline, uint64_t end_byte)
{
    struct vms_lackey_line line = vms_lackey_parse(text, newline);
    if (line.kind == VMS_LACKEY_ACCESS)
        add_access(feed, &line);
    else if (line.kind == VMS_LACKEY_MESSAGE)
        add_message(feed, line.message, newline);
    else if (line.kind == VMS_LACKEY_EXEC)
        feed->ends_in_exec = true;
    else if (line.kind != VMS_LACKEY_OTHER && end_byte >= feed->layout_at_byte)
        feed->regions_are_stale = true;
    if (line.kind == VMS_LACKEY_BREAK && !feed->landmarks.heap)
        feed->landmarks.heap = line.address;
}

static void take_lines(struct vms_feed *feed)
{
    const char *line = feed->unread.data, *end = line + feed->unread.size;
    for (const char *newline; (newline = memchr(line, '\n', (size_t)(end - line))); line = newline + 1)
        take_line(feed, line, newline, feed->bytes_read - (uint64_t)(end - newline));
    /* No line that matters is this long. */
    feed->unread.size = end - line < READ_SIZE ? (size_t)(end - line) : 0;
    memmove(feed->unread.data, line, feed->unread.size);
    flush(feed);
}

static void apply_layout_if_reached(struct vms_feed *feed)
{
    if (feed->has_layout && feed->bytes_read >= feed->layout_at_byte)
        apply_layout(feed);
}

ssize_t vms_feed_read(struct vms_feed *feed)
{
    size_t wanted = feed->has_layout ? (size_t)VMS_MIN(feed->layout_at_byte - feed->bytes_read, READ_SIZE) : READ_SIZE;
    ssize_t got = read(feed->log, vms_buffer_extend(&feed->unread, wanted), wanted);
    feed->unread.size -= wanted - (size_t)VMS_MAX(got, 0);
    if (got <= 0)
        return got < 0 && (errno == EAGAIN || errno == EINTR) ? 0 : -1;
    feed->bytes_read += (uint64_t)got;
    take_lines(feed);
    if (!feed->has_layout && feed->regions_are_stale && feed->clock >= feed->next_layout_clock)
        layout(feed);
    apply_layout_if_reached(feed);
    return got;
}

void vms_feed_idle(struct vms_feed *feed)
{
    if (feed->regions_are_stale && !feed->has_layout)
        layout(feed);
    apply_layout_if_reached(feed);
}

void vms_feed_finish(struct vms_feed *feed)
{
    /* An exec that succeeds never finishes its line. */
    size_t size = feed->unread.size;
    vms_buffer_puts(&feed->unread, "\n");
    feed->ends_in_exec |= vms_lackey_parse(feed->unread.data, feed->unread.data + size).kind == VMS_LACKEY_EXEC;
    if (feed->keeps_steps && feed->clock)
        close_step(feed);
}
