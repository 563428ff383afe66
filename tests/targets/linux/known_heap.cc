// Writes its blocks and mallinfo2's figures to the file "blocks", then waits. A line is "live ADDRESS USABLE_SIZE",
// "free ADDRESS 0" or "used BYTES SYSTEM_BYTES". Usage: known_heap [plain|large|sbrk|smashed]
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fcntl.h>
#include <initializer_list>
#include <malloc.h>
#include <new>
#include <pthread.h>
#include <unistd.h>

namespace shapes
{
struct Shape {
    virtual ~Shape() = default;
};
struct Circle : Shape {
    double radius = 1;
};
struct Lid {
    virtual ~Lid() = default;
};
template <class Item> struct Box : Shape, Lid {
    Item items[20];
};
} // namespace shapes

namespace
{
struct Hidden : shapes::Shape {
};

enum { THREADS = 3, EACH = 2000 };
struct Entry {
    void *block;
    bool live;
} entries[THREADS + 1][EACH + 1000];
void *volatile objects[64];
pthread_barrier_t done;
const char *variant = "";

bool is(const char *name)
{
    return !strcmp(variant, name);
}

// Leaves chunks in the thread's cache, in fast bins, and in small and large bins.
void fill(Entry *own, bool outgrows_heap)
{
    unsigned seed = (unsigned)(own - entries[0]);
    Entry *next = own;
    for (int i = 0; i < EACH; i++) {
        size_t size = (size_t)rand_r(&seed) % (i % 10 ? 130 : 3000);
        *next++ = {i % 50 ? calloc(1, size) : memalign(256, size), true};
        if (i == EACH / 2 && own == entries[0] && is("sbrk"))
            memset(sbrk(10000), 'x', 10000);
    }
    for (int i = 0; outgrows_heap && i < 700; i++)
        *next++ = {malloc(100000), true};
    for (size_t alignment : {16, 64, 4096, 1 << 16})
        *next++ = {memalign(alignment, 400000), true};
    *next++ = {realloc(memalign(4096, 200000), 900000), true};
    *next++ = {calloc(1, 640), true};    // as large as a thread's cache
    void **table = (void **)malloc(760); // and as one of glibc 2.42, with what might pass for counts and lists
    for (int i = 0; i < 95; i++)
        table[i] = own[i * 10].block;
    *next++ = {table, true};
    for (int i = 0; i < EACH; i++) {
        if (rand_r(&seed) % 3 == 0) {
            free(own[i].block);
            own[i].live = false;
        }
    }
}

void *work(void *own)
{
    fill((Entry *)own, own == entries[1] && is("large"));
    pthread_barrier_wait(&done);
    for (;;)
        pause();
}

// Without stdio, which would allocate.
void say(int fd, const char *word, size_t first, size_t second)
{
    char line[80];
    if (write(fd, line, (size_t)snprintf(line, sizeof line, "%s %zu %zu\n", word, first, second)) < 0)
        abort();
}
} // namespace

int main(int argc, char **argv)
{
    variant = argc > 1 ? argv[1] : "";
    mallopt(M_ARENA_MAX, THREADS); // so that two threads share one
    for (int i = 0; i < 30; i++)
        objects[i] = new shapes::Circle;
    for (int i = 30; i < 35; i++)
        objects[i] = new shapes::Box<int>;
    objects[35] = new Hidden;
    objects[36] = new std::bad_alloc;        // NOLINT(bugprone-throw-keyword-missing): a class of a library's
    objects[37] = new const void *(entries); // points into the image, but at no vtable
    pthread_barrier_init(&done, nullptr, THREADS + 1);
    pthread_t thread;
    for (int i = 1; i <= THREADS; i++)
        pthread_create(&thread, nullptr, work, entries[i]);
    pthread_barrier_wait(&done);
    fill(entries[0], false);

    int fd = open("blocks", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    for (auto &own : entries)
        for (auto &entry : own)
            if (entry.block)
                say(fd, entry.live ? "live" : "free", (size_t)entry.block,
                    entry.live ? malloc_usable_size(entry.block) : 0);
    struct mallinfo2 info = mallinfo2();
    say(fd, "used", info.uordblks + info.hblkhd, info.arena + info.hblkhd);
    if (is("smashed"))
        memset((char *)objects[10] - sizeof(size_t), 'A', sizeof(size_t));
    say(STDOUT_FILENO, "ready", (size_t)getpid(), 0);
    char byte;
    _exit(read(STDIN_FILENO, &byte, 1) < 0);
}
