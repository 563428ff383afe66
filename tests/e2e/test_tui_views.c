/* Drives each view in tmux, over snapshots whose every figure is known. */
#include <fcntl.h>
#include <poll.h>

#include "common/base/file.h"
#include "common/snapshot/encoder.h"
#include "common/snapshot/file_writer.h"
#include "tests/support/made_snapshot.h"
#include "tests/support/suite.h"
#include "tests/support/tmux.h"
#include "viewer/tui/chrome.h"
#include "viewer/tui/dispatch.h"

#define KIB UINT64_C(1024)
#define HEAP_START UINT64_C(0x10000000)
enum { POINTS = 4, CLICK = 0, WHEEL_UP = 64 };

static void add_region(struct vms_builder *builder, uint64_t start, uint64_t size, const char *type,
                       Vms__Category category, const char *detail)
{
    Vms__Region region = VMS__REGION__INIT;
    VMS_SET(&region, start, start);
    VMS_SET(&region, size, size);
    VMS_SET(&region, resident, size / 2);
    VMS_SET(&region, dirty, size / 4);
    VMS_SET(&region, swapped, 0);
    VMS_SET(&region, category, category);
    region.type = vms_borrow(type);
    region.detail = vms_borrow(detail);
    region.protection = vms_borrow("rw-");
    vms_builder_region(builder, &region);
}

/* cache_put grows by 64 KiB a point. load_config is freed after the first, and a file is mapped at the second only. */
static void add_point(struct vms_builder *builder, uint64_t point)
{
    Vms__Header header = VMS__HEADER__INIT;
    VMS_SET(&header, time_ns, (1700000000 + 10 * point) * VMS_SECOND);
    VMS_SET(&header, with_contents, true);
    vms_builder_header(builder, &header);
    vms_test_add_process(builder, 42, "server", (point + 2) * KIB * KIB);
    vms_builder_missing(builder, "symbols", "libodd is stripped", "install its debug files");
    vms_builder_region_source(builder, "smaps");
    add_region(builder, 0x400000, 128 * KIB, "text", VMS__CATEGORY__CODE, "/opt/app/server");
    add_region(builder, HEAP_START, 1024 * KIB, "malloc", VMS__CATEGORY__HEAP, NULL);
    if (point == 1)
        add_region(builder, 0x7f0000000000, 256 * KIB, "file", VMS__CATEGORY__MAPPED, "/data/index.db");
    add_region(builder, 0x7ffc00000000, 64 * KIB, "main stack", VMS__CATEGORY__STACK, NULL);

    struct vms_block block = {.address = HEAP_START,
                              .size = 16,
                              .age_ns = 3 * VMS_SECOND,
                              .thread = vms_builder_thread(builder, 7, "worker"),
                              .block_class = vms_builder_class(builder, "Greeting")};
    block.stack = vms_test_add_stack(builder, "malloc;say_\033[31m日本;main");
    vms_builder_block(builder, &block);
    block = (struct vms_block){.address = HEAP_START + 4 * KIB, .size = 32 * KIB, .age_ns = VMS_SECOND};
    block.stack = vms_test_add_stack(builder, "malloc;load_config;main");
    vms_test_add_blocks(builder, block, !point);
    block = (struct vms_block){.address = HEAP_START + 512 * KIB, .size = KIB, .age_ns = VMS_SECOND};
    block.stack = vms_test_add_stack(builder, "malloc;cache_put;serve;main");
    vms_test_add_blocks(builder, block, 64 * (point + 1));
    vms_test_add_heap(builder, VMS_UNKNOWN);
    vms_builder_contents(builder, HEAP_START, 0, "hello, world\n\0\0", 16);
    vms_builder_pages(builder, HEAP_START + 512 * KIB, (const uint8_t[]){point == 2 ? 5 : 1, 2}, 2);
    vms_test_snapshot_end(builder);
}

static void make_series(void)
{
    struct vms_builder *builder = vms_test_file_begin("series.vmsnap");
    for (uint64_t point = 0; point < POINTS; point++)
        add_point(builder, point);
    vms_test_file_finish();
}

static void start(int columns, int rows, const char *settings)
{
    make_series();
    vms_test_tmux_start(columns, rows, FORMAT("%s $VMCLIENT tui ./series.vmsnap", settings));
    SHOWS("server (pid 42)");
}

static void quit(void)
{
    PRESS("q");
    vms_test_tmux_finish(0);
}

START_TEST(the_overview_and_the_timeline_give_exact_figures_and_changes)
{
    start(140, 40, "");
    SHOWS("5.0 MiB", "257 blocks", "cache_put ← serve ← main", "symbols: libodd is stripped",
          "install its debug files");
    PRESS("2");
    SHOWS("@3 at 30s", "262,160 B", "5,242,880 B", "highest total ◆", "extra        unknown");
    PRESS("g", "b", "l", "l");
    SHOWS("@2 at 20s", "vs @0", "+96.0 KiB", "+2.0 MiB");
    PRESS("<", "Space");
    SHOWS("@3 at 30s", "+160.0 KiB");
    PRESS("+");
    SHOWS("15s");
    PRESS("0", "c", "5");
    SHOWS("200.0 KiB");
    vms_test_tmux_click(CLICK, "B━");
    SHOWS("@0 at 0");
    PRESS("?");
    SHOWS("show or hide a curve", "make this snapshot the baseline");
    PRESS("x");
    quit();
}
END_TEST

START_TEST(regions_have_lifetimes_and_can_be_sorted_and_hidden)
{
    start(140, 40, "");
    vms_test_tmux_click(CLICK, "3 Regions");
    SHOWS("index.db", "malloc 0x10000000-0x10100000 rw-", "from @0 to @3", "3 regions");
    vms_test_tmux_click(CLICK, "index.db");
    SHOWS("/data/index.db", "from @1 to @1", "128.0 KiB resident", "4 regions");
    vms_test_tmux_click(CLICK, "START");
    SHOWS("text 0x400000-0x420000");
    PRESS("G", "+", "+", "+");
    ASSERT_LACKS(SHOWS("main stack 0x7ffc00000000", "main stack 64.0 KiB"), "malloc 1.0 MiB");
    PRESS("0", "c", "3");
    ASSERT_LACKS(SHOWS("3 regions"), "malloc");
    quit();
}
END_TEST

START_TEST(the_atlas_zooms_searches_flips_and_compares)
{
    start(140, 40, "");
    PRESS("4");
    SHOWS("callers first");
    PRESS("End");
    SHOWS("cache_put  app.c:7", "262,144 B", "256 blocks");
    PRESS("k", "Enter");
    SHOWS("all › main › serve");
    PRESS("0", "/", "SAY", "Enter");
    SHOWS("/SAY: 1 frame, 16 B", "all › main › say_\\x1b[31m日本");
    PRESS("Escape");
    HIDES("/SAY");
    PRESS("f");
    SHOWS("callees first");
    PRESS("f", "<", "b", ">");
    SHOWS("Top growth", "+192.0 KiB cache_put", "load_conf", "-32.0 KiB", "callers first");
    PRESS("e");
    SHOWS("+196,608 B");
    quit();
}
END_TEST

START_TEST(the_frame_table_folds_and_opens_blocks_and_their_bytes)
{
    start(140, 40, "");
    PRESS("5");
    SHOWS("5 rows", "cache_put app.c:7");
    PRESS("c");
    SHOWS("2 rows", "▸ main");
    PRESS("j", "l");
    SHOWS("4 rows", "▸ serve");
    PRESS("e", "d", "1", "Enter");
    SHOWS("2 rows, to depth 1 of 3");
    PRESS("e", "/", "say", "Enter");
    ASSERT_LACKS(SHOWS("3 rows", "▾ main"), "cache_put");
    PRESS("Enter");
    SHOWS("1 block, 16 B", "0x10000000", "3s 7 worker", "Greeting");
    PRESS("Enter");
    SHOWS("68 65 6c 6c 6f 2c 20 77", "hello, world....");
    PRESS("h", "h");
    SHOWS("3 rows");
    quit();
}
END_TEST

START_TEST(the_map_tells_what_is_under_the_cursor_in_every_colouring_and_layout)
{
    start(140, 40, "");
    PRESS("6");
    SHOWS("By category, Hilbert curve");
    PRESS("/", "10080000", "Enter");
    SHOWS("0x10080000 in ■ malloc", "block 0x10080000, 1.0 KiB", "cache_put app.c:7");
    PRESS("+", "+", "v");
    SHOWS("rows", "zoom ×4", "0x10080000 in");
    PRESS("c", "v");
    SHOWS("By page state, blocks", "1/1 resident, changed");
    PRESS("0", "c", ",", ",", "b", ">");
    SHOWS("By block", "■ freed", "@3/3");
    PRESS("/", "7f0000001000", "Enter");
    SHOWS("released in ■ file");
    vms_test_tmux_click(WHEEL_UP, "]");
    SHOWS("zoom ×2");
    quit();
}
END_TEST

START_TEST(regions_and_the_map_name_their_process_and_never_show_another_in_its_place)
{
    static const char *const names[] = {"server", "renderer", "network"};
    struct vms_builder *builder = vms_test_file_begin("tree.vmsnap");
    for (int point = 0; point < 2; point++) {
        vms_test_snapshot_begin(builder, false);
        /* The renderer ends, and the network process moves up to its place. */
        for (int i = 0; i < 3; i += 1 + point) {
            vms_test_add_process(builder, 42 + (uint64_t)i, names[i], KIB * KIB);
            vms_builder_region_source(builder, "smaps");
            add_region(builder, HEAP_START, 4 * KIB, "text", VMS__CATEGORY__CODE, FORMAT("/%s.so", names[i]));
            add_region(builder, 2 * HEAP_START, 2016 * KIB, "stack", VMS__CATEGORY__STACK, NULL);
            vms_builder_pages(builder, HEAP_START,
                              (const uint8_t[]){VMS_PAGE_RESIDENT | (i == 1 ? VMS_PAGE_CHANGED : 0)}, 1);
        }
        vms_test_snapshot_end(builder);
    }
    vms_test_file_finish();
    vms_test_tmux_start(80, 24, "$VMCLIENT tui ./tree.vmsnap");
    SHOWS("server (pid 42)");
    PRESS("3", "<");
    SHOWS("Process 1 of 3: server (pid 42)", "server.so", "1008.0 KiB ■");
    vms_test_tmux_click(CLICK, "P next");
    SHOWS("Process 2 of 3: renderer (pid 43)", "renderer.so");
    PRESS(">");
    ASSERT_LACKS(SHOWS("This snapshot has no process 43"), "server.so");
    PRESS("6");
    SHOWS("This snapshot has no process 43");
    PRESS("P", "P");
    SHOWS("Process 2 of 2: network (pid 44)", "Hilbert");
    PRESS("c", "/", "10000000", "Enter");
    SHOWS("0x10000000 1/1 resident in", "network.so");
    quit();
}
END_TEST

START_TEST(the_map_gives_a_raw_mapping_its_own_stack_and_no_block_of_another_region)
{
    struct vms_builder *builder = vms_test_file_begin("mapped.vmsnap");
    vms_test_snapshot_begin(builder, false);
    vms_test_add_process(builder, 42, "server", VMS_UNKNOWN);
    vms_builder_region_source(builder, "smaps");
    add_region(builder, HEAP_START, 64 * KIB, "malloc", VMS__CATEGORY__HEAP, NULL);
    add_region(builder, HEAP_START + 64 * KIB, 64 * KIB, "malloc", VMS__CATEGORY__HEAP, NULL);
    add_region(builder, 0x7f0000000000, 128 * KIB, "anonymous", VMS__CATEGORY__MAPPED, NULL);
    struct vms_block block = {
        .address = HEAP_START, .size = KIB, .stack = vms_test_add_stack(builder, "cache_put;main")};
    vms_builder_block(builder, &block);
    block.address += 64 * KIB;
    vms_builder_block(builder, &block);
    vms_builder_block(builder, &(struct vms_block){.address = 0x7f0000000000,
                                                   .size = 64 * KIB,
                                                   .kind = VMS__BLOCK_KIND__MAPPING,
                                                   .stack = vms_test_add_stack(builder, "scratch_map;main")});
    vms_test_add_heap(builder, VMS_UNKNOWN);
    vms_test_snapshot_end(builder);
    vms_test_file_finish();
    vms_test_tmux_start(140, 40, "$VMCLIENT tui ./mapped.vmsnap");
    SHOWS("server (pid 42)");
    PRESS("6");
    SHOWS("Hilbert");
    PRESS("/", "7f0000008000", "Enter");
    ASSERT_LACKS(SHOWS("raw mapping 0x7f0000000000, 64.0 KiB", "scratch_map app.c:7"), "cache_put");
    PRESS("/", "1000f000", "Enter");
    SHOWS("nearest block 0x10000000", "cache_put app.c:7");
    PRESS("/", "7f0000018000", "Enter");
    ASSERT_LACKS(SHOWS("0x7f0000018000 in"), "app.c");
    quit();
}
END_TEST

START_TEST(the_map_says_when_it_has_only_some_of_the_blocks)
{
    static const char leaks[] = "leaks Report Version: 3.0\nProcess 7: 10 nodes malloced for 16 KB\n"
                                "Process 7: 1 leak for 4096 total leaked bytes.\n\n"
                                "Leak: 0x10000  size=4096  zone: DefaultMallocZone_0x8000\n";
    vms_test_write_file("lost.txt", leaks, sizeof leaks - 1);
    vms_test_tmux_start(80, 24, "$VMCLIENT tui ./lost.txt");
    SHOWS("10 blocks");
    PRESS("6");
    SHOWS("Hilbert");
    PRESS("c", "c");
    SHOWS("By block", "only some of the blocks");
    quit();
}
END_TEST

START_TEST(every_view_works_at_80_by_24_without_colour_or_utf8_and_on_resize)
{
    static const char *const shown[] = {"cache_put < serve", "######",       "#malloc 1.0 MiB",
                                        "|cache_put___",     "`- cache_put", "hhhhhhhh"};
    start(80, 24, "LC_ALL=C NO_COLOR=1");
    for (size_t i = 0; i < VMS_COUNT(shown); i++) {
        PRESS(FORMAT("%zu", i + 1));
        SHOWS(shown[i], i == 5 ? "Hilbert" : "? help");
        const char *screen = TMUX("capture-pane", "-e", "-p");
        ASSERT_LACKS(screen, "[38;");
        ASSERT_LACKS(screen, "[48;");
        while (*screen && !(*screen & 0x80))
            screen++;
        ck_assert_str_eq(screen, "");
    }
    TMUX("resize-window", "-x", "30", "-y", "8");
    SHOWS("too small");
    TMUX("resize-window", "-x", "120", "-y", "30");
    SHOWS("Legend");
    quit();
}
END_TEST

START_TEST(regions_have_their_exact_colours_where_the_terminal_can_show_them)
{
    start(140, 40, "COLORTERM=truecolor");
    ASSERT_CONTAINS(TMUX("capture-pane", "-e", "-p"), "38;2;59;130;246m");
    quit();
    start(140, 40, "COLORTERM="); /* a recent tmux sets it itself */
    ASSERT_CONTAINS(TMUX("capture-pane", "-e", "-p"), "38;5;69m");
    quit();
    start(140, 40, "COLORTERM= TERM=screen");
    ASSERT_CONTAINS(TMUX("capture-pane", "-e", "-p"), "[36m");
    quit();
}
END_TEST

START_TEST(other_formats_open_in_tabs)
{
    const char *massif =
        "desc: (none)\ncmd: ./app\ntime_unit: ms\n"
        "snapshot=0\ntime=0\nmem_heap_B=100\nmem_heap_extra_B=8\nmem_stacks_B=0\nheap_tree=peak\n"
        "n1: 100 (heap allocation functions) malloc/new/new[], --alloc-fns, etc.\n n0: 100 0x1: grow (a.c:3)\n"
        "snapshot=1\ntime=2000\nmem_heap_B=90\nmem_heap_extra_B=8\nmem_stacks_B=500\nheap_tree=empty\n";
    vms_test_write_file("massif.out.7", massif, strlen(massif));
    vms_test_tmux_start(100, 30, "$VMCLIENT tui " VMS_SOURCE_DIR "/tests/fixtures/apple/sample.txt");
    SHOWS("CPU samples, callers first", "thread ");
    PRESS("o", "./mass", "Tab", "Enter", "2");
    SHOWS("sample.txt  massif.out.7", "▼ recorded peak", "highest total ◆", "@0 at 0");
    PRESS("p", "4");
    SHOWS("massif kept no tree for @1");
    PRESS("[");
    SHOWS("grow");
    PRESS("3");
    SHOWS("This snapshot has no regions");
    PRESS("o", "./absent", "Enter");
    SHOWS("cannot open ./absent");
    PRESS("x");
    ASSERT_LACKS(SHOWS("CPU samples"), "massif.out.7");
    quit();
}
END_TEST

/* store() allocates 4 MiB on its first line, and `leaked` bytes on the next. */
static void add_two_lines(struct vms_builder *builder, uint8_t build, uint32_t line, uint64_t leaked)
{
    vms_test_snapshot_begin(builder, false);
    vms_test_add_process(builder, 42, "server", VMS_UNKNOWN);
    Vms__Image image = VMS__IMAGE__INIT;
    image.path = vms_borrow("/opt/app/server");
    VMS_SET(&image, build_id, ((ProtobufCBinaryData){1, &build}));
    for (uint32_t i = 0; i < 2; i++) {
        Vms__Frame frame = VMS__FRAME__INIT;
        VMS_SET(&frame, image, vms_builder_image(builder, &image));
        VMS_SET(&frame, line, line + i);
        frame.function = vms_borrow("store");
        frame.file = vms_borrow("app.c");
        uint32_t stack = vms_builder_stack(builder, (uint32_t[]){vms_builder_frame(builder, &frame)}, 1, 0);
        vms_builder_total(builder,
                          &(struct vms_total){.bytes = i ? leaked : 4 * KIB * KIB, .count = 1, .stack = stack});
    }
    vms_test_add_heap(builder, VMS_UNKNOWN);
    vms_test_snapshot_end(builder);
}

START_TEST(lines_stay_apart_unless_the_baseline_is_of_another_build)
{
    struct vms_builder *builder = vms_test_file_begin("lines.vmsnap");
    add_two_lines(builder, 1, 6, KIB);
    add_two_lines(builder, 1, 6, 3 * KIB);
    add_two_lines(builder, 2, 16, 4 * KIB);
    vms_test_file_finish();
    vms_test_tmux_start(140, 40, "$VMCLIENT tui ./lines.vmsnap@0");
    SHOWS("server (pid 42)");
    PRESS("5");
    SHOWS("store app.c:6", "store app.c:7");
    PRESS("4", "b", ".");
    ASSERT_CONTAINS(strtok(strstr(SHOWS("Top growth", "+2.0 KiB store"), "+2.0 KiB store"), "\n"), "app.c:7");
    PRESS(".");
    SHOWS("+3.0 KiB store", "by function, as the builds may differ");
    quit();
}
END_TEST

START_TEST(an_xtree_file_shows_no_counts_as_bytes)
{
    const char *rest = "mem_heap_extra_B=0\nmem_stacks_B=0\nheap_tree=detailed\n";
    const char *xtree = FORMAT("desc: xtree.produce_report\ncmd: ./app\ntime_unit: ms\n"
                               "snapshot=0\ntime=5\nmem_heap_B=700\n%sn0: 700 curB : currently allocated Bytes\n"
                               "snapshot=1\ntime=5\nmem_heap_B=900\n%sn0: 900 curBk : currently allocated Blocks\n",
                               rest, rest);
    vms_test_write_file("xtree.ms", xtree, strlen(xtree));
    vms_test_tmux_start(140, 30, "$VMCLIENT tui ./xtree.ms");
    SHOWS("700 B");
    PRESS(">", "2");
    ASSERT_LACKS(SHOWS("700 B", "extra"), "900");
    PRESS("o", "./xtree.ms@1", "Enter");
    SHOWS("only bytes can be drawn");
    quit();
}
END_TEST

START_TEST(estimates_are_marked_and_have_error_bars)
{
    struct vms_builder *builder = vms_test_file_begin("sampled.vmsnap");
    vms_test_snapshot_begin(builder, false);
    vms_test_add_process(builder, 1, "server", VMS_UNKNOWN);
    vms_builder_total(builder, &(struct vms_total){.bytes = 100 * KIB,
                                                   .count = 9,
                                                   .variance = 1e8,
                                                   .stack = vms_test_add_stack(builder, "fill;main")});
    Vms__Heap heap = VMS__HEAP__INIT;
    VMS_SET(&heap, sample_interval, 4096);
    vms_builder_heap(builder, &heap);
    vms_test_snapshot_end(builder);
    vms_test_file_finish();
    vms_test_tmux_start(100, 30, "$VMCLIENT tui ./sampled.vmsnap");
    SHOWS("~100.0 KiB ±19.1 KiB", "unknown");
    PRESS("5");
    SHOWS("~100.0 KiB ±19.1 KiB 100.0%", "~102,400 B ±19.1 KiB");
    quit();
}
END_TEST

START_TEST(a_saved_trace_plays_on_the_map)
{
    VMS_SCOPED(vms_access_state_deinit) struct vms_access_state state = {0};
    VMS_SCOPED(vms_access_steps_deinit) struct vms_access_steps steps = {0};
    const struct vms_model_region *heap =
        vms_access_state_keep(&state, &(struct vms_model_region){HEAP_START, 64 * KIB, .count = 1, .type = "malloc"});
    vms_access_state_set_regions(&state, &heap, 1);
    for (uint8_t operation = VMS_ACCESS_WRITE; operation; operation--) {
        uint32_t function =
            vms_access_state_function(&state, operation == VMS_ACCESS_WRITE ? "fill" : "check", "/bin/app");
        vms_access_state_add(
            &state, &(struct vms_access){HEAP_START, vms_access_steps_next_end(&steps), function, 4096, operation}, 1);
        vms_access_steps_close(&steps, &state, VMS_SECOND);
    }
    VMS_AUTO_CLOSE int fd = open("app.trace", O_WRONLY | O_CREAT, 0600);
    VMS_SCOPED(vms_file_writer_deinit) struct vms_file_writer writer;
    VMS_SCOPED(vms_encoder_deinit) struct vms_encoder encoder;
    struct vms_trace_subject subject = {&(Vms__Header)VMS__HEADER__INIT, &(Vms__Process)VMS__PROCESS__INIT, "maps",
                                        NULL, 0};
    struct vms_error err = {0};
    ASSERT_OK(vms_access_steps_write(&steps, &state, &subject,
                                     vms_encoder_init(&encoder, vms_file_writer_init(&writer, fd, "app.trace")),
                                     &err) &&
              vms_file_writer_finish(&writer, &err));

    vms_test_tmux_start(120, 30, "$VMCLIENT tui ./app.trace");
    SHOWS("By access", "after 2,048 accesses", "untouched\n");
    PRESS("/", "10000800", "Enter");
    SHOWS("read by check app");
    PRESS(",");
    SHOWS("write by fill app", "after 1,024 accesses");
    quit();
}
END_TEST

/* Without a terminal, for speed. The sanitizers are the main judge. */
START_TEST(no_keys_at_any_size_break_the_screen)
{
    static const char letters[] = "123456123456,.<>[]pbBP hjklgGHJKL+-0zZScvedfmnN/?r\r\r\033\033\177";
    make_series();
    struct vms_error err = {0};
    struct vms_app *app = vms_app_create(&(struct vms_tui_settings){0}, &err);
    struct vms_tab *tab = vms_app_open(app, "./series.vmsnap");
    VMS_SCOPED(vms_canvas_deinit) struct vms_canvas canvas = {0};
    unsigned short seed[3] = {0};
    for (int step = 0, width = 80, height = 24; step < 3000; step++) {
        vms_app_advance(app);
        while (tab->job && step % 4 == 0 && poll(&(struct pollfd){app->jobs.wake[0], POLLIN, 0}, 1, -1))
            vms_app_advance(app);
        if (step % 40 == 39) {
            width = 38 + (int)(nrand48(seed) % 120);
            height = 9 + (int)(nrand48(seed) % 30);
        }
        vms_canvas_reset(&canvas, width, height, width % 2);
        vms_app_draw(app, &canvas);
        int controls = 0;
        for (int i = 0; i < width * height; i++)
            controls += canvas.cells[i].glyph && canvas.cells[i].glyph < ' ';
        ck_assert_int_eq(controls, 0);
        int choice = (int)(nrand48(seed) % (sizeof letters + 15)) - 16;
        struct vms_event event = {.key = choice < 0 ? VMS_KEY_CLICK - choice % 4 : letters[choice],
                                  .x = (int)(nrand48(seed) % width),
                                  .y = 1 + (int)(nrand48(seed) % (height - 2)),
                                  .moved_x = choice % 5,
                                  .moved_y = choice % 3};
        vms_app_handle(app, event, &canvas);
    }
    ck_assert_ptr_eq(app->tab, tab);
    vms_app_destroy(app);
}
END_TEST

VMS_SUITE(no_keys_at_any_size_break_the_screen, the_overview_and_the_timeline_give_exact_figures_and_changes,
          regions_have_lifetimes_and_can_be_sorted_and_hidden, the_atlas_zooms_searches_flips_and_compares,
          the_frame_table_folds_and_opens_blocks_and_their_bytes,
          the_map_tells_what_is_under_the_cursor_in_every_colouring_and_layout,
          regions_and_the_map_name_their_process_and_never_show_another_in_its_place,
          the_map_says_when_it_has_only_some_of_the_blocks,
          every_view_works_at_80_by_24_without_colour_or_utf8_and_on_resize,
          regions_have_their_exact_colours_where_the_terminal_can_show_them, other_formats_open_in_tabs,
          the_map_gives_a_raw_mapping_its_own_stack_and_no_block_of_another_region,
          lines_stay_apart_unless_the_baseline_is_of_another_build, an_xtree_file_shows_no_counts_as_bytes,
          a_saved_trace_plays_on_the_map, estimates_are_marked_and_have_error_bars)
