#include "viewer/remote/fleet.h"

#include "viewer/output/terminal.h"
#include <fnmatch.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

enum { MOST_AT_ONCE = 32, STACK_SIZE = 1 << 20 };

struct run {
    const struct vms_fleet *fleet;
    const struct vms_fleet_task *task;
    struct vms_answers *answers; /* one for each agent */
    atomic_size_t next;
    pthread_mutex_t showing;
};

struct vms_answers {
    struct run *run;
    const char *agent;
    VMS_VEC(const void *) held;
    struct vms_arena arena;
    struct vms_error failure;
    bool failed;
};

static void add_once(struct vms_fleet *fleet, const char *name)
{
    VMS_EACH(known, &fleet->names) {
        if (!strcmp(*known, name))
            return;
    }
    vms_vec_push(&fleet->names, name);
}

static bool add_matches(struct vms_fleet *fleet, const char *word, struct vms_error *err)
{
    const struct vms_known_agents *known = &fleet->remotes->known;
    if (!strcmp(word, VMS_LOCAL_AGENT)) {
        add_once(fleet, VMS_LOCAL_AGENT);
        return true;
    }
    if (!vms_means_many_agents(word) && !vms_known_agents_find(known, word, err))
        return false;
    bool matched = false;
    VMS_EACH(agent, &known->list) {
        if (!strcmp(word, "all") || fnmatch(word, agent->name, 0) == 0) {
            add_once(fleet, agent->name);
            matched = true;
        }
    }
    return matched ||
           vms_fail(err, VMS_ERR_NOT_FOUND, "`vmclient agents` lists them, and `vmclient agents add` adds one",
                    "no agent matches \"%s\"", word);
}

bool vms_fleet_init(struct vms_fleet *fleet, struct vms_remotes *remotes, const char *choice, struct vms_error *err)
{
    *fleet = (struct vms_fleet){.remotes = remotes};
    if (!choice && !vms_remotes_current_name(remotes, &choice, err))
        return false;
    fleet->is_many = vms_means_many_agents(choice);
    if (!fleet->is_many) {
        vms_vec_push(&fleet->names, choice);
        return true;
    }
    if (!vms_remotes_prepare(remotes, err))
        return false;
    VMS_AUTO_FREE char *words = vms_strdup(choice);
    char *rest = NULL;
    for (char *word = strtok_r(words, ", ", &rest); word; word = strtok_r(NULL, ", ", &rest))
        if (!add_matches(fleet, word, err))
            return false;
    return fleet->names.count ||
           vms_fail(err, VMS_ERR_USAGE, "write names or patterns between the commas", "\"%s\" names no agent", choice);
}

void vms_fleet_deinit(struct vms_fleet *fleet)
{
    vms_vec_deinit(&fleet->names);
    vms_vec_deinit(&fleet->failures);
}

void vms_answer(struct vms_answers *answers, const void *message)
{
    struct run *run = answers->run;
    if (run->fleet->is_many && !run->task->streams) {
        vms_vec_push(&answers->held, vms_message_copy(&answers->arena, message));
        return;
    }
    pthread_mutex_lock(&run->showing);
    run->task->show(run->task->view, answers->agent, message);
    pthread_mutex_unlock(&run->showing);
}

static void *ask_in_turn(void *argument)
{
    struct run *run = argument;
    for (size_t i; (i = run->next++) < run->fleet->names.count;) {
        struct vms_answers *answers = &run->answers[i];
        *answers = (struct vms_answers){.run = run, .agent = run->fleet->names.items[i]};
        VMS_SCOPED(vms_remote_release) struct vms_remote *remote = NULL;
        answers->failed = !vms_remote_open(run->fleet->remotes, answers->agent, &remote, &answers->failure) ||
                          !run->task->ask(run->task->question, remote, answers, &answers->failure);
    }
    return NULL;
}

/* This thread takes its share, so it does not matter if others cannot be started. */
static void ask_everyone(struct run *run)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_t threads[MOST_AT_ONCE - 1];
    size_t started = 0;
    while (started < VMS_MIN(run->fleet->names.count - 1, VMS_COUNT(threads)) &&
           pthread_create(&threads[started], &attributes, ask_in_turn, run) == 0)
        started++;
    pthread_attr_destroy(&attributes);
    ask_in_turn(run);
    while (started)
        pthread_join(threads[--started], NULL);
}

bool vms_fleet_run(struct vms_fleet *fleet, const struct vms_fleet_task *task, struct vms_error *err)
{
    VMS_AUTO_FREE struct vms_answers *all = vms_alloc(fleet->names.count, sizeof *all);
    struct run run = {.fleet = fleet, .task = task, .answers = all, .showing = PTHREAD_MUTEX_INITIALIZER};
    if (fleet->is_many)
        vms_progress_disable();
    ask_everyone(&run);
    fleet->failures.count = 0;
    for (struct vms_answers *answers = all; answers < all + fleet->names.count; answers++) {
        VMS_EACH(message, &answers->held) {
            task->show(task->view, answers->agent, *message);
        }
        vms_vec_deinit(&answers->held);
        vms_arena_deinit(&answers->arena);
        if (answers->failed && fleet->is_many) {
            vms_blame_agent(answers->agent, &answers->failure);
            vms_vec_push(&fleet->failures, answers->failure);
        }
    }
    if (fleet->is_many || !all->failed)
        return true;
    *err = all->failure;
    return false;
}
