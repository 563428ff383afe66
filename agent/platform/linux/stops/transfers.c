/* A call can also come back short by itself, just as it is stopped. So a rest is planned only where trying it does no
 * harm: at the end of a file or after an error it moves nothing, and the result stays as it was. */
#include "agent/platform/linux/stops/transfers.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/syscall.h>

/* No call moves more at once. */
enum { MOST_BYTES = 0x7ffff000 };
enum { NO_FLAGS = -1, AIO_EVENT_SIZE = 32, RING_GETS_EVENTS = 1 };

/* How a call says what to move. */
enum shape {
    CONNECTION, /* nothing */
    BUFFER,     /* fd, address, size */
    VECTOR,     /* fd, iovecs, count */
    MESSAGE,    /* fd, msghdr */
    MESSAGES,   /* fd, mmsghdrs, count */
    SENDFILE,   /* out, in, offset, size */
    SPLICE,     /* in, offset, out, offset, size, flags */
};

static const struct transfer {
    uint64_t number;
    enum shape shape;
    bool sends;
    int flags_argument; /* which has the flags of a socket call */
} transfers[] = {
    {SYS_write, BUFFER, true, NO_FLAGS},
    {SYS_sendto, BUFFER, true, 3},
    {SYS_writev, VECTOR, true, NO_FLAGS},
    {SYS_pwritev2, VECTOR, true, NO_FLAGS},
    {SYS_sendmsg, MESSAGE, true, 2},
    {SYS_sendmmsg, MESSAGES, true, 3},
    {SYS_sendfile, SENDFILE, true, NO_FLAGS},
    {SYS_splice, SPLICE, true, NO_FLAGS},
    {SYS_copy_file_range, SPLICE, true, NO_FLAGS},
    {SYS_connect, CONNECTION, true, NO_FLAGS},
    {SYS_read, BUFFER, false, NO_FLAGS},
    {SYS_pread64, BUFFER, false, NO_FLAGS},
    {SYS_recvfrom, BUFFER, false, 3},
    {SYS_readv, VECTOR, false, NO_FLAGS},
    {SYS_preadv2, VECTOR, false, NO_FLAGS},
    {SYS_recvmsg, MESSAGE, false, 2},
    {SYS_recvmmsg, MESSAGES, false, 3},
    {SYS_accept, CONNECTION, false, NO_FLAGS},
    {SYS_accept4, CONNECTION, false, NO_FLAGS},
};

static const struct transfer *look_up(const struct vms_call *call)
{
    for (size_t i = 0; i < VMS_COUNT(transfers); i++) {
        if (transfers[i].number == call->number)
            return &transfers[i];
    }
    return NULL;
}

static uint64_t flags_of(const struct transfer *transfer, const struct vms_call *call)
{
    return transfer->flags_argument == NO_FLAGS ? 0 : call->arguments[transfer->flags_argument];
}

static struct vms_awaited await(const struct vms_caller *caller, uint64_t fd, bool sends)
{
    struct vms_descriptor descriptor =
        vms_query_descriptor(&caller->target->live->proc, caller->thread, (int)fd, false);
    return (struct vms_awaited){(int)fd, sends, descriptor,
                                .timeout_ns = sends ? descriptor.send_timeout_ns : descriptor.receive_timeout_ns};
}

bool vms_transfer_awaited(const struct vms_caller *caller, const struct vms_call *call, struct vms_awaited *awaited)
{
    const struct transfer *transfer = look_up(call);
    if (!transfer)
        return false;
    *awaited = await(caller, call->arguments[transfer->shape == SPLICE ? 2 : 0], transfer->sends);
    if (transfer->shape == SPLICE && awaited->descriptor.kind == VMS_DESCRIPTOR_PIPE)
        *awaited = await(caller, call->arguments[0], false);
    const struct vms_descriptor *descriptor = &awaited->descriptor;
    bool is_one_piece = transfer->shape == BUFFER || transfer->shape == VECTOR || transfer->shape == MESSAGE;
    awaited->timeout_renews =
        !is_one_piece || descriptor->kind != VMS_DESCRIPTOR_SOCKET || (awaited->sends && descriptor->domain == AF_UNIX);
    /* A terminal that has a VMIN waits for the first byte without end. */
    if (descriptor->kind == VMS_DESCRIPTOR_DEVICE && descriptor->least_read && call->result <= 0)
        awaited->timeout_ns = 0;
    return true;
}

static bool read_message(const struct vms_caller *caller, const struct vms_call *call, struct msghdr *message)
{
    return vms_target_read(caller->target, call->arguments[1], message, sizeof *message) == sizeof *message;
}

bool vms_transfer_can_be_finished(const struct vms_caller *caller, const struct vms_call *call)
{
    if (call->number == SYS_close) /* it lingers, and its descriptor is gone */
        return false;
    const struct transfer *transfer = look_up(call);
    if (!transfer || (transfer->sends ? transfer->shape != MESSAGES : !(flags_of(transfer, call) & MSG_WAITALL)))
        return true;
    int type = await(caller, call->arguments[0], transfer->sends).descriptor.socket_type;
    if (type && type != SOCK_STREAM)
        return true;
    /* A stream can be cut within one of several messages. And an interrupted recvmsg overwrites the size of its room
     * for control data. */
    struct msghdr message;
    return type && transfer->shape != MESSAGES &&
           (transfer->shape != MESSAGE || (read_message(caller, call, &message) && !message.msg_control));
}

/* Whether the call goes on until all is moved, as far as its arguments tell. */
static bool may_insist(const struct transfer *transfer, const struct vms_call *call)
{
    uint64_t flags = flags_of(transfer, call);
    if (transfer->shape == CONNECTION || (flags & MSG_DONTWAIT))
        return false;
    return transfer->shape != MESSAGES || !(flags & MSG_WAITFORONE);
}

/* And as far as its descriptor does. */
static bool insists(const struct transfer *transfer, uint64_t flags, const struct vms_awaited *awaited)
{
    const struct vms_descriptor *descriptor = &awaited->descriptor;
    if (descriptor->kind == VMS_DESCRIPTOR_MEMORY_DEVICE)
        return true;
    if (descriptor->is_nonblocking && descriptor->kind != VMS_DESCRIPTOR_FILE)
        return false;
    if (transfer->shape == MESSAGES)
        return descriptor->socket_type && descriptor->socket_type != SOCK_STREAM;
    if (!transfer->sends)
        return (flags & MSG_WAITALL) && descriptor->socket_type == SOCK_STREAM;
    /* These give a pipe only what fits at once, and heed signals even between files. */
    if (transfer->shape == SENDFILE || transfer->shape == SPLICE)
        return awaited->sends && descriptor->kind != VMS_DESCRIPTOR_PIPE && descriptor->kind != VMS_DESCRIPTOR_UNKNOWN;
    return descriptor->kind != VMS_DESCRIPTOR_FILE;
}

static bool advance(struct vms_continuation *rest, int address_argument, int count_argument, uint64_t item_size)
{
    uint64_t *arguments = rest->steps[0].arguments, done = (uint64_t)rest->done;
    uint64_t count = VMS_MIN(arguments[count_argument], MOST_BYTES);
    arguments[address_argument] += done * item_size;
    arguments[count_argument] = count - done;
    return done < count;
}

struct parts {
    uint64_t address, count;
};

/* The rest of the part in which the call stopped is one step, and the parts after it are another. */
static bool split_parts(const struct vms_caller *caller, struct parts all, struct vms_continuation *rest,
                        struct parts steps[2])
{
    struct iovec parts[IOV_MAX];
    uint64_t done = (uint64_t)rest->done, index = 0;
    if (all.count > IOV_MAX || done >= MOST_BYTES ||
        vms_target_read(caller->target, all.address, parts, all.count * sizeof *parts) != all.count * sizeof *parts)
        return false;
    for (; index < all.count && parts[index].iov_len <= done; index++)
        done -= parts[index].iov_len;
    if (index == all.count)
        return false;
    rest->rest_of_part = (struct iovec){(void *)((uintptr_t)parts[index].iov_base + done), parts[index].iov_len - done};
    steps[0] = (struct parts){VMS_ADDRESS_IN(rest, rest_of_part), 1};
    steps[1] = (struct parts){all.address + (index + 1) * sizeof *parts, all.count - index - 1};
    rest->steps[1] = rest->steps[0];
    if (steps[1].count)
        rest->steps[0].whole = (int64_t)rest->rest_of_part.iov_len;
    return true;
}

static bool advance_vector(const struct vms_caller *caller, struct vms_continuation *rest)
{
    struct parts steps[2];
    if (!split_parts(caller, (struct parts){rest->call.arguments[1], rest->call.arguments[2]}, rest, steps))
        return false;
    for (size_t i = 0; i < VMS_COUNT(steps); i++) {
        rest->steps[i].arguments[1] = steps[i].address;
        rest->steps[i].arguments[2] = steps[i].count;
    }
    return true;
}

/* An address and control data went with the first bytes. */
static bool advance_message(const struct vms_caller *caller, bool sends, struct vms_continuation *rest)
{
    struct msghdr message;
    struct parts steps[2];
    if (!read_message(caller, &rest->call, &message) || (!sends && message.msg_control) ||
        !split_parts(caller, (struct parts){(uintptr_t)message.msg_iov, (uint64_t)message.msg_iovlen}, rest, steps))
        return false;
    for (size_t i = 0; i < VMS_COUNT(steps); i++) {
        rest->messages[i].msg_iov = (void *)(uintptr_t)steps[i].address;
        rest->messages[i].msg_iovlen = (__typeof__(message.msg_iovlen))steps[i].count;
        rest->steps[i].arguments[1] = VMS_ADDRESS_IN(rest, messages) + i * sizeof message;
    }
    return true;
}

static bool advance_transfer(const struct vms_caller *caller, const struct transfer *transfer,
                             struct vms_continuation *rest)
{
    uint64_t *arguments = rest->steps[0].arguments;
    /* A call that has sent something raises no SIGPIPE, connects once, and gets one notice of completion. */
    if (transfer->sends && transfer->flags_argument != NO_FLAGS)
        arguments[transfer->flags_argument] =
            (flags_of(transfer, &rest->call) & ~(uint64_t)(MSG_FASTOPEN | MSG_ZEROCOPY)) | MSG_NOSIGNAL;
    switch (transfer->shape) {
    case BUFFER:
        if (transfer->flags_argument != NO_FLAGS)
            arguments[4] = arguments[5] = 0; /* the peer's address */
        return advance(rest, 1, 2, 1);
    case VECTOR:
        return advance_vector(caller, rest);
    case MESSAGE:
        return advance_message(caller, transfer->sends, rest);
    case MESSAGES:
        arguments[2] = VMS_MIN((uint32_t)arguments[2], transfer->sends ? IOV_MAX : UINT32_MAX);
        return advance(rest, 1, 2, sizeof(struct mmsghdr));
    case SENDFILE: /* the kernel has moved the offsets on */
        return advance(rest, 0, 3, 0);
    case SPLICE:
        if (transfer->number == SYS_splice) /* once it has moved something, it does not wait for its pipe to fill */
            arguments[5] |= SPLICE_F_NONBLOCK;
        return advance(rest, 0, 4, 0);
    default:
        return false;
    }
}

/* The calls that count something other than a descriptor's bytes. A wait for events that has a timeout may rightly end
 * with too few, so it goes on only if it is known to have been woken by the stop. */
static bool advance_other(const struct vms_caller *caller, struct vms_continuation *rest)
{
    uint64_t *arguments = rest->steps[0].arguments, done = (uint64_t)rest->done;
    switch (rest->call.number) {
    case SYS_getrandom:
        return done && advance(rest, 0, 1, 1);
    case SYS_io_getevents: /* context, least, most, events */
    case SYS_io_pgetevents:
        if (!caller->was_asleep || !done || done >= arguments[1])
            return false;
        arguments[1] -= done;
        return advance(rest, 3, 2, AIO_EVENT_SIZE);
    case VMS_IO_URING_ENTER: /* ring, to submit, least, flags; it returns the number submitted */
        if (!caller->was_asleep || done != (uint32_t)arguments[1] || !(arguments[3] & RING_GETS_EVENTS))
            return false;
        arguments[1] = 0;
        return true;
    default:
        return false;
    }
}

/* It asks for just the bytes that are lacking, and without a poll: else either would wait for the whole minimum anew.
 * Only a terminal that has a VTIME polls for a single byte. */
static bool read_up_to_least(const struct transfer *transfer, struct vms_continuation *rest,
                             struct vms_awaited *awaited)
{
    int64_t lacking = awaited->descriptor.least_read - rest->done;
    if (transfer->sends || transfer->shape == SPLICE || transfer->shape == MESSAGES || lacking <= 0)
        return false;
    if (transfer->shape == BUFFER)
        rest->steps[0].arguments[2] = VMS_MIN(rest->steps[0].arguments[2], (uint64_t)lacking);
    else
        rest->rest_of_part.iov_len = VMS_MIN(rest->rest_of_part.iov_len, (size_t)lacking);
    rest->steps[0].whole = VMS_LAST_STEP;
    if (awaited->descriptor.kind == VMS_DESCRIPTOR_SOCKET || !awaited->timeout_ns)
        awaited->fd = -1;
    return true;
}

bool vms_transfer_plan_rest(const struct vms_caller *caller, struct vms_continuation *rest, struct vms_awaited *awaited)
{
    const struct transfer *transfer = look_up(&rest->call);
    *awaited = (struct vms_awaited){.fd = -1};
    rest->done = rest->call.result;
    if (!transfer)
        return advance_other(caller, rest);
    if (!rest->done || !may_insist(transfer, &rest->call) || !advance_transfer(caller, transfer, rest) ||
        !vms_transfer_awaited(caller, &rest->call, awaited))
        return false;
    uint64_t flags = flags_of(transfer, &rest->call);
    if (!insists(transfer, flags, awaited) && !read_up_to_least(transfer, rest, awaited))
        return false;
    if ((flags & MSG_PEEK) && !transfer->sends) /* it took nothing */
        *rest = vms_continuation_of(&rest->call);
    return true;
}
