#pragma once

/* This machine's name. The caller frees it. */
char *vms_host_name(void);
