#include "agent/recorder/library/linux/ptracer.h"

#include <stdatomic.h>

#include "agent/recorder/abi/linux/start_ticks.h"
#include "agent/recorder/library/keeper_calls.h"
#include "agent/recorder/library/linux/kernel.h"
#include "agent/recorder/library/os.h"

/* A choice belongs to one process. A child of vfork shares this memory, so it has a place of its own. */
static _Atomic long started, chooser, other_chooser;

static long own_pid(void)
{
    return VMS_KERNEL(SYS_getpid, 0);
}

static char *spell(char *text, unsigned long number)
{
    char *end = text + 1;
    for (unsigned long rest = number / 10; rest; rest /= 10)
        end++;
    *end = '\0';
    for (char *digit = end; digit > text; number /= 10)
        *--digit = (char)('0' + number % 10);
    return end;
}

static bool has_our_pids(long pid)
{
    char seen[16] = "";
    return VMS_KERNEL(SYS_readlinkat, AT_FDCWD, (long)"/proc/self", (long)seen, sizeof seen - 1) > 0 &&
           strtol(seen, NULL, 10) == pid;
}

/* The keeper's pid is another process's once it has ended, or in another pid namespace. Its socket would prove nothing,
 * since anyone can take a name that is free. */
static bool is_keeper(const struct vms_keeper_endpoint *endpoint, long own)
{
    char text[VMS_START_TICKS_TEXT_SIZE], path[32];
    stpcpy(spell(stpcpy(path, "/proc/"), endpoint->keeper), "/stat");
    return has_our_pids(own) && vms_kernel_read_file(path, text, sizeof text) &&
           vms_parse_start_ticks(text) == endpoint->keeper_start;
}

VMS_OWN_FRAME void vms_ptracer_name_keeper(void)
{
    const struct vms_keeper_endpoint *endpoint = vms_own_keeper();
    long pid = own_pid();
    const char *passed_on = atomic_exchange(&started, pid) ? NULL : getenv(VMS_PTRACER_VARIABLE);
    if (passed_on && strtol(passed_on, NULL, 10) == pid)
        chooser = pid;
    if (endpoint->keeper_start && !vms_ptracer_is_chosen() && is_keeper(endpoint, pid))
        VMS_KERNEL(SYS_prctl, PR_SET_PTRACER, endpoint->keeper);
}

void vms_ptracer_note_choice(void)
{
    long pid = own_pid();
    atomic_store(pid == started ? &chooser : &other_chooser, pid);
}

bool vms_ptracer_is_chosen(void)
{
    long pid = chooser || other_chooser ? own_pid() : -1;
    return pid > 0 && (pid == chooser || pid == other_chooser);
}

void vms_ptracer_pass_on(char *const *environment, char **copy, char setting[VMS_PTRACER_SETTING_SIZE])
{
    static const char name[] = VMS_PTRACER_VARIABLE "=";
    spell(stpcpy(setting, name), (uint32_t)own_pid());
    for (; *environment; environment++)
        if (strncmp(*environment, name, strlen(name)) != 0)
            *copy++ = *environment;
    *copy++ = setting;
    *copy = NULL;
}
