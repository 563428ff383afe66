/* A program's own key: P-256, in a self-signed certificate. Peers know each other by the key's fingerprint alone. */
#pragma once

#include "common/base/memory.h"

/* "SHA256:" and the unpadded base64 of the SHA-256 of the public key, as SSH writes them. */
struct vms_fingerprint {
    char text[7 + 43 + 1];
};

/* Failure is a usage error. */
bool vms_fingerprint_parse(const char *text, struct vms_fingerprint *out, struct vms_error *err);

/* The files, in the state folder. */
#define VMS_AGENT_KEY_FILE "agent.key"
#define VMS_CLIENT_KEY_FILE "client.key"

struct vms_identity;

/* Creates the folder and the key on first use. Warns on stderr if others may read the file. */
bool vms_identity_load(const char *folder, const char *file, struct vms_identity **out, struct vms_error *err);
void vms_identity_destroy(struct vms_identity *identity);
VMS_DEFINE_RELEASE(vms_identity)

const struct vms_fingerprint *vms_identity_fingerprint(const struct vms_identity *identity);
/* The private key and the certificate. Each connection parses its own copy, so that threads share nothing. */
const char *vms_identity_pem(const struct vms_identity *identity);
