#include "common/net/tcp.h"
#include "tests/support/suite.h"

/* The daemon dismisses a connection whether or not its thread is waiting on it just then. */
START_TEST(an_interrupted_stream_fails_later_calls_without_waiting)
{
    struct vms_error err = {0};
    struct vms_address address = {"127.0.0.1", 0};
    VMS_SCOPED(vms_listener_release) struct vms_listener *listener = NULL;
    struct vms_stream *dialled;
    ASSERT_OK(vms_listener_open(&address, &listener, &err) && vms_tcp_dial(&address, 60 * VMS_SECOND, &dialled, &err));
    struct vms_stream *accepted = vms_listener_accept(listener);
    vms_tcp_interrupt(accepted);

    char byte = 0;
    size_t moved;
    ck_assert(!accepted->read(accepted, &byte, 1, vms_deadline_after(5 * VMS_SECOND), &moved, &err));
    ck_assert_int_eq(err.code, VMS_ERR_UNREACHABLE);
    ck_assert(!accepted->write(accepted, &byte, 1, vms_deadline_after(5 * VMS_SECOND), &moved, &err));
    ck_assert_int_eq(err.code, VMS_ERR_UNREACHABLE);
    accepted->destroy(accepted);
    dialled->destroy(dialled);
}
END_TEST

VMS_SUITE(an_interrupted_stream_fails_later_calls_without_waiting)
