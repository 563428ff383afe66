/* Block contents. A read costs far more than a byte, so neighbouring blocks are read together. */
#include "agent/capture/state.h"

#include "common/base/os.h"
#include "common/base/text.h"

enum { WINDOW_SIZE = 1 << 20, LARGEST_GAP = 4096 };

struct window {
    uint64_t address;
    size_t size;
    char *data;
};

void vms_capture_block(struct vms_capture *capture, const struct vms_block *block)
{
    struct vms_capture_state *state = capture->state;
    struct vms_block marked;
    if (state->leaks && !block->leak && block->kind == VMS__BLOCK_KIND__MALLOC) {
        marked = *block;
        marked.leak = vms_leak_search_state(state->leaks, block->address);
        block = &marked;
    }
    vms_builder_block(capture->builder, block);
    state->saw_stacks |= block->stack != 0;
    if (state->with_contents && block->kind == VMS__BLOCK_KIND__MALLOC)
        vms_vec_push(&state->blocks, (struct vms_address_span){block->address, vms_add(block->address, block->size)});
}

/* Reads from `address`, which is in the block, to the end of the blocks that follow it closely. */
static void move_window(struct vms_capture *capture, struct window *window, const struct vms_address_span *block,
                        uint64_t address)
{
    const struct vms_address_span *last = capture->state->blocks.items + capture->state->blocks.count - 1;
    uint64_t size = block->end - address;
    while (size < WINDOW_SIZE && block++ < last && block->start - address <= size + LARGEST_GAP)
        size = VMS_MAX(size, block->end - address);
    window->address = address;
    window->size = vms_target_read(capture->target, address, window->data, (size_t)VMS_MIN(size, WINDOW_SIZE));
}

/* False if some of it could not be read. */
static bool copy_block(struct vms_capture *capture, struct window *window, const struct vms_address_span *block)
{
    if (block->start == block->end)
        vms_builder_contents(capture->builder, block->start, 0, window->data, 0);
    for (uint64_t done = 0; block->start + done < block->end;) {
        uint64_t address = block->start + done;
        if (address - window->address >= window->size)
            move_window(capture, window, block, address);
        if (!window->size)
            return false;
        size_t skipped = (size_t)(address - window->address);
        size_t size = (size_t)VMS_MIN(block->end - address, window->size - skipped);
        vms_builder_contents(capture->builder, block->start, done, window->data + skipped, size);
        done += size;
    }
    return true;
}

static bool is_agent(const Vms__Process *process)
{
    VMS_AUTO_FREE char *our_path = vms_os_executable_path();
    return process->path &&
           (vms_text_equal(vms_basename(process->path), "vmagent") || vms_text_equal(process->path, our_path));
}

static bool may_read(struct vms_capture *capture, struct vms_error *why)
{
    if (is_agent(capture->process))
        return vms_fail(why, VMS_ERR_DENIED, "take it without --with-contents",
                        "an agent's memory holds its key, and is never given out");
    return vms_target_can_read(capture->target, why);
}

bool vms_capture_contents(struct vms_capture *capture, struct vms_error *err)
{
    struct vms_error why = {0};
    if (!may_read(capture, &why)) {
        vms_builder_missing(capture->builder, "contents", why.message, why.hint);
        return true;
    }
    VMS_AUTO_FREE char *data = vms_alloc(1, WINDOW_SIZE);
    struct window window = {.data = data};
    uint64_t unreadable = 0;
    vms_vec_sort(&capture->state->blocks, vms_span_compare);
    VMS_EACH(block, &capture->state->blocks) {
        unreadable += !copy_block(capture, &window, block);
        if (!vms_builder_check(capture->builder, err))
            return false;
    }
    if (unreadable) {
        VMS_AUTO_FREE char *count =
            vms_format("%s of %s blocks could not be read to their end", vms_count_label(unreadable).text,
                       vms_count_label(capture->state->blocks.count).text);
        vms_builder_missing(capture->builder, "contents", count,
                            "the program released them before they were read; take it again when it is less busy");
    }
    return true;
}
