#include "tests/support/holder.h"

#include "tests/support/suite.h"

struct vms_test_holder vms_test_holder_start(bool recorded, int children)
{
    struct vms_test_holder holder = {.name = FORMAT("Holder-with-a-long-name-%d", (int)getpid())};
    const char *link = vms_test_path(holder.name), *count = FORMAT("%d", children);
    if (access(link, F_OK) != 0)
        ck_assert_int_eq(symlink(TARGET("holder"), link), 0);
    holder.process = recorded ? START(VMAGENT, "run", "--", link, count) : START(link, count);
    holder.pid = vms_test_await(holder.process, "ready ");
    return holder;
}
