/* Runs a seccomp filter as the kernel would. */
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdint.h>

/* Its verdict. A program that the kernel would reject gives SECCOMP_RET_KILL. */
uint32_t vms_bpf_run(const struct sock_filter *program, size_t length, const struct seccomp_data *call);
