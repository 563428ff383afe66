/* A program for the Darwin recorder, which uses the fake libmalloc. */
#include "tests/fakes/libsystem/linux/libsystem.h"

#include <signal.h>
#include <stdbool.h>
#include <sys/wait.h>

#include "agent/recorder/abi/vmsnap.h"
#include "tests/targets/recorded.h"

#define ZONE_HOLDER(name, call)      \
    SEPARATE static void *name(void) \
    {                                \
        return used(call);           \
    }

enum { PAGE = 64 << 10, OPEN = PROT_READ | PROT_WRITE, ANONYMOUS = MAP_PRIVATE | MAP_ANON };

static void *old_block;

ZONE_HOLDER(plain_block, malloc_zone_malloc(NULL, 1000))
ZONE_HOLDER(cleared_block, malloc_zone_calloc(NULL, 10, 30))
ZONE_HOLDER(freed_block, malloc_zone_malloc(NULL, 64))
ZONE_HOLDER(outgrown_block, malloc_zone_malloc(NULL, 50))
ZONE_HOLDER(grown_block, malloc_zone_realloc(NULL, old_block, 500000))
ZONE_HOLDER(impossible_block, malloc_zone_realloc(NULL, old_block, SIZE_MAX / 2))
ZONE_HOLDER(usurping_block, malloc_zone_malloc(NULL, 48))
ZONE_HOLDER(handlers_block, malloc_zone_malloc(NULL, 70))
ZONE_HOLDER(childs_block, malloc_zone_malloc(NULL, 400))
ZONE_HOLDER(threads_block, malloc_zone_malloc(NULL, 90))
ZONE_HOLDER(typed_block, malloc_type_realloc(old_block, 7000, 1))
ZONE_HOLDER(first_block, INTERPOSED(realloc)(NULL, 20))
ZONE_HOLDER(emptied_block, INTERPOSED(realloc)(old_block, 0))
ZONE_HOLDER(zones_block, INTERPOSED(malloc_zone_realloc)(&(malloc_zone_t){0}, old_block, 600))
ZONE_HOLDER(outer, plain_block())
ZONE_HOLDER(mapped_pages, INTERPOSED(mmap)(NULL, 4 * (size_t)PAGE, OPEN, ANONYMOUS, -1, 0))
ZONE_HOLDER(reserved_pages, INTERPOSED(mmap)(NULL, 100 * (size_t)PAGE, PROT_NONE, ANONYMOUS, -1, 0))

SEPARATE static void open_pages(void *start)
{
    REQUIRE(INTERPOSED(mprotect)(start, 2 * (size_t)PAGE, OPEN) == 0);
}

SEPARATE static void mach_pages(int tag)
{
    vm_address_t address;
    REQUIRE(INTERPOSED(vm_allocate)(mach_task_self(), &address, 6 * (size_t)PAGE, tag << 24) == KERN_SUCCESS);
    REQUIRE(INTERPOSED(vm_deallocate)(mach_task_self(), address, PAGE) == KERN_SUCCESS);
}

static void on_signal(int number)
{
    (void)number;
    handlers_block();
}

static void free_at_thread_exit(void *block)
{
    malloc_zone_free(NULL, block);
}

static void *in_thread(void *key)
{
    pthread_setspecific(*(pthread_key_t *)key, freed_block());
    INTERPOSED(pthread_setname_np)("loader");
    return threads_block();
}

static void every_call(char **arguments)
{
    (void)arguments;
    outer();
    cleared_block();
    malloc_zone_free(NULL, freed_block());
    malloc_zone_free(NULL, malloc(8)); /* from before the recorder */
    REQUIRE(!malloc_zone_malloc(NULL, SIZE_MAX / 2));
    old_block = outgrown_block();
    old_block = grown_block();
    REQUIRE(!impossible_block() && fake_malloc_earlier_logger_calls == 9);

    static char signal_stack[1 << 16];
    REQUIRE(sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL) == 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);

    pthread_key_t key;
    pthread_key_create(&key, free_at_thread_exit);
    for (int i = 0; i < 3; i++)
        pthread_join(start_thread(in_thread, &key), NULL);
}

static void mappings(char **arguments)
{
    (void)arguments;
    REQUIRE(INTERPOSED(munmap)(mapped_pages(), PAGE) == 0);
    open_pages(reserved_pages());
    mach_pages(0);
    mach_pages(VM_MEMORY_STACK);
}

static void *usurp(void *unused)
{
    REQUIRE(usurping_block() == (char *)old_block + fake_malloc_reuse_offset);
    return unused;
}

static void usurp_in_thread(void)
{
    pthread_join(start_thread(usurp, NULL), NULL);
}

static void race(char **arguments)
{
    (void)arguments;
    old_block = outgrown_block();
    fake_malloc_during_realloc = usurp_in_thread;
    grown_block();
}

static void usurp_and_take_snapshot(void)
{
    usurp_in_thread();
    REQUIRE(vmsnap_take_named_snapshot("midway") == 0);
}

static void reallocs(char **arguments)
{
    (void)arguments;
    first_block();
    old_block = freed_block();
    emptied_block();
    old_block = freed_block();
    old_block = zones_block();
    REQUIRE(!INTERPOSED(realloc)(old_block, SIZE_MAX / 2));
    old_block = outgrown_block();
    fake_malloc_during_realloc = usurp_and_take_snapshot;
    fake_malloc_reuse_offset = 16;
    typed_block();
}

/* As arm64e code signs a return address, and Swift marks a frame. */
SEPARATE static void with_marked_frame(void)
{
    volatile uint64_t *record = __builtin_frame_address(0), marks[] = {UINT64_C(1) << 60, UINT64_C(0x5a3f8) << 44};
    for (int round = 0; round < 2; round++) {
        record[0] ^= marks[0];
        record[1] ^= marks[1];
        if (!round)
            plain_block();
    }
}

SEPARATE static void with_wild_frame(void)
{
    volatile uint64_t *record = __builtin_frame_address(0), caller = record[0];
    record[0] = caller + (64 << 20);
    cleared_block();
    record[0] = caller;
}

SEPARATE static void odd_frames(char **arguments)
{
    (void)arguments;
    with_marked_frame();
    with_wild_frame();
}

static void reload(char **arguments)
{
    (void)arguments;
    for (volatile int round = 0; round < 2; round++) {
        plain_block();
        fake_dyld_replace_program("/plugins/second");
    }
}

static void forks(char **arguments)
{
    (void)arguments;
    void *inherited[2];
    for (volatile int i = 0; i < 2; i++)
        inherited[i] = plain_block();
    pid_t child = fork();
    if (child == 0) {
        malloc_zone_free(NULL, inherited[0]);
        childs_block();
        _exit(vmsnap_take_named_snapshot("child"));
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

static void executes(char **arguments)
{
    execvp(arguments[0], arguments);
    abort();
}

/* The first argument is the way to start the program that follows. */
static void launches(char **arguments)
{
    const char *way = *arguments++;
    if (!strcmp(way, "cleared"))
        REQUIRE(INTERPOSED(execve)(arguments[0], arguments, (char *[]){NULL}) == 0);
    if (!strcmp(way, "execve"))
        REQUIRE(INTERPOSED(execve)(arguments[0], arguments, environ) == 0);
    pid_t child;
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, strcmp(way, "setexec") ? 0 : POSIX_SPAWN_SETEXEC);
    REQUIRE(INTERPOSED(posix_spawn)(&child, arguments[0], NULL, &attributes, arguments, environ) == 0);
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

static void many(char **arguments)
{
    (void)arguments;
    for (int i = 0; i < 200000; i++)
        freed_block();
}

static size_t size_in_own_zone(malloc_zone_t *zone, const void *block)
{
    (void)zone;
    return block == old_block ? 50 : 0;
}

static void destroys_zone(char **arguments)
{
    (void)arguments;
    malloc_zone_t zone = {size_in_own_zone};
    plain_block();
    old_block = outgrown_block();
    INTERPOSED(malloc_destroy_zone)(&zone);
    REQUIRE(!zone.size);
}

static void churns(char **arguments)
{
    many(arguments);
    for (int i = 0; i < 20000; i++)
        malloc_zone_free(NULL, malloc_zone_realloc(NULL, plain_block(), 3000));
}

/* As Apple's leaks does, which knows nothing of the recorder. The stack and glibc's heap are left out. */
static bool is_pointed_to(uintptr_t start, size_t size)
{
    char line[4096];
    bool found = false;
    FILE *maps = fopen("/proc/self/maps", "re");
    while (fgets(line, sizeof line, maps)) {
        char *rest;
        const uintptr_t *word = (const uintptr_t *)strtoull(line, &rest, 16);
        const uintptr_t *end = (const uintptr_t *)strtoull(rest + 1, &rest, 16);
        for (bool scanned = rest[2] == 'w' && !strchr(rest, '['); scanned && word < end; word++)
            found |= (*word & ((UINT64_C(1) << 47) - 1)) - start < size;
    }
    fclose(maps);
    return found;
}

static void loses(char **arguments)
{
    (void)arguments;
    old_block = plain_block();
    REQUIRE(is_pointed_to((uintptr_t)old_block, 1000));
    uintptr_t block = (uintptr_t)old_block;
    old_block = NULL;
    REQUIRE(!is_pointed_to(block, 1000));
    /* A large block may start where a mapping ends. */
    char *pages = mapped_pages();
    REQUIRE(INTERPOSED(munmap)(pages + PAGE, PAGE) == 0 && !is_pointed_to((uintptr_t)pages + PAGE, PAGE));
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct scene scenes[] = {{"every-call", every_call},
                                          {"mappings", mappings},
                                          {"race", race},
                                          {"reallocs", reallocs},
                                          {"odd-frames", odd_frames},
                                          {"reload", reload},
                                          {"forks", forks},
                                          {"exec", executes},
                                          {"launch", launches},
                                          {"many", many},
                                          {"destroys-zone", destroys_zone},
                                          {"churns", churns},
                                          {"loses", loses},
                                          {0}};
    return play_scene(scenes, argv);
}
