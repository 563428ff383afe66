#include "viewer/analysis/why/runtimes.h"

#include <string.h>

#include "common/base/text.h"

/* Where Go starts its heap, before version 1.26. */
#define GO_HEAP UINT64_C(0xc000000000)

static const struct vms_runtime jvm = {"the JVM", "`jcmd PID GC.class_histogram` lists its objects by class"};
static const struct vms_runtime node = {"Node's V8",
                                        "start it with `node --inspect`, and compare heap snapshots in DevTools"};
static const struct vms_runtime browser = {"the browser",
                                           "compare heap snapshots in the Memory panel of its developer tools"};
static const struct vms_runtime go = {"Go", "import net/http/pprof, and read its heap with `go tool pprof`"};

static const struct {
    const char *start; /* of the name of a mapped file, or of a named region */
    const struct vms_runtime *runtime;
} signs[] = {
    {"libjvm.", &jvm},
    {"libnode.", &node},
    {"[anon:Go:", &go},
    {"[anon: Go:", &go},
    {"libxul.", &browser},
    {"XUL", &browser},
    {"v8_context_snapshot", &browser},
};

const struct vms_runtime *vms_runtime_of(const struct vms_model_process *process)
{
    if (vms_text_equal(process->info->name, "node"))
        return &node;
    if (process->info->name && vms_starts_with(process->info->name, "com.apple.WebKit."))
        return &browser;
    VMS_EACH(region, &process->regions) {
        if (region->start == GO_HEAP)
            return &go;
        for (size_t i = 0; region->detail && i < VMS_COUNT(signs); i++)
            if (vms_starts_with(vms_basename(region->detail), signs[i].start))
                return signs[i].runtime;
    }
    return NULL;
}
