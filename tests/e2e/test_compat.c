/* Today's programs against what each earlier version wrote and said, which tests/fixtures/compat keeps. */
#include <glob.h>
#include <signal.h>

#include "common/base/spawn.h"
#include "common/base/text.h"
#include "common/net/tcp.h"
#include "tests/support/agent.h"
#include "tests/support/garble.h"
#include "tests/support/holder.h"
#include "tests/support/records.h"
#include "tests/support/suite.h"

#define COMPAT VMS_SOURCE_DIR "/tests/fixtures/compat"

static struct vms_error err;

static char **find(const char *pattern)
{
    glob_t found;
    ck_assert_msg(glob(pattern, 0, NULL, &found) == 0, "nothing matches %s", pattern);
    char **paths = vms_arena_alloc(&vms_test_arena, found.gl_pathc + 1, sizeof *paths);
    for (size_t i = 0; i < found.gl_pathc; i++)
        paths[i] = FORMAT("%s", found.gl_pathv[i]);
    globfree(&found);
    return paths;
}

/* Runs the check in a copy of each version's folder. */
static void for_each_version(void (*check)(void))
{
    for (char **version = find(COMPAT "/v*"); *version; version++) {
        RUN_OK("cp", "-R", *version, ".");
        RUN_OK("chmod", "-R", "u+w,go=", vms_basename(*version));
        ck_assert_int_eq(chdir(vms_basename(*version)), 0);
        setenv("VMSNAP_HOME", vms_test_path("client"), 1);
        check();
        ck_assert_int_eq(chdir(".."), 0);
    }
}

/* Members may be added, and what is said to people may be reworded. */
static bool covers(json_t *now, json_t *then) // NOLINT(misc-no-recursion): as deep as the fixture
{
    const char *key;
    size_t index;
    json_t *item;
    json_object_foreach(then, key, item)
    {
        bool is_prose = !strcmp(key, "hint") || !strcmp(key, "why") || !strcmp(key, "message");
        json_t *kept = json_object_get(now, key);
        ck_assert_msg(kept && (is_prose || covers(kept, item)), "\"%s\" was %.900s, and is %.900s", key,
                      json_dumps(item, JSON_ENCODE_ANY), kept ? json_dumps(kept, JSON_ENCODE_ANY) : "gone");
    }
    json_array_foreach(then, index, item)
    {
        if (!covers(json_array_get(now, index), item))
            return false;
    }
    return json_is_object(then) ||
           (json_is_array(then) ? json_array_size(now) == json_array_size(then) : json_equal(now, then));
}

/* The file has a command's words in quotes, and then the rows that it printed. */
static void assert_same_output(const char *path)
{
    char *words = vms_test_read_file(path, NULL), *rows = strchr(words, '\n');
    *rows++ = '\0';
    const char *argv[16] = {VMCLIENT, "--json"};
    size_t count = 2;
    for (char *word = strtok(words, "\" "); word; word = strtok(NULL, "\" "))
        argv[count++] = word;
    struct vms_test_result result = vms_test_finish(vms_test_start(argv), 0);
    json_t *then = vms_test_json_lines(rows), *now = vms_test_json_lines(result.status ? result.err : result.out);
    ck_assert_uint_gt(json_array_size(then), 0);
    for (size_t i = 0; i < json_array_size(then); i++) {
        ck_assert_msg(i < json_array_size(now), "%s: row %zu is gone", path, i);
        covers(json_array_get(now, i), json_array_get(then, i));
    }
}

static void check_files(void)
{
    for (char **view = find("views/*.json"); *view; view++)
        assert_same_output(*view);
}

START_TEST(old_files_show_the_same_figures)
{
    for_each_version(check_files);
}
END_TEST

/* The client keeps all that it knew of the agent but its port. */
static void move_agent_to(const char *address)
{
    static const char path[] = "client/known_agents.json";
    json_auto_t *known = json_load_file(path, 0, NULL);
    json_object_set_new(vms_test_at(known, "agents.0"), "address", json_string(address));
    ck_assert_int_eq(json_dump_file(known, path, 0), 0);
}

static struct vms_test_agent start_on_old_state(void)
{
    struct vms_test_agent agent = {.process = START(VMAGENT, "--state", "agent", "--listen", "127.0.0.1:0")};
    agent.address = vms_test_await(agent.process, "listening on ");
    agent.fingerprint = strtok(RUN_OK(VMAGENT, "key", "--state", "agent"), "\n");
    move_agent_to(agent.address);
    return agent;
}

static void check_store(void)
{
    /* Once with its own index, and once with one that is rebuilt from the files. */
    for (int round = 0; round < 2; round++) {
        struct vms_test_agent agent = start_on_old_state();
        for (char **output = find("exchanges/stored-*.json"); *output; output++)
            assert_same_output(*output);
        RUN_OK(VMCLIENT, "download", "after", "-o", "again.vmsnap");
        RUN_OK("cmp", "again.vmsnap", "single.vmsnap");
        json_t *watches = CLIENT_JSON("watches");
        ck_assert_str_eq(vms_test_text(watches, "0.name"), "left");
        ck_assert_uint_eq(vms_test_number(watches, "0.every_ns"), 3600 * VMS_SECOND);
        ck_assert_uint_eq(vms_test_number(CLIENT_JSON("agents"), "0.store.quota"), 1 << 30);
        ck_assert_int_eq(vms_test_finish(agent.process, SIGTERM).status, 0);
        ck_assert_int_eq(unlink("agent/store/index.sqlite"), 0);
    }
}

START_TEST(old_stores_keys_and_watches_are_served)
{
    for_each_version(check_store);
}
END_TEST

/* One request, and the records that answered it. */
struct call {
    Vms__Request *request;
    const struct vms_record *asked, *answers, *end;
};
typedef VMS_VEC(struct call) call_list;

static Vms__Reply *reply_in(const struct vms_record *record)
{
    Vms__Reply *reply = NULL;
    if (record->kind == VMS_RECORD_MESSAGE)
        ASSERT_OK(vms_record_message(record, &vms__reply__descriptor, &vms_test_arena, &reply, &err));
    return reply;
}

static bool closes(const Vms__Reply *reply)
{
    return reply && (reply->kind_case == VMS__REPLY__KIND_DONE || reply->kind_case == VMS__REPLY__KIND_ERROR);
}

static void load_calls(const char *path, call_list *calls)
{
    size_t size;
    const char *bytes = vms_test_read_file(path, &size);
    VMS_AUTO_VEC vms_test_records split = {0};
    vms_test_split_records(bytes, size, &split);
    struct vms_record *records = vms_arena_alloc(&vms_test_arena, split.count, sizeof *records);
    memcpy(records, split.items, split.count * sizeof *records);
    for (const struct vms_record *at = records; at < records + split.count;) {
        struct call call = {.asked = at, .answers = at + 1};
        ASSERT_OK(vms_record_message(at++, &vms__request__descriptor, &vms_test_arena, &call.request, &err));
        while (!closes(reply_in(at++)))
            continue;
        call.end = at;
        vms_vec_push(calls, call);
    }
}

static size_t count_of(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field)
{
    const char *quantifier = (const char *)message + field->quantifier_offset;
    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        return *(const size_t *)quantifier;
    if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
        return *(const uint32_t *)quantifier == field->id;
    return field->quantifier_offset ? *(const protobuf_c_boolean *)quantifier != 0
                                    : *(void *const *)((const char *)message + field->offset) != NULL;
}

static const void *value_of(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field, size_t index)
{
    const char *values = (const char *)message + field->offset;
    return (field->label == PROTOBUF_C_LABEL_REPEATED ? *(char *const *)values : values) +
           index * vms_test_field_width(field);
}

/* Every field that was there is there still, with the same value. */
static void assert_fields_kept(const ProtobufCMessage *now, const ProtobufCMessage *then) // NOLINT(misc-no-recursion)
{
    for (unsigned i = 0; i < then->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &then->descriptor->fields[i];
        for (size_t k = 0; k < count_of(then, field); k++) {
            ck_assert_msg(k < count_of(now, field), "%s.%s is gone", then->descriptor->name, field->name);
            const void *a = value_of(now, field, k), *b = value_of(then, field, k);
            if (field->type == PROTOBUF_C_TYPE_MESSAGE)
                assert_fields_kept(*(ProtobufCMessage *const *)a, *(ProtobufCMessage *const *)b);
            else if (field->type == PROTOBUF_C_TYPE_STRING)
                ck_assert_str_eq(*(char *const *)a, *(char *const *)b);
            else
                ck_assert_msg(
                    !memcmp(a, b, field->type == PROTOBUF_C_TYPE_BYTES ? sizeof(size_t) : vms_test_field_width(field)),
                    "%s.%s has changed", then->descriptor->name, field->name);
        }
    }
}

static void assert_hello_kept(const Vms__Hello *now, const Vms__Hello *then)
{
    ck_assert_str_eq(now->client_name, then->client_name);
    for (size_t i = 0; i < then->n_features; i++) {
        size_t k = 0;
        while (k < now->n_features && strcmp(now->features[k], then->features[i]) != 0)
            k++;
        ck_assert_msg(k < now->n_features, "the feature %s is gone", then->features[i]);
    }
}

/* The recorded process is long gone, so requests for it go to one that runs now. */
static void aim_at(Vms__Request *request, const char *name)
{
    const ProtobufCMessage *message = &request->hello->base; /* whichever member it is */
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(message->descriptor, "selector");
    if (field && count_of(message, field))
        (*(Vms__ProcessSelector *const *)value_of(message, field, 0))->by_name = vms_borrow(name);
    if (request->kind_case == VMS__REQUEST__KIND_LIST_PROCESSES)
        request->list_processes->pattern = vms_borrow(name);
}

/* The kinds that the recording lacks are those that its client would skip, or can do without. */
static const struct vms_record *find_answer(const struct vms_record *from, const struct vms_record *end,
                                            const Vms__Reply *like)
{
    for (; from < end; from++) {
        const Vms__Reply *reply = reply_in(from);
        if (like ? reply && reply->kind_case == like->kind_case : !reply)
            return from;
    }
    return NULL;
}

static void assert_answer_kept(const struct vms_record *now, const struct vms_record *then, bool is_live)
{
    const Vms__Reply *reply = reply_in(now), *old = reply_in(then);
    if (!reply)
        ck_assert(is_live || (now->size == then->size && !memcmp(now->data, then->data, now->size)));
    else if (reply->kind_case == VMS__REPLY__KIND_HELLO)
        assert_hello_kept(reply->hello, old->hello);
    else if (reply->kind_case == VMS__REPLY__KIND_ERROR)
        ck_assert_int_eq(reply->error->code, old->error->code);
    else if (!is_live)
        assert_fields_kept(&reply->base, &old->base);
    else if (reply->kind_case == VMS__REPLY__KIND_SNAPSHOT)
        ck_assert_uint_eq(reply->snapshot->summary->header->n_required_features, 0);
}

static void replay_call(struct vms_connection *agent, const struct call *call, bool is_live)
{
    VMS_AUTO_VEC vms_test_records heard = {0};
    ASSERT_OK(is_live ? vms_connection_send(agent, call->request, &err)
                      : vms_connection_send_record(agent, call->asked, &err));
    for (struct vms_record record; !heard.count || !closes(reply_in(&record)); vms_vec_push(&heard, record)) {
        ASSERT_OK(vms_connection_receive(agent, VMS_PEER_TIMEOUT, &record, &err));
        record.data = vms_arena_copy(&vms_test_arena, record.data, record.size);
    }
    const struct vms_record *next = heard.items, *end = heard.items + heard.count;
    for (const struct vms_record *then = call->answers; then < call->end; then++) {
        const Vms__Reply *old = reply_in(then);
        /* How many batches a live process fills is its own affair. */
        if (old ? old->kind_case == VMS__REPLY__KIND_PROGRESS : is_live && !then->last)
            continue;
        next = find_answer(next, end, old);
        const Vms__Reply *last = reply_in(end - 1);
        ck_assert_msg(next, "%s lacks its answer %d: %s", call->request->hello->base.descriptor->name,
                      (int)(then - call->answers),
                      last->kind_case == VMS__REPLY__KIND_ERROR ? last->error->message : "");
        assert_answer_kept(next++, then, is_live);
    }
}

static void replay_to_agent(const struct vms_test_agent *agent, const char *pattern, const char *live_process)
{
    for (char **path = find(pattern); *path; path++) {
        VMS_AUTO_VEC call_list calls = {0};
        VMS_SCOPED(vms_connection_release) struct vms_connection *connection = vms_test_agent_dial(agent);
        load_calls(*path, &calls);
        VMS_EACH(call, &calls) {
            if (live_process)
                aim_at(call->request, live_process);
            replay_call(connection, call, live_process != NULL);
        }
    }
}

static void check_old_client(void)
{
    struct vms_test_agent agent = start_on_old_state();
    struct vms_test_holder holder = vms_test_holder_start(true, 0);
    replay_to_agent(&agent, "exchanges/stored-*.records", NULL);
    replay_to_agent(&agent, "exchanges/live-*.records", holder.name);
    vms_test_finish(holder.process, 0);
}

START_TEST(an_old_client_gets_the_answers_that_it_knows)
{
    SKIP_UNLESS(strcmp(RUN_OK("id", "-un"), "nobody\n") != 0, "the fixture's configuration denies this user");
    for_each_version(check_old_client);
}
END_TEST

struct old_agent {
    struct vms_identity *identity;
    struct vms_listener *listener;
    call_list calls;
    size_t next;
};

/* What was not recorded is refused, as an old agent refuses what it does not know. */
static bool answer_as_recorded(struct old_agent *agent, struct vms_connection *client)
{
    struct vms_error err = {0};
    struct vms_record record;
    Vms__Request *request;
    if (!vms_connection_receive(client, VMS_PEER_TIMEOUT, &record, &err) ||
        !vms_record_message(&record, &vms__request__descriptor, &vms_test_arena, &request, &err))
        return false;
    for (size_t i = agent->next; i < agent->calls.count; i++) {
        const struct call *call = &agent->calls.items[i];
        if (call->request->kind_case != request->kind_case)
            continue;
        if (request->kind_case != VMS__REQUEST__KIND_HELLO)
            assert_fields_kept(&request->base, &call->request->base);
        agent->next = i + 1;
        for (const struct vms_record *answer = call->answers; answer < call->end; answer++)
            vms_connection_send_record(client, answer, &err);
        return true;
    }
    return vms_connection_send_error(client, &(struct vms_error){.code = VMS_ERR_UNSUPPORTED}, &err);
}

static bool admit_anyone(void *context, const struct vms_fingerprint *key, struct vms_error *refusal)
{
    (void)context, (void)key, (void)refusal;
    return true;
}

/* Serves one client in a process of its own, so that it shares no memory with the test. */
static void be_old_agent(const char *path, int port_out)
{
    struct old_agent agent = {0};
    struct vms_address address = {"127.0.0.1", 0};
    load_calls(path, &agent.calls);
    ASSERT_OK(vms_identity_load("agent", VMS_AGENT_KEY_FILE, &agent.identity, &err));
    ASSERT_OK(vms_listener_open(&address, &agent.listener, &err));
    ck_assert_int_eq(write(port_out, &address, sizeof address), sizeof address);
    struct vms_connection *client;
    ASSERT_OK(
        vms_connection_accept(vms_listener_accept(agent.listener), agent.identity, admit_anyone, NULL, &client, &err));
    while (answer_as_recorded(&agent, client))
        continue;
    _exit(EXIT_SUCCESS);
}

static void check_old_agent(void)
{
    for (char **path = find("exchanges/*.records"); *path; path++) {
        struct vms_address address;
        int port[2];
        ck_assert_int_eq(pipe(port), 0);
        pid_t pid = fork();
        if (!pid)
            be_old_agent(*path, port[1]);
        close(port[1]);
        ck_assert_int_eq(read(port[0], &address, sizeof address), sizeof address);
        close(port[0]);
        move_agent_to(FORMAT("127.0.0.1:%d", address.port));
        assert_same_output(FORMAT("%.*sjson", (int)(strlen(*path) - strlen("records")), *path));
        ck_assert_int_eq(vms_wait(pid), 0);
    }
}

START_TEST(todays_client_understands_an_old_agent)
{
    for_each_version(check_old_agent);
}
END_TEST

START_TEST(the_protocol_only_gains_fields)
{
    const char *today = "\n", *lister = COMPAT "/fields.awk";
    for (char **proto = find(VMS_SOURCE_DIR "/proto/*.proto"); *proto; proto++)
        today = FORMAT("%s%s", today, RUN_OK("awk", "-f", lister, *proto));
    ASSERT_LACKS(today, ": required ");
    for (char **frozen = find(COMPAT "/v*/fields.txt"); *frozen; frozen++) {
        for (char *line = strtok(vms_test_read_file(*frozen, NULL), "\n"); line; line = strtok(NULL, "\n"))
            ck_assert_msg(strstr(today, FORMAT("\n%s\n", line)), "proto/ no longer has \"%s\"", line);
    }
}
END_TEST

VMS_SUITE(old_files_show_the_same_figures, old_stores_keys_and_watches_are_served,
          an_old_client_gets_the_answers_that_it_knows, todays_client_understands_an_old_agent,
          the_protocol_only_gains_fields)
