/* A terminal for the test: a tmux server of its own, with one pane. Any failure fails the test. */
#pragma once

#include "tests/support/process.h"

/* Runs a line of shell there, in which $VMCLIENT is set. When that ends, the pane says "status N", and "restored" if
 * the terminal's modes are as before. It replaces the pane before. */
void vms_test_tmux_start(int columns, int rows, const char *line);
#define TMUX(...) RUN_OK("tmux", "-u", "-S", "tmux.sock", __VA_ARGS__)

/* Keys as tmux names them; any other word is typed. */
#define PRESS(...) TMUX("send-keys", "--", __VA_ARGS__)
/* A press of a button, as xterm numbers them, on the first place that shows the text. */
void vms_test_tmux_click(int button, const char *text);

/* Wait until the screen shows all the texts, or lacks the one, and return it. */
#define SHOWS(...) vms_test_tmux_await(ARGV(__VA_ARGS__), true, __LINE__)
#define HIDES(text) vms_test_tmux_await(ARGV(text), false, __LINE__)
char *vms_test_tmux_await(const char *const *texts, bool wanted, int line);
/* Waits for the line's end, and asserts its status and that it left the terminal as it was. */
char *vms_test_tmux_finish(int status);
