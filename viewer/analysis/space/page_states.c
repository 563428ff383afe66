#include "viewer/analysis/space/page_states.h"

enum { RESIDENT = 1, SWAPPED = 2, CHANGED = 4, USUAL_PAGE_SIZE = 4096 };

static void add_run(struct vms_page_states *states, const Vms__Pages *pages)
{
    size_t count = pages->states.len;
    if (!count || count > (UINT64_MAX - pages->address) / states->page_size)
        return;
    vms_vec_push(&states->runs, (struct vms_page_run){pages->address, states->pages.count, count});
    for (size_t i = 0; i < count; i++) {
        uint8_t state = pages->states.data[i];
        vms_vec_push(&states->pages, (struct vms_page){state, state & CHANGED ? 0 : VMS_NEVER_CHANGED});
    }
}

static int by_address(const void *left, const void *right)
{
    return VMS_COMPARE(((const struct vms_page_run *)left)->address, ((const struct vms_page_run *)right)->address);
}

static bool put(struct vms_sink *sink, const Vms__Element *element, struct vms_error *err)
{
    (void)err;
    struct vms_page_states *states = (struct vms_page_states *)sink;
    if (element->kind_case == VMS__ELEMENT__KIND_PROCESS && states->process_index == SIZE_MAX &&
        element->process->pid == states->pid)
        states->process_index = states->processes_seen;
    if (element->kind_case == VMS__ELEMENT__KIND_PROCESS && states->processes_seen++ == states->process_index &&
        element->process->page_size && element->process->page_size != VMS_UNKNOWN)
        states->page_size = element->process->page_size;
    if (element->kind_case == VMS__ELEMENT__KIND_PAGES && states->processes_seen == states->process_index + 1)
        add_run(states, element->pages);
    if (element->kind_case == VMS__ELEMENT__KIND_END)
        vms_vec_sort(&states->runs, by_address);
    return true;
}

struct vms_sink *vms_page_states_init(struct vms_page_states *states, size_t process_index)
{
    *states = (struct vms_page_states){.sink = {put}, .process_index = process_index, .page_size = USUAL_PAGE_SIZE};
    return &states->sink;
}

struct vms_sink *vms_page_states_init_for_pid(struct vms_page_states *states, uint64_t pid)
{
    struct vms_sink *sink = vms_page_states_init(states, SIZE_MAX);
    states->pid = pid;
    return sink;
}

void vms_page_states_deinit(struct vms_page_states *states)
{
    vms_vec_deinit(&states->runs);
    vms_vec_deinit(&states->pages);
}

/* Walks the pages that a range touches, a run at a time. */
struct overlap {
    const struct vms_page_states *states;
    uint64_t from, to;
    size_t next_run;
    /* The current piece. */
    uint64_t address;
    const struct vms_page *pages;
    size_t count;
};

static uint64_t run_end(const struct vms_page_states *states, const struct vms_page_run *run)
{
    return run->address + run->count * states->page_size;
}

static struct overlap start_overlap(const struct vms_page_states *states, uint64_t address, uint64_t size)
{
    size_t low = 0, high = states->runs.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (run_end(states, &states->runs.items[middle]) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return (struct overlap){.states = states, .from = address, .to = vms_add(address, size), .next_run = low};
}

static bool next_overlap(struct overlap *at)
{
    const struct vms_page_states *states = at->states;
    while (at->next_run < states->runs.count && states->runs.items[at->next_run].address < at->to) {
        const struct vms_page_run *run = &states->runs.items[at->next_run++];
        uint64_t from = VMS_MAX(at->from, run->address), to = VMS_MIN(at->to, run_end(states, run));
        if (from >= to)
            continue;
        size_t skipped = (from - run->address) / states->page_size;
        at->address = run->address + skipped * states->page_size;
        at->pages = &states->pages.items[run->first + skipped];
        at->count = (to - 1 - at->address) / states->page_size + 1;
        return true;
    }
    return false;
}

void vms_page_states_inherit(struct vms_page_states *states, const struct vms_page_states *earlier, unsigned points)
{
    if (states->page_size != earlier->page_size)
        return;
    VMS_EACH(run, &states->runs) {
        for (struct overlap at = start_overlap(earlier, run->address, run->count * states->page_size);
             next_overlap(&at);) {
            size_t skipped = (VMS_MAX(at.address, run->address) - run->address) / states->page_size;
            struct vms_page *pages = &states->pages.items[run->first + skipped];
            for (size_t i = 0; i < VMS_MIN(at.count, run->count - skipped); i++)
                pages[i].age = (uint8_t)VMS_MIN(pages[i].age, (uint64_t)at.pages[i].age + points);
        }
    }
}

struct vms_page_counts vms_page_states_count(const struct vms_page_states *states, uint64_t address, uint64_t size)
{
    struct vms_page_counts counts = {.age = VMS_NEVER_CHANGED};
    if (size && states->page_size)
        counts.pages = (address % states->page_size + (size - 1)) / states->page_size + 1;
    for (struct overlap at = start_overlap(states, address, size); next_overlap(&at);) {
        for (size_t i = 0; i < at.count; i++) {
            counts.resident += (at.pages[i].state & RESIDENT) != 0;
            counts.swapped += (at.pages[i].state & SWAPPED) != 0;
            counts.changed += at.pages[i].age != VMS_NEVER_CHANGED;
            counts.age = VMS_MIN(counts.age, at.pages[i].age);
        }
    }
    return counts;
}
