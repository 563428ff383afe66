#include "tests/fakes/darwin/world.h"

#include <stdio.h>
#include <string.h>

#include "agent/doctor/expected.h"
#include "agent/recorder/abi/darwin/layout.h"

#define WEBKIT "/System/Library/Frameworks/WebKit.framework/Versions/A/XPCServices/"
#define SERVICE(name) WEBKIT name ".xpc/Contents/MacOS/" name
#define APPLES .signing = PLATFORM | RESTRICTED, .environment = {"SECRET=1"}
#define MIB(count) ((uint64_t)(count) << 20)

enum { K16 = 16 << 10, K32 = 32 << 10, K64 = 64 << 10 };
enum { R = VM_PROT_READ, RW = VM_PROT_DEFAULT, RX = VM_PROT_READ | VM_PROT_EXECUTE };

#ifdef __arm64__
const uint64_t fake_page_size = K16;
vm_size_t vm_page_size = K16;
#else
const uint64_t fake_page_size = 4096;
vm_size_t vm_page_size = 4096;
#endif

bool fake_footprint_mode;

static struct process processes[] = {
    {FAKE_LAUNCHD, .path = "/sbin/launchd", APPLES, .footprint = MIB(10)},
    {FAKE_NOTES, .user = FAKE_USER, .path = "/Applications/Note Pad.app/Contents/MacOS/notes",
     .signing = HARDENED | GET_TASK_ALLOW, .footprint = MIB(3), .argv = {"notes", "--open", ""},
     .environment = {"HOME=/Users/ada", "LANG=C"}},
    {FAKE_PYTHON, .user = FAKE_USER, .path = "/opt/homebrew/bin/python3.12", .executed = "/opt/homebrew/bin/python3",
     .footprint = MIB(4), .argv = {"", "serve.py"}, .environment = {"MallocStackLogging=1"}},
    {FAKE_GAME, .user = FAKE_USER, .path = "/Applications/Game.app/Contents/MacOS/Game", .translated = true,
     .footprint = MIB(5), .argv = {"Game"}},
    {FAKE_CHAT, .user = FAKE_USER, .path = "/Applications/Chat.app/Contents/MacOS/Chat", .signing = HARDENED,
     .footprint = MIB(6), .argv = {"Chat"}},
    {FAKE_SAFARI, .user = FAKE_USER, .path = "/Applications/Safari.app/Contents/MacOS/Safari", APPLES,
     .footprint = MIB(100), .argv = {"Safari"}},
    {FAKE_TAB, FAKE_SAFARI, FAKE_USER, SERVICE("com.apple.WebKit.WebContent"), APPLES, .footprint = MIB(400)},
    {FAKE_NETWORK, FAKE_SAFARI, FAKE_USER, SERVICE("com.apple.WebKit.Networking"), APPLES, .footprint = MIB(30)},
    {FAKE_OTHER_TAB, FAKE_CHAT, FAKE_USER, SERVICE("com.apple.WebKit.WebContent"), APPLES, .footprint = MIB(50)},
    {FAKE_ZOMBIE, .user = FAKE_USER, .path = "/bin/zombie"},
};

static const struct region layout[] = {
    {FAKE_PROGRAM, K64, RX, 0, SM_COW, K32},
    {SHAPE_VTABLE, K32, RW, 0, SM_COW, K32, K32}, /* two segments */
    {FAKE_PROGRAM + 0x18000, K16, R, 0, SM_COW, K16},
    {FAKE_MALLOC_GUARD, K16, 0, VM_MEMORY_MALLOC, SM_EMPTY},
    {FAKE_MALLOC_BOOKS, K16, RW, VM_MEMORY_MALLOC, SM_PRIVATE, K16, K16},
    {FAKE_TINY, MIB(1), RW, VM_MEMORY_MALLOC_TINY, SM_PRIVATE, K64, K32, K16},
    {FAKE_LARGE, MIB(1), RW, VM_MEMORY_MALLOC_LARGE, SM_PRIVATE, K16, K16},
    {FAKE_SWIFT_METADATA, K16, RW, VM_MEMORY_SWIFT_METADATA, SM_PRIVATE, K16, K16},
    {FAKE_RAW, K64, RW, 0, SM_PRIVATE, 0, 0, K16},
    {FAKE_RESERVED, MIB(1), RW, VM_MEMORY_APPLICATION_SPECIFIC_1, SM_EMPTY},
    {FAKE_SHARED, K16, RW, 0, SM_TRUESHARED, K16, K16},
    {FAKE_FONT, K64, R, 0, SM_COW, K16, .path = "/Library/Fonts/Plain.ttf"},
    {FAKE_RECORDERS_OWN, 2 * K64, RW, VMS_RECORDER_TAG, SM_PRIVATE, K16, K16},
    {FAKE_BESIDE_RECORDER, FAKE_TABLE - VMS_TABLE_MARGIN - FAKE_BESIDE_RECORDER, RW, 0, SM_TRUESHARED},
    {FAKE_TABLE - VMS_TABLE_MARGIN, VMS_TABLE_MARGIN, 0, VMS_RECORDER_TAG, SM_EMPTY},
    {FAKE_TABLE, MIB(1), RW, 0, SM_TRUESHARED, K32, K32},
    {FAKE_TABLE + MIB(1), MIB(15), 0, 0, SM_TRUESHARED},
    {FAKE_TABLE + MIB(16), VMS_TABLE_MARGIN, 0, VMS_RECORDER_TAG, SM_EMPTY},
    {FAKE_TEST_PROCESS_MAPPING, VMS_EXPECTED_MAPPING_SIZE, RW, 0, SM_PRIVATE, VMS_EXPECTED_WRITTEN_SIZE,
     VMS_EXPECTED_WRITTEN_SIZE},
    {FAKE_STACK_GUARD, K16, 0, VM_MEMORY_STACK, SM_EMPTY},
    {FAKE_STACK, K64, RW, VM_MEMORY_STACK, SM_PRIVATE, K64, K64},
    {FAKE_WORKER_STACK, K64, RW, VM_MEMORY_STACK, SM_PRIVATE, K64, K64},
    {FAKE_CACHE, K16, R, 0, SM_COW, K16},     /* its header, which is read only in the agent's own memory */
    {FAKE_DYLD, 2 * K64, RX, 0, SM_COW, K64}, /* and a library that is not loaded */
    {FAKE_LIBSYSTEM, K64, RX, 0, SM_COW, K32},
    {FAKE_CACHE_LINKEDIT, K64, R, 0, SM_COW, K16},
    {FAKE_CACHE_DATA, K32, RW, VM_MEMORY_UNSHARED_PMAP, SM_COW, K16, K16},
    {FAKE_NANO, MIB(512), RW, VM_MEMORY_MALLOC_NANO, SM_PRIVATE, K16, K16},
};

/* The first waits in a system call, which has no frame. The second is in a function that has one, and whose link
 * register is left over from a call that has returned. */
const struct fake_thread fake_threads[] = {
    {"", FAKE_LIBSYSTEM + FAKE_TRAP + 8, FAKE_STACK + 0x8000, FAKE_STACK + 0x8020, FAKE_PROGRAM + FAKE_WORK + 0x10, 0},
    {"worker", FAKE_PROGRAM + FAKE_SPIN + 0x20, FAKE_WORKER_STACK + 0x8000, FAKE_WORKER_STACK + 0x8020,
     FAKE_PROGRAM + FAKE_SPIN + 0x10, FAKE_BLOCK(FAKE_SHAPE)},
};

static void put_call_before(struct process *process, uint64_t return_address)
{
#ifdef __arm64__
    static const uint8_t call[] = {1, 0, 0, 0x94};
#else
    static const uint8_t call[] = {0xe8, 0, 0, 0, 0};
#endif
    fake_put(process, return_address - sizeof call, call, sizeof call);
}

static void fill_stacks(struct process *process)
{
    const struct fake_thread *waiting = &fake_threads[0], *running = &fake_threads[1];
    fake_put_word(process, waiting->sp, waiting->lr);
    const uint64_t main_frames[] = {waiting->fp + 16, (FAKE_PROGRAM + FAKE_MAIN + 0x10) | SIGNATURE, 0,
                                    FAKE_DYLD + FAKE_START + 0x10};
    fake_put(process, waiting->fp, main_frames, sizeof main_frames);
    put_call_before(process, waiting->lr);
    put_call_before(process, FAKE_PROGRAM + FAKE_MAIN + 0x10);
    put_call_before(process, FAKE_DYLD + FAKE_START + 0x10);
    fake_put_word(process, running->sp, running->lr);
    const uint64_t worker_frames[] = {(running->fp + 16) | UINT64_C(1) << 60, FAKE_PROGRAM + FAKE_WORK + 0x20, 0,
                                      FAKE_LIBSYSTEM + FAKE_SWIFT_FUNCTION + 0x10};
    fake_put(process, running->fp, worker_frames, sizeof worker_frames);
}

static bool is_laid_out(uint64_t start)
{
    if (start < FAKE_RECORDERS_OWN || start >= FAKE_STACK_GUARD)
        return true;
    return fake->quirks & (start == FAKE_TEST_PROCESS_MAPPING ? FAKE_TEST_PROCESS : FAKE_RECORDED);
}

static void build(struct process *process)
{
    if (process->pid == FAKE_NOTES && (fake->quirks & FAKE_TEST_PROCESS))
        process->path = "/opt/vmsnap/lib/vmsnap/" VMS_TEST_PROGRAM_NAME;
    for (size_t i = 0; i < VMS_COUNT(layout); i++) {
        if (!is_laid_out(layout[i].start) || (layout[i].start == FAKE_CACHE && process->pid != FAKE_LAUNCHD))
            continue;
        struct region *region = &process->regions[process->region_count++];
        *region = layout[i];
        region->bytes = fake_map(BACKED);
        if (region->start < FAKE_MALLOC_GUARD)
            region->path = *fake->program_file ? fake->program_file : process->path;
        if (region->start == FAKE_RESERVED && (fake->quirks & FAKE_SAFARI_LOGS))
            region->tag = VM_MEMORY_ANALYSIS_TOOL;
    }
    fake_load_images(process);
    fake_make_objects(process);
    fake_make_zones(process);
    fill_stacks(process);
}

struct process *fake_process(pid_t pid)
{
    if (pid < FAKE_LAUNCHD || pid >= FAKE_END_OF_PIDS)
        return NULL;
    struct process *process = &processes[pid - FAKE_LAUNCHD];
    if (!process->region_count)
        build(process);
    return process;
}

bool fake_call(void)
{
    return __atomic_add_fetch(&fake->calls, 1, __ATOMIC_SEQ_CST) != fake->fail_at_call;
}

void fake_misuse(const char *what)
{
    snprintf(fake->misuse, sizeof fake->misuse, "%s", what);
}

bool fake_has_exited(pid_t pid)
{
    return pid == FAKE_ZOMBIE || (pid == fake->victim && fake->exit_at_call && fake->calls >= fake->exit_at_call);
}

bool fake_has_executed(pid_t pid)
{
    return pid == fake->victim && fake->exec_at_call && fake->calls >= fake->exec_at_call;
}

int fake_responsible_pid(int pid)
{
    const struct process *process = fake_process(pid);
    return !process ? -1 : process->responsible ? process->responsible : pid;
}

uint64_t fake_page_size_of(const struct process *process)
{
    return process->translated ? 4096 : fake_page_size;
}

struct region *fake_region_from(struct process *process, uint64_t address)
{
    for (size_t i = 0; i < process->region_count; i++)
        if (address < process->regions[i].start + process->regions[i].size)
            return &process->regions[i];
    return NULL;
}

bool fake_is_in_submap(uint64_t address)
{
    return address >= FAKE_CACHE && address < SUBMAP_END;
}

unsigned fake_resident_pages(const struct process *process, const struct region *region)
{
    return (unsigned)((region->path && !fake_footprint_mode ? region->size : region->resident) /
                      fake_page_size_of(process));
}

void fake_put(struct process *process, uint64_t address, const void *data, size_t size)
{
    struct region *region = fake_region_from(process, address);
    if (!region || address < region->start || address - region->start + size > BACKED)
        abort();
    memcpy(region->bytes + (address - region->start), data, size);
}

void fake_put_word(struct process *process, uint64_t address, uint64_t word)
{
    fake_put(process, address, &word, sizeof word);
}
