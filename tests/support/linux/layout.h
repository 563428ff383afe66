/* Driving tests/targets/linux/layout.c. */
#pragma once

#include "agent/platform/platform.h"
#include "tests/support/process.h"

#define LAYOUT TARGET("linux/layout")
#define LAYOUT_NO_ID TARGET("linux/layout-no-id")
enum { VMS_TEST_NOBODY = 65534 };

/* Starts it, or a copy or link, and waits until it is ready. */
#define START_LAYOUT(...) vms_test_layout_start(ARGV(__VA_ARGS__))
struct vms_test_process *vms_test_layout_start(const char *const *argv);
/* If the test is root, it runs as VMS_TEST_NOBODY. */
struct vms_test_process *vms_test_layout_start_as_ordinary_user(const char *path);
/* Where it said that `what` is. */
uint64_t vms_test_layout_address(struct vms_test_process *layout, const char *what);
/* Gives the order, and waits until it has been carried out. */
void vms_test_layout_order(struct vms_test_process *layout, const char *order);

/* Its entry in the list of processes, or NULL. */
Vms__Process *vms_test_listed(pid_t pid);
/* Kills it and waits for it to be a zombie. */
void vms_test_make_zombie(pid_t pid);
/* If the test is root, takes on or gives up an ordinary user's rights. */
void vms_test_as_ordinary_user(bool ordinary);
