/* The calls that differ between mbedTLS 2.28, 3.6 and 4.x. They return mbedTLS's result. */
#pragma once

#include <mbedtls/pk.h>
#include <mbedtls/ssl.h>
#include <mbedtls/x509_crt.h>

#include "common/net/identity.h"

/* Brackets every use of mbedTLS. It starts the library, and serialises threads if that was built without locks. */
void vms_crypto_enter(void);
void vms_crypto_leave(void);

int vms_crypto_generate_key(mbedtls_pk_context *key);
int vms_crypto_parse_key(mbedtls_pk_context *key, const char *pem);
/* Sets the serial number, signs, and writes PEM. */
int vms_crypto_write_certificate(mbedtls_x509write_cert *certificate, char *pem, size_t size);
/* Sets the source of randomness, and TLS 1.2 as the least. */
void vms_crypto_configure(mbedtls_ssl_config *config);

int vms_crypto_fingerprint(const mbedtls_x509_crt *certificate, struct vms_fingerprint *out);
/* "WHAT: mbedTLS's reason" */
bool vms_fail_crypto(struct vms_error *err, enum vms_code code, const char *hint, const char *what, int result);
