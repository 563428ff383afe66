/* Ports, tasks, threads and virtual memory. There is no thread_suspend, so code that called it would not link. */
#include "tests/fakes/darwin/world.h"

#include <stdio.h>
#include <string.h>

#include "agent/doctor/expected.h"

enum { SELF = 0x203, FIRST_NAME = 0x1000, LARGEST_COPY = 16 << 20 };

mach_port_t mach_task_self_ = SELF;

static mach_port_t grant(struct fake_right right)
{
    for (unsigned i = 0; i < VMS_COUNT(fake->rights); i++) {
        if (__sync_bool_compare_and_swap(&fake->rights[i].holder, 0, fake_real_pid())) {
            right.holder = fake_real_pid();
            fake->rights[i] = right;
            return FIRST_NAME + i;
        }
    }
    fake_misuse("the port table is full");
    return MACH_PORT_NULL;
}

/* A child of fork has none of its parent's rights. */
static struct fake_right *right_named(mach_port_t name)
{
    if (name - FIRST_NAME < VMS_COUNT(fake->rights) && fake->rights[name - FIRST_NAME].holder == fake_real_pid())
        return &fake->rights[name - FIRST_NAME];
    fake_misuse("a port was used that is not held");
    return NULL;
}

/* NULL once the port is a dead name. A corpse outlives its process. */
static struct fake_right *send_to(mach_port_t name, enum fake_right_kind kind)
{
    bool delivered = fake_call();
    struct fake_right *right = right_named(name);
    if (!right || !delivered)
        return NULL;
    if (right->kind == FAKE_CORPSE && kind == FAKE_TASK)
        return right;
    if (right->kind != kind)
        fake_misuse("a port of the wrong kind was used");
    return fake_has_exited(right->pid) || fake_has_executed(right->pid) ? NULL : right;
}

static struct process *task_of(mach_port_t name)
{
    const struct fake_right *right = name == SELF ? NULL : send_to(name, FAKE_TASK);
    return name == SELF ? fake_process(FAKE_LAUNCHD) : right ? fake_process(right->pid) : NULL;
}

static bool is_suspended(pid_t pid)
{
    for (size_t i = 0; i < VMS_COUNT(fake->rights); i++)
        if (fake->rights[i].kind == FAKE_SUSPENSION && fake->rights[i].pid == pid && fake_is_held(&fake->rights[i]))
            return true;
    return false;
}

bool fake_task_is_still(task_t task)
{
    const struct fake_right *right = right_named(task);
    return right && (right->kind == FAKE_CORPSE || is_suspended(right->pid));
}

static bool may_open(pid_t pid)
{
    const struct process *process = fake_call() && !fake_has_exited(pid) ? fake_process(pid) : NULL;
    return process && !fake_caller() && (!process->signing || (process->signing & GET_TASK_ALLOW));
}

static mach_port_t map_for_caller(size_t size, void **memory)
{
    *memory = fake_map(size);
    return grant((struct fake_right){.kind = FAKE_MAPPING, .address = (uintptr_t)*memory, .size = size});
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): Apple's headers have names of their own
int task_read_for_pid(mach_port_name_t self, int pid, mach_port_name_t *task)
{
    *task = MACH_PORT_NULL;
    if (self != SELF || !may_open(pid)) {
        errno = EPERM;
        return -1;
    }
    if (!(fake->quirks & FAKE_NULL_READ_PORT))
        *task = grant((struct fake_right){.kind = FAKE_TASK, .pid = pid});
    return 0;
}

kern_return_t task_for_pid(mach_port_name_t self, int pid, mach_port_name_t *task)
{
    *task = self == SELF && may_open(pid) ? grant((struct fake_right){.kind = FAKE_TASK, .pid = pid}) : MACH_PORT_NULL;
    return *task ? KERN_SUCCESS : KERN_FAILURE;
}

kern_return_t mach_port_deallocate(ipc_space_t space, mach_port_name_t name)
{
    struct fake_right *right = space == SELF ? right_named(name) : NULL;
    if (!right)
        return KERN_INVALID_NAME;
    right->holder = 0;
    return KERN_SUCCESS;
}

kern_return_t task_suspend2(task_read_t task, task_suspension_token_t *token)
{
    const struct process *process = task_of(task);
    if (!process)
        return MACH_SEND_INVALID_DEST;
    fake->suspensions_taken++;
    *token = grant((struct fake_right){.kind = FAKE_SUSPENSION, .pid = process->pid});
    return KERN_SUCCESS;
}

kern_return_t task_resume2(task_suspension_token_t token)
{
    return send_to(token, FAKE_SUSPENSION) ? mach_port_deallocate(SELF, token) : MACH_SEND_INVALID_DEST;
}

kern_return_t task_generate_corpse(task_read_t task, mach_port_t *corpse)
{
    const struct process *process = task_of(task);
    if (!process || (fake->quirks & FAKE_NO_CORPSES))
        return process ? KERN_RESOURCE_SHORTAGE : MACH_SEND_INVALID_DEST;
    fake->corpses_taken++;
    *corpse = grant((struct fake_right){.kind = FAKE_CORPSE, .pid = process->pid});
    return KERN_SUCCESS;
}

kern_return_t task_info(task_name_t task, task_flavor_t flavor, task_info_t out, mach_msg_type_number_t *count)
{
    if (!task_of(task))
        return MACH_SEND_INVALID_DEST;
    if (flavor != TASK_DYLD_INFO || *count < TASK_DYLD_INFO_COUNT)
        return KERN_INVALID_ARGUMENT;
    *(struct task_dyld_info *)out = (struct task_dyld_info){DYLD_INFOS, 368, TASK_DYLD_ALL_IMAGE_INFO_64};
    return KERN_SUCCESS;
}

kern_return_t task_threads(task_inspect_t task, thread_act_array_t *ports, mach_msg_type_number_t *count)
{
    const struct process *process = task_of(task);
    if (!process)
        return MACH_SEND_INVALID_DEST;
    *count = VMS_COUNT(fake_threads);
    map_for_caller(*count * sizeof **ports, (void **)ports);
    for (unsigned i = 0; i < *count; i++)
        (*ports)[i] = grant((struct fake_right){.kind = FAKE_THREAD, .pid = process->pid, .thread = (int)i});
    return KERN_SUCCESS;
}

kern_return_t thread_info(thread_inspect_t port, thread_flavor_t flavor, thread_info_t out,
                          mach_msg_type_number_t *count)
{
    const struct fake_right *right = send_to(port, FAKE_THREAD);
    if (!right)
        return MACH_SEND_INVALID_DEST;
    const struct fake_thread *thread = &fake_threads[right->thread];
    if (flavor == THREAD_IDENTIFIER_INFO && *count >= THREAD_IDENTIFIER_INFO_COUNT) {
        *(struct thread_identifier_info *)out =
            (struct thread_identifier_info){FAKE_MAIN_THREAD + (uint64_t)right->thread, thread->sp + 0x4000, 0};
        return KERN_SUCCESS;
    }
    if (flavor != THREAD_EXTENDED_INFO || *count < THREAD_EXTENDED_INFO_COUNT)
        return KERN_INVALID_ARGUMENT;
    /* A running thread waits too, once it is suspended. */
    bool waits = right->thread == 0 || is_suspended(right->pid);
    struct thread_extended_info info = {.pth_user_time = right->thread ? fake->calls : fake->main_thread_wakings,
                                        .pth_run_state = waits ? TH_STATE_WAITING : TH_STATE_RUNNING};
    snprintf(info.pth_name, sizeof info.pth_name, "%s", thread->name);
    *(struct thread_extended_info *)out = info;
    return KERN_SUCCESS;
}

kern_return_t thread_get_state(thread_read_t port, thread_state_flavor_t flavor, thread_state_t out,
                               mach_msg_type_number_t *count)
{
    const struct fake_right *right = send_to(port, FAKE_THREAD);
    if (!right)
        return MACH_SEND_INVALID_DEST;
    if (!is_suspended(right->pid))
        fake_misuse("the registers of a running thread were read");
    const struct fake_thread *thread = &fake_threads[right->thread];
#ifdef __arm64__
    enum { FLAVOR = ARM_THREAD_STATE64 };
    arm_thread_state64_t state = {{[3] = thread->general}, thread->fp, thread->lr | SIGNATURE, thread->sp, thread->pc};
#else
    enum { FLAVOR = x86_THREAD_STATE64 };
    x86_thread_state64_t state = {
        .__rbx = thread->general, .__rbp = thread->fp, .__rsp = thread->sp, .__rip = thread->pc};
#endif
    if (flavor != FLAVOR || *count * sizeof(natural_t) < sizeof state)
        return KERN_INVALID_ARGUMENT;
    memcpy(out, &state, sizeof state);
    return KERN_SUCCESS;
}

/* All or nothing. `data` is zeroed already if `sparse`. */
static bool copy_out(struct process *process, uint64_t address, uint64_t size, char *data, bool sparse)
{
    while (size) {
        const struct region *region = fake_region_from(process, address);
        if (!region || address < region->start || !(region->protection & VM_PROT_READ))
            return false;
        uint64_t offset = address - region->start, piece = VMS_MIN(size, region->size - offset);
        if (!sparse)
            memset(data, 0, piece);
        if (region->start == FAKE_TEST_PROCESS_MAPPING && offset < region->dirty)
            memset(data, VMS_EXPECTED_BYTE, VMS_MIN(piece, region->dirty - offset));
        if (offset < BACKED)
            memcpy(data, region->bytes + offset, VMS_MIN(piece, BACKED - offset));
        address += piece, data += piece, size -= piece;
    }
    return true;
}

kern_return_t mach_vm_read_overwrite(vm_map_read_t task, mach_vm_address_t address, mach_vm_size_t size,
                                     mach_vm_address_t data, mach_vm_size_t *read)
{
    struct process *process = task_of(task);
    *read = size;
    if (!process)
        return MACH_SEND_INVALID_DEST;
    if (size > LARGEST_COPY)
        fake_misuse("a vast piece of memory was copied");
    if (task == SELF && fake_read_libmalloc(address, (void *)data, size))
        return KERN_SUCCESS;
    if ((task == SELF && address < FAKE_CACHE) || !copy_out(process, address, size, (char *)data, false))
        return KERN_INVALID_ADDRESS;
    if (task != SELF && address == DYLD_INFOS && size >= 16 && fake->busy_dyld_reads) {
        fake->busy_dyld_reads--;
        memset((char *)data + 8, 0, 8);
    }
    return KERN_SUCCESS;
}

kern_return_t mach_vm_deallocate(vm_map_t task, mach_vm_address_t address, mach_vm_size_t size)
{
    for (struct fake_right *right = fake->rights; right < fake->rights + VMS_COUNT(fake->rights); right++) {
        if (task == SELF && right->holder == fake_real_pid() && right->address == address && right->size == size) {
            fake_unmap((void *)address, size);
            right->holder = 0;
            return KERN_SUCCESS;
        }
    }
    fake_misuse("memory was released that is not mapped");
    return KERN_INVALID_ADDRESS;
}

kern_return_t mach_vm_remap_new(vm_map_t into, mach_vm_address_t *address, mach_vm_size_t size, mach_vm_offset_t mask,
                                int flags, vm_map_read_t from, mach_vm_address_t from_address, boolean_t copy,
                                vm_prot_t *protection, vm_prot_t *max_protection, vm_inherit_t inheritance)
{
    struct process *process = task_of(from);
    if (!process)
        return MACH_SEND_INVALID_DEST;
    /* A read port allows a writable mapping only as a copy. */
    if (into != SELF || mask || flags != VM_FLAGS_ANYWHERE || inheritance > VM_INHERIT_LAST_VALID ||
        (*protection & ~*max_protection) || (!copy && *max_protection != VM_PROT_READ))
        return KERN_INVALID_ARGUMENT;
    void *memory;
    map_for_caller(size, &memory);
    *address = (uintptr_t)memory;
    if (copy_out(process, from_address, size, memory, true))
        return KERN_SUCCESS;
    mach_vm_deallocate(SELF, *address, size);
    return KERN_INVALID_ADDRESS;
}

kern_return_t mach_vm_region_recurse(vm_map_read_t task, mach_vm_address_t *address, mach_vm_size_t *size,
                                     natural_t *depth, vm_region_recurse_info_t out, mach_msg_type_number_t *count)
{
    struct process *process = task_of(task);
    if (!process)
        return MACH_SEND_INVALID_DEST;
    if (*count < VM_REGION_SUBMAP_INFO_V0_COUNT_64)
        return KERN_INVALID_ARGUMENT;
    const struct region *region = fake_region_from(process, *address),
                        *last = &process->regions[process->region_count - 1];
    if (!region && (!fake_footprint_mode || *address > last->start + last->size))
        return KERN_INVALID_ADDRESS;
    unsigned page = (unsigned)fake_page_size_of(process);
    struct vm_region_submap_info_64 info = {VM_PROT_DEFAULT, VM_PROT_ALL, .share_mode = SM_PRIVATE};
    bool nested = region && fake_is_in_submap(region->start);
    if (!region) {
        info.user_tag = (unsigned)-1;
        info.pages_resident = info.pages_dirtied = OWNED_UNMAPPED / page;
        *size = OWNED_UNMAPPED;
    } else if (nested && *depth == 0) {
        info.is_submap = TRUE;
        *address = FAKE_CACHE;
        *size = SUBMAP_END - FAKE_CACHE;
    } else {
        info.protection = region->protection;
        info.user_tag = region->tag;
        info.pages_resident = fake_resident_pages(process, region);
        info.pages_dirtied = (unsigned)region->dirty / page;
        info.pages_swapped_out = (unsigned)region->swapped / page;
        info.external_pager = region->path || nested;
        info.share_mode = region->sharing;
        *address = region->start;
        *size = region->size;
    }
    *depth = nested && *depth;
    memcpy(out, &info, VMS_MIN(sizeof info, *count * sizeof(natural_t)));
    *count = 0; /* so that a caller which does not reset it fails */
    return KERN_SUCCESS;
}

kern_return_t mach_vm_page_range_query(vm_map_read_t task, mach_vm_offset_t address, mach_vm_size_t size,
                                       mach_vm_address_t dispositions, mach_vm_size_t *count)
{
    struct process *process = task_of(task);
    if (!process)
        return MACH_SEND_INVALID_DEST;
    uint64_t page = fake_page_size_of(process);
    *count = VMS_MIN(*count, size / page);
    for (size_t i = 0; i < *count; i++, address += page) {
        const struct region *region = fake_region_from(process, address);
        int *disposition = (int *)dispositions + i;
        *disposition = 0;
        if (!region || address < region->start)
            continue;
        uint64_t offset = address - region->start;
        if (offset < region->resident)
            *disposition = VM_PAGE_QUERY_PAGE_PRESENT | (offset < region->dirty ? VM_PAGE_QUERY_PAGE_DIRTY : 0);
        else if (offset < region->resident + region->swapped)
            *disposition = VM_PAGE_QUERY_PAGE_PAGED_OUT;
    }
    return KERN_SUCCESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
