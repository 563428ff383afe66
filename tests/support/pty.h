#pragma once

#include "tests/support/process.h"

/* Runs a program with a terminal of that width as its stdin, stdout and stderr, after typing `input` there. All that
 * the terminal got is in `out`, without carriage returns. */
#define RUN_ON_TERMINAL(columns, input, ...) vms_test_run_on_terminal(columns, input, ARGV(__VA_ARGS__))
struct vms_test_result vms_test_run_on_terminal(unsigned short columns, const char *input, const char *const *argv);
