#pragma once

/* For a child of the broker that is about to lose its privileges: closes every descriptor but that socket and the
 * standard error, and undoes the broker's handling of signals. Returns the socket's new number. */
int vms_child_keep_only(int socket);
