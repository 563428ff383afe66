#include "tests/fakes/linux/harness.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/spawn.h"

void boot(unsigned quirks)
{
    umask(022); /* a worker runs the tools as another user */
    setenv("VMS_FAKE_MAC", vms_test_path("."), 1);
    fake_boot();
    fake->quirks = quirks;
}

size_t rights_held(enum fake_right_kind kind)
{
    size_t count = 0;
    for (size_t i = 0; i < VMS_COUNT(fake->rights); i++)
        count += fake->rights[i].kind == kind && fake_is_held(&fake->rights[i]);
    return count;
}

void assert_clean(void)
{
    /* Only a walker that was killed leaves its rights to the kernel. */
    bool killed = fake->quirks & (FAKE_WALK_CRASHES | FAKE_WALK_HANGS);
    for (size_t i = 0; i < VMS_COUNT(fake->rights); i++) {
        const struct fake_right *right = &fake->rights[i];
        ck_assert_msg(killed ? !fake_is_held(right) : !right->holder, "a right of kind %d leaked", right->kind);
    }
    ck_assert_str_eq(fake->misuse, "");
    ck_assert(waitpid(-1, NULL, WNOHANG) == -1 && errno == ECHILD);
}

void install_tool(const char *name, const char *script)
{
    const char *text = FORMAT("#!/bin/sh\n%s\n", script);
    vms_test_write_file(name, text, strlen(text));
    ck_assert_int_eq(chmod(name, 0755), 0);
}

const char *replay(const char *text, int pid)
{
    return FORMAT("cat <<'END'\n%s\nEND\n", vms_test_replace(text, "4242", FORMAT("%d", pid)));
}

const char *fixture(const char *name)
{
    return vms_test_read_file(FORMAT("%s/%s.txt", APPLE_FIXTURE("."), name), NULL);
}

/* A tool hands over to Xcode's copy of it, and reads a pid, a corpse of it or a graph, which here holds only the pid.
 */
static const char read_arguments[] =
    "xcode=${0%/*}/Xcode-$tool\n"
    "if [ -z \"$DT_NO_RESPAWN\" ] && [ -e \"$xcode\" ]; then \"$xcode\" \"$@\"; exit; fi\n"
    "from=process\n"
    "for word; do case $word in\n"
    "    --forkCorpse) from=corpse ;;\n"
    "    --outputGraph=*) graph=${word#*=}; graph=${graph%.memgraph}.memgraph ;;\n"
    "    *.memgraph) from=graph; read -r magic pid <\"$word\"; [ \"$magic\" = MEMGRAPH ] || kill -ABRT $$ ;;\n"
    "    5[0-9]*) pid=$word ;;\n"
    "esac; done\n"
    "fatal() { echo \"$tool[$$]: [fatal] $1\" >&2; exit 255; }\n";

static const char examine[] =
    "[ $from = graph ] || echo \"Process $pid is not debuggable. Due to security restrictions.\" >&2\n"
    "if [ \"$graph\" ]; then\n"
    "    echo \"MEMGRAPH $pid\" >\"$graph\"; echo \"Output graph successfully written to '$graph'\"; exit\n"
    "fi\n";

void install_tool_with(const char *name, const char *lines)
{
    bool is_heap = !strcmp(name, "heap");
    const char *report = FORMAT("sed \"s/4242/$pid/\" <<'END'\n%s\nEND\n", fixture(name));
    if (is_heap)
        report = FORMAT("case $1 in --addresses=all) sed \"s/4242/$pid/\" <<'END'\n%s\nEND\n;; *) %s;; esac\n",
                        fixture("heap-addresses"), report);
    install_tool(name, FORMAT("tool=%s\n%s\n%s\n%s\n%sexit %d", name, read_arguments, lines, examine, report,
                              !strcmp(name, "leaks")));
}

void install_tools(void)
{
    static const char *const names[] = {"vmmap", "heap", "malloc_history", "leaks", "sample"};
    for (size_t i = 0; i < VMS_COUNT(names); i++)
        install_tool_with(names[i], "");
}

const char *tool_calls(void)
{
    const char *calls = fake->tool_calls;
    for (const char *folder; (folder = strstr(calls, "/tmp/vmsnap-tool-"));) {
        const char *path = vms_test_before(folder, "/graph.memgraph");
        ck_assert_msg(access(path, F_OK) != 0, "%s is left", path);
        calls = vms_test_replace(calls, FORMAT("%s/graph.memgraph", path), "GRAPH");
    }
    return FORMAT("%s", calls);
}

Vms__Process *listed(int pid)
{
    struct vms_error err = {0};
    VMS_AUTO_VEC vms_processes all = {0};
    ASSERT_OK(vms_platform_list_processes(&vms_test_arena, &all, &err));
    VMS_EACH(process, &all) {
        if ((*process)->pid == (uint64_t)pid)
            return *process;
    }
    return NULL;
}

struct vms_target *open_target(int pid)
{
    struct vms_error err = {0};
    struct vms_target *target = NULL;
    ASSERT_OK(vms_target_open(listed(pid), &target, &err));
    return target;
}

struct vms_test_kept *try_take(int pid, struct vms_capture_options options, struct vms_error *err)
{
    Vms__Process process = VMS__PROCESS__INIT;
    VMS_SET(&process, pid, (uint64_t)pid);
    struct vms_test_kept *kept = vms_test_keep();
    bool taken = vms_capture_process(&process, &options, kept->builder, err);
    if (taken)
        vms_test_kept_end(kept);
    vms_builder_destroy(kept->builder);
    if (!options.cache)
        assert_clean();
    return taken ? kept : NULL;
}

struct vms_test_kept *take_with(int pid, struct vms_capture_options options)
{
    struct vms_error err = {0};
    struct vms_test_kept *kept = try_take(pid, options, &err);
    ASSERT_OK(kept);
    return kept;
}

struct vms_test_kept *take(int pid)
{
    return take_with(pid, (struct vms_capture_options){0});
}

const char *region_source(const struct vms_test_kept *kept)
{
    const Vms__Element *element = KEPT(kept, REGION_SOURCE, 0);
    return element ? element->region_source->source : "none";
}

const char *heap_source(const struct vms_test_kept *kept)
{
    const Vms__Element *element = KEPT(kept, HEAP, 0);
    return element ? element->heap->source : "none";
}

static const char *figure(uint64_t value)
{
    return value == VMS_UNKNOWN ? "?" : FORMAT("%" PRIu64, value);
}

const char *region_at(const struct vms_test_kept *kept, uint64_t address)
{
    const Vms__Region *region = vms_test_kept_region(kept, address);
    return FORMAT("%s %" PRIx64 " %s %s/%s/%s %s %s %s", region->type, region->start, figure(region->size),
                  figure(region->resident), figure(region->dirty), figure(region->swapped), region->protection,
                  region->sharing ? region->sharing : "?", region->detail ? region->detail : "-");
}

struct vms_block block_at(const struct vms_test_kept *kept, uint64_t address)
{
    const Vms__Element *element;
    for (size_t i = 0; (element = KEPT(kept, BLOCKS, i)); i++)
        for (struct vms_block_cursor at = {.blocks = element->blocks}; vms_blocks_next(&at);)
            if (at.row.address == address)
                return at.row;
    ck_abort_msg("no block is at %#" PRIx64, address);
    abort();
}

const char *class_at(const struct vms_test_kept *kept, uint64_t address)
{
    uint32_t key = block_at(kept, address).block_class;
    return key ? KEPT(kept, BLOCK_CLASS, key - 1)->block_class->name : "none";
}

const char *missing(const struct vms_test_kept *kept, const char *what)
{
    const Vms__Missing *entry = vms_test_kept_missing(kept, what);
    ck_assert_msg(entry, "\"%s\" is not missing", what);
    ck_assert_str_ne(entry->hint, "");
    return FORMAT("%s (%s)", entry->why, entry->hint);
}

const char *mac_client(void)
{
    VMS_AUTO_FREE char *path = vms_installed_path("vmclient");
    return FORMAT("%s", path);
}
