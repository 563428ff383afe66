/* Real programs do their own work under the recorder, and in confined places, with the same results as without. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "tests/support/recording.h"

#define ODD_LIVES TARGET("linux/odd_lives")
/* Each script ends with this. `cat` is a child like the others, and shows that they were recorded. */
#define SAY_IF_RECORDED "\n! cat /proc/self/maps | grep -q memfd:vmsnap || echo recorded"

static bool has_program(const char *name)
{
    return RUN("sh", "-c", "command -v \"$0\"", name).status == 0;
}

static void assert_same_output(const char *commands, const char *expected_part)
{
    const char *script = FORMAT("mkdir \"$0\"; cd \"$0\"; exec 2>&1\n%s" SAY_IF_RECORDED, commands);
    setenv("PATH", FORMAT("/usr/bin:%s", getenv("PATH")), 1);
    const char *bare = RUN_OK("sh", "-ec", script, "bare");
    ASSERT_CONTAINS(bare, expected_part);
    const char *expected = FORMAT("%srecorded\n", bare);
    ck_assert_str_eq(RUN_OK(VMAGENT, "run", "sh", "-ec", script, "exact"), expected);
    ck_assert_str_eq(RUN_OK(VMAGENT, "run", "--sample", "4K", "sh", "-ec", script, "sampled"), expected);
}

START_TEST(git_makes_the_same_history)
{
    SKIP_UNLESS(has_program("git"), "git is not installed");
    assert_same_output("export HOME=. GIT_AUTHOR_DATE='1700000000 +0000' GIT_COMMITTER_DATE='1700000000 +0000'\n"
                       "git init -q -b main; git config user.name a; git config user.email a@example.com\n"
                       "cp -R '" VMS_SOURCE_DIR "/common/base' .; git add .; git commit -qm one\n"
                       "sed -i s/vms_/new_/ base/*.c; git commit -qam two\n"
                       "git repack -adq --threads=2; git fsck; git log --stat; git grep --threads=2 -c new_",
                       "files changed");
}
END_TEST

START_TEST(gcc_makes_the_same_program)
{
    SKIP_UNLESS(has_program("gcc"), "gcc is not installed");
    assert_same_output("printf 'int puts(const char *); int main(void) { return puts(\"built\") < 0; }' >a.c\n"
                       "gcc -O2 a.c; cksum a.out; ./a.out",
                       "built");
}
END_TEST

START_TEST(python_with_threads_forks_and_mappings_gives_the_same_answers)
{
    SKIP_UNLESS(has_program("python3"), "python3 is not installed");
    assert_same_output(
        "PYTHONMALLOC=malloc python3 -W ignore::DeprecationWarning -Sc '\n"
        "import _thread, mmap, os, zlib\n"
        "table = {}; done = _thread.allocate_lock(); done.acquire()\n"
        "def fill(): table.update((str(i), [i] * (i % 9)) for i in range(5000)); done.release()\n"
        "_thread.start_new_thread(fill, ()); done.acquire()\n"
        "area = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE); area.resize(1 << 20); area.write(repr(table).encode())\n"
        "if os.fork(): os.wait()\n"
        "print(\"sum\", zlib.crc32(area))'",
        "sum ");
}
END_TEST

START_TEST(node_with_generated_code_and_collections_gives_the_same_answers)
{
    SKIP_UNLESS(has_program("node"), "node is not installed");
    assert_same_output(
        "node --expose-gc -e '\n"
        "const rows = Array.from({length: 20000}, (_, i) => ({i, text: `row ${i * i}`}));\n"
        "gc();\n"
        "require(\"zlib\").gzip(JSON.stringify(rows), (_, packed) => console.log(\"size\", packed.length))'",
        "size ");
}
END_TEST

/* Redis is one program under several names, and its server's package would also start a service. */
START_TEST(redis_with_jemalloc_and_a_forked_save_holds_the_same_data)
{
    SKIP_UNLESS(has_program("redis-check-rdb"), "redis-tools is not installed");
    assert_same_output(
        "ln -s \"$(command -v redis-check-rdb)\" redis-server\n"
        "./redis-server --port 0 --unixsocket socket --enable-debug-command yes --hz 100 >log &\n"
        "trap \"kill $!\" EXIT; ask() { redis-cli -s socket \"$@\"; }\n"
        "until [ -S socket ]; do sleep 0.02; done\n"
        "ask debug populate 5000; ask eval 'for i = 1, 2000 do redis.call(\"zadd\", \"z\", i, i) end' 0\n"
        "ask bgsave; until [ -f dump.rdb ]; do sleep 0.02; done\n"
        "redis-check-rdb dump.rdb | grep 'keys read'; ask debug digest",
        "5001 keys read");
}
END_TEST

/* Its malloc is built in, and gets its memory from mmap while it holds a lock. */
START_TEST(chromium_and_its_helpers_run_and_their_mappings_have_stacks)
{
    SKIP_UNLESS(has_program("chromium"), "chromium is not installed");
    vms_test_forgo_system_debug_files();
    const char page[] = "<body><script>document.write(`sum ${6 * 7}`)</script>";
    vms_test_write_file("page.html", page, strlen(page));
    ASSERT_CONTAINS(RUN_OK(VMAGENT, "run", "-o", "run.vmsnap", "chromium", "--headless", "--no-sandbox",
                           "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
                           "--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND",
                           FORMAT("--user-data-dir=%s", vms_test_path("profile")), "--dump-dom",
                           FORMAT("file://%s", vms_test_path("page.html"))),
                    "sum 42");
    const char *stacks = RUN_OK(VMCLIENT, "show", "run.vmsnap", "--process", "chromium");
    ASSERT_CONTAINS(stacks, " more on "); /* its helpers */
    ASSERT_CONTAINS(stacks, "[mmap]");
    ASSERT_CONTAINS(stacks, "ChromeMain");
    ASSERT_LACKS(RUN_OK(VMCLIENT, "--json", "show", "run.vmsnap"), "(unreported)");
}
END_TEST

/* In a mount namespace of its own, after the commands. */
static void assert_recorded_after(const char *commands)
{
    SKIP_UNLESS(RUN("unshare", "-rm", "sh", "-ec", commands).status == 0, "this user cannot make such a namespace");
    struct vms_test_process *program = START(
        "unshare", "-rm", "sh", "-ec", FORMAT("%s; exec \"$0\" run \"$1\" many 100000", commands), VMAGENT, ODD_LIVES);
    ASSERT_HOLDS(vms_test_capture(vms_test_ready(program)->pid), "one_of_many", 100000, 800000);
}

START_TEST(the_table_needs_no_room_in_dev_shm)
{
    assert_recorded_after("mount -t tmpfs -o size=64k none /dev/shm");
}
END_TEST

/* The setting is the whole machine's, so only the recorder's reading of it is changed. */
START_TEST(recording_works_as_it_would_under_strict_overcommit)
{
    assert_recorded_after("echo 2 >mode; mount --bind mode /proc/sys/vm/overcommit_memory");
}
END_TEST

/* The filter refuses what Yama does. */
START_TEST(reading_the_heap_needs_no_right_to_trace)
{
    pid_t pid = RECORD(ODD_LIVES, "many", "5")->pid;
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_pidfd_getfd, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
    };
    SKIP_UNLESS(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
                    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){VMS_COUNT(rules), rules}) == 0,
                "this kernel cannot filter system calls");
    ASSERT_HOLDS(vms_test_capture(pid), "one_of_many", 5, 40);
    vms_test_stop_all();
    _exit(EXIT_SUCCESS); /* LeakSanitizer's check at exit needs to trace */
}
END_TEST

VMS_SUITE(git_makes_the_same_history, gcc_makes_the_same_program,
          python_with_threads_forks_and_mappings_gives_the_same_answers,
          node_with_generated_code_and_collections_gives_the_same_answers,
          redis_with_jemalloc_and_a_forked_save_holds_the_same_data,
          chromium_and_its_helpers_run_and_their_mappings_have_stacks, the_table_needs_no_room_in_dev_shm,
          recording_works_as_it_would_under_strict_overcommit, reading_the_heap_needs_no_right_to_trace)
