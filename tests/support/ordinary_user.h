#pragma once

/* If the test runs as root, it goes on as a user without privileges, who owns the scratch folder. The build may be
 * closed to that user, so VMAGENT and VMCLIENT become copies. */
void vms_test_become_ordinary_user(void);
