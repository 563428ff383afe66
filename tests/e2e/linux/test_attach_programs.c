/* Attaching to real programs while they work. Each server listens only on a socket in the scratch folder. */
#include "tests/support/linux/attaching.h"

#define NEED_PROGRAM(name) SKIP_UNLESS(RUN("sh", "-c", "command -v " name).status == 0, name " is not installed")

/* A client that checks each answer until its input is closed. The script defines ask(n). */
#define LOAD(script)                                                                \
    vms_test_ready(START("python3", "-uc",                                          \
                         "import select, socket, sys\n"                             \
                         "s = socket.socket(socket.AF_UNIX); s.connect('socket')\n" \
                         "f = s.makefile('rb')\n" script "\n"                       \
                         "ask(0); print('ready'); n = 0\n"                          \
                         "while not select.select([0], [], [], 0)[0]: n += 1; ask(n)\n"))

static void await_socket(void)
{
    WAIT_UNTIL(RUN("python3", "-c", "import socket; socket.socket(socket.AF_UNIX).connect('socket')").status == 0);
}

static bool has_stack_with(pid_t pid, const char *function)
{
    const struct vms_test_heap *heap = vms_test_capture(pid);
    VMS_EACH(block, &heap->blocks)
        if (block->stack && strstr(vms_test_stack(heap, block), function))
            return true;
    return false;
}

/* The last recording must come to have a block from that function. */
static void attach_repeatedly(const struct vms_test_process *program, const char *function)
{
    for (int round = 0; round < 3; round++) {
        round == 1 ? RUN_OK(VMCLIENT, "attach", PID(program), "--sample", "4K")
                   : RUN_OK(VMCLIENT, "attach", PID(program));
        WAIT_UNTIL(round < 2 || has_stack_with(program->pid, function));
        RUN_OK(VMCLIENT, "detach", PID(program));
    }
}

static void assert_ends_well(struct vms_test_process *program, int signal_number)
{
    struct vms_test_result result = vms_test_finish(program, signal_number);
    ck_assert_msg(result.status == 0, "status %d: %s", result.status, result.err);
}

START_TEST(redis_with_jemalloc_keeps_answering)
{
    NEED_TO_ATTACH();
    NEED_PROGRAM("redis-check-rdb");
    RUN_OK("sh", "-c", "ln -s \"$(command -v redis-check-rdb)\" redis-server");
    struct vms_test_process *server = START("./redis-server", "--port", "0", "--unixsocket", "socket", "--save", "");
    await_socket();
    struct vms_test_process *load = LOAD("def ask(n):\n"
                                         "    v = b'%d' % n * 50\n"
                                         "    s.sendall(b'set k%d %s\\r\\nget k%d\\r\\n' % (n % 5000, v, n % 5000))\n"
                                         "    assert [f.readline() for i in range(3)][2] == v + b'\\r\\n'");
    attach_repeatedly(server, "readQueryFromClient;");
    assert_ends_well(load, 0);
    assert_ends_well(server, SIGTERM);
}
END_TEST

START_TEST(memcached_keeps_answering)
{
    NEED_TO_ATTACH();
    NEED_PROGRAM("memcached");
    struct vms_test_process *server = START("memcached", "-u", "root", "-s", "socket", "-m", "512");
    await_socket();
    struct vms_test_process *load =
        LOAD("def ask(n):\n"
             "    v = b'%d' % n * 200\n"
             "    s.sendall(b'set k%d 0 0 %d\\r\\n%s\\r\\nget k%d\\r\\n' % (n, len(v), v, n))\n"
             "    assert [f.readline() for i in range(4)][2] == v + b'\\r\\n'");
    attach_repeatedly(server, "event_base_loop;");
    assert_ends_well(load, 0);
    assert_ends_well(server, SIGTERM);
}
END_TEST

START_TEST(nginx_keeps_answering)
{
    NEED_TO_ATTACH();
    NEED_PROGRAM("nginx");
    const char *settings = FORMAT("daemon off; master_process off; pid pid; error_log stderr; events {}\n"
                                  "http { access_log off; keepalive_requests 100000000; client_body_temp_path t;\n"
                                  "proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;\n"
                                  "server { listen unix:socket; return 200 \"$request_uri\\n\"; } }\n");
    vms_test_write_file("nginx.conf", settings, strlen(settings));
    struct vms_test_process *server = START("nginx", "-p", vms_test_path(""), "-c", "nginx.conf", "-e", "stderr");
    await_socket();
    struct vms_test_process *load = LOAD("held = []\n"
                                         "def ask(n):\n"
                                         "    if n % 100 == 0:\n"
                                         "        held[:-50] = []; held.append(socket.socket(socket.AF_UNIX))\n"
                                         "        held[-1].connect('socket')\n"
                                         "    s.sendall(b'GET /%d HTTP/1.1\\r\\nHost: a\\r\\n\\r\\n' % n)\n"
                                         "    while f.readline() not in (b'\\r\\n', b''): pass\n"
                                         "    assert f.readline() == b'/%d\\n' % n");
    attach_repeatedly(server, "ngx_event_accept;");
    assert_ends_well(load, 0);
    assert_ends_well(server, SIGTERM);
}
END_TEST

START_TEST(python_keeps_its_results_in_several_threads)
{
    NEED_TO_ATTACH();
    SKIP_UNLESS(access("/usr/bin/python3", X_OK) == 0, "python3 is not installed");
    struct vms_test_process *program =
        vms_test_ready(START("/usr/bin/python3", "-uc",
                             "import json, os, sys, threading\n"
                             "def work():\n"
                             "    kept = []\n"
                             "    while True:\n"
                             "        rows = [{'n': n, 'text': 'x' * n} for n in range(800)]\n"
                             "        if json.loads(json.dumps(rows)) != rows: os._exit(1)\n"
                             "        kept = kept[-2:] + [rows]\n"
                             "for i in range(2): threading.Thread(target=work, daemon=True).start()\n"
                             "print('ready'); sys.stdin.read(); os._exit(0)\n"));
    attach_repeatedly(program, "_PyEval_EvalFrameDefault;");
    assert_ends_well(program, 0);
}
END_TEST

START_TEST(node_keeps_its_results)
{
    NEED_TO_ATTACH();
    NEED_PROGRAM("node");
    struct vms_test_process *program = vms_test_ready(
        START("node", "-e",
              "let kept = [], n = 0;\n"
              "setInterval(() => {\n"
              "    kept = [...kept.slice(-50), Buffer.alloc(20000, ++n % 256)];\n"
              "    if (kept.some((b, i) => b[19999] != (n - kept.length + 1 + i) % 256)) process.exit(1);\n"
              "}, 1);\n"
              "process.stdin.on('end', () => process.exit(0)).resume(); console.log('ready')"));
    attach_repeatedly(program, "ArrayBuffer");
    assert_ends_well(program, 0);
}
END_TEST

VMS_SUITE(redis_with_jemalloc_keeps_answering, memcached_keeps_answering, nginx_keeps_answering,
          python_keeps_its_results_in_several_threads, node_keeps_its_results)
