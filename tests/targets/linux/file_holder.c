/* Holds 3 memfds of 1 MiB and a deleted tmpfs file of 2 MiB, each by two descriptors.
 * Its child holds them too, and has half of one memfd mapped. With an argument it also opens that many descriptors. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MIB = 1 << 20 };

static int fill(int fd, off_t size)
{
    if (fd < 0 || posix_fallocate(fd, 0, size) != 0 || dup(fd) < 0)
        exit(EXIT_FAILURE);
    return fd;
}

int main(int argc, char **argv)
{
    int frame = -1;
    for (int i = 0; i < 3; i++)
        frame = fill(memfd_create("frame", 0), MIB);
    fill(memfd_create("vmsnap-recorder-0", 0), MIB); /* as the recorder's table is named */
    char name[64];
    snprintf(name, sizeof name, "/dev/shm/file-holder-%07d", getpid());
    int deleted = open(name, O_RDWR | O_CREAT | O_EXCL, 0600);
    unlink(name);
    fill(deleted, 2 * (off_t)MIB);
    if (fork() == 0) {
        char *half = mmap(NULL, MIB / 2, PROT_READ | PROT_WRITE, MAP_SHARED, frame, 0);
        memset(half, 1, MIB / 2);
        printf("ready %d\n", getppid());
        fflush(stdout);
        while (getchar() != EOF)
            continue;
        return EXIT_SUCCESS;
    }
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    long wanted = argc > 1 ? strtol(argv[1], NULL, 10) : 0, opened = 0;
    while (opened < wanted && dup(frame) >= 0)
        opened++;
    printf("opened %ld\n", opened);
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    return EXIT_SUCCESS;
}
