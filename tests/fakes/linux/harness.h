/* What the suites of the fake Mac share. */
#pragma once

#include "agent/worker/process.h"
#include "tests/fakes/mac.h"
#include "tests/support/apple_text.h"
#include "tests/support/kept.h"
#include "tests/support/process.h"

/* Starts a test: a new Mac, which has none of Apple's tools. */
void boot(unsigned quirks);
/* Asserts that nobody holds a port, a mapping or a suspension, that nothing was misused, and that no child is left. */
void assert_clean(void);
/* Those that a living process holds. */
size_t rights_held(enum fake_right_kind kind);

/* Installs a tool as these lines of shell. */
void install_tool(const char *name, const char *script);
/* A line of shell that prints the text, with its pid replaced. */
const char *replay(const char *text, int pid);
const char *fixture(const char *name);
/* Installs one that replays its fixture, or writes a graph, after these lines. They have $pid, $from (process, corpse
 * or graph), $graph if one is to be written, and `fatal REASON`. */
void install_tool_with(const char *name, const char *lines);
void install_tools(void);
/* The command lines so far, with GRAPH for a graph's path. Asserts that no graph is left. */
const char *tool_calls(void);

Vms__Process *listed(int pid);
struct vms_target *open_target(int pid);
/* NULL with the reason if it fails. Either way the Mac must be clean afterwards, unless there is a `cache`. */
struct vms_test_kept *try_take(int pid, struct vms_capture_options options, struct vms_error *err);
struct vms_test_kept *take_with(int pid, struct vms_capture_options options);
struct vms_test_kept *take(int pid);

/* These are "none" for a part that is unknown. */
const char *region_source(const struct vms_test_kept *kept);
const char *heap_source(const struct vms_test_kept *kept);
/* "TYPE START SIZE RESIDENT/DIRTY/SWAPPED PROTECTION SHARING DETAIL", with sizes in bytes and "?" for unknown. */
const char *region_at(const struct vms_test_kept *kept, uint64_t address);
struct vms_block block_at(const struct vms_test_kept *kept, uint64_t address);
const char *class_at(const struct vms_test_kept *kept, uint64_t address);
/* "WHY (HINT)" of an entry that must exist. */
const char *missing(const struct vms_test_kept *kept, const char *what);

/* The vmclient whose embedded agent runs on this Mac. */
const char *mac_client(void);
#define MAC_JSON(...) vms_test_json_lines(RUN_OK(mac_client(), "--json", __VA_ARGS__))
