#include "common/apple/memgraph.h"

#include <string.h>

#include "common/base/file.h"
#include "common/base/text.h"

bool vms_memgraph_recognise(int fd, const char *path)
{
    char start[8];
    if (vms_read_at(fd, start, sizeof start, 0) != (ssize_t)sizeof start)
        return false;
    /* One from a device's diagnostics has a line of JSON first. */
    bool may_be_one = !memcmp(start, "bplist00", sizeof start) || *start == '{';
    return !memcmp(start, "MEMGRAPH", sizeof start) || (may_be_one && vms_ends_with(path, ".memgraph"));
}

bool vms_memgraph_fail_without_mac(const char *path, struct vms_error *err)
{
    return vms_fail(err, VMS_ERR_UNSUPPORTED,
                    "on a Mac, run `vmclient take --core FILE -o NEW.vmsnap`; or save `vmmap -wide FILE`, `heap "
                    "-addresses all -noContent FILE` and `leaks -noContent FILE` there, each with `> REPORT 2>&1`; the "
                    "results open anywhere",
                    "%s is a memory graph, and a Mac is needed to read it", path);
}
