#include "common/net/crypto.h"

#include <mbedtls/base64.h>
#include <mbedtls/error.h>
#include <mbedtls/md.h>
#include <mbedtls/version.h>
#include <psa/crypto.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#if MBEDTLS_VERSION_NUMBER == 0x03060000
#error "mbedTLS 3.6.0 ignores optional verification in TLS 1.3, which pinning relies on: use a later one"
#endif

#ifdef MBEDTLS_THREADING_C
static const bool needs_lock = false;
#else
static const bool needs_lock = true;
#endif
static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;

static void start_library(void)
{
    (void)psa_crypto_init(); /* if this fails, so does every call that depends on it */
}

void vms_crypto_enter(void)
{
    static pthread_once_t started = PTHREAD_ONCE_INIT;
    pthread_once(&started, start_library);
    if (needs_lock)
        pthread_mutex_lock(&library_lock);
}

void vms_crypto_leave(void)
{
    if (needs_lock)
        pthread_mutex_unlock(&library_lock);
}

#if MBEDTLS_VERSION_MAJOR < 4
/* Straight from the kernel, so that threads share no generator. */
static int random_bytes(void *context, unsigned char *bytes, size_t size)
{
    enum { MOST_AT_ONCE = 256 };
    (void)context;
    for (size_t done = 0; done < size; done += MOST_AT_ONCE)
        if (getentropy(bytes + done, VMS_MIN(size - done, MOST_AT_ONCE)) != 0)
            return MBEDTLS_ERR_ECP_RANDOM_FAILED;
    return 0;
}
#endif

int vms_crypto_generate_key(mbedtls_pk_context *key)
{
#if MBEDTLS_VERSION_MAJOR < 4
    int result = mbedtls_pk_setup(key, mbedtls_pk_info_from_type(MBEDTLS_PK_ECKEY));
    return result ? result : mbedtls_ecp_gen_key(MBEDTLS_ECP_DP_SECP256R1, mbedtls_pk_ec(*key), random_bytes, NULL);
#else
    psa_key_attributes_t attributes = PSA_KEY_ATTRIBUTES_INIT;
    psa_set_key_type(&attributes, PSA_KEY_TYPE_ECC_KEY_PAIR(PSA_ECC_FAMILY_SECP_R1));
    psa_set_key_bits(&attributes, 256);
    psa_set_key_usage_flags(&attributes, PSA_KEY_USAGE_EXPORT | PSA_KEY_USAGE_SIGN_HASH);
    psa_set_key_algorithm(&attributes, PSA_ALG_ECDSA(PSA_ALG_ANY_HASH));
    mbedtls_svc_key_id_t id;
    int result = psa_generate_key(&attributes, &id);
    if (result)
        return result;
    result = mbedtls_pk_copy_from_psa(id, key);
    psa_destroy_key(id);
    return result;
#endif
}

int vms_crypto_parse_key(mbedtls_pk_context *key, const char *pem)
{
#if MBEDTLS_VERSION_MAJOR == 3
    return mbedtls_pk_parse_key(key, (const unsigned char *)pem, strlen(pem) + 1, NULL, 0, random_bytes, NULL);
#else
    return mbedtls_pk_parse_key(key, (const unsigned char *)pem, strlen(pem) + 1, NULL, 0);
#endif
}

static int set_serial(mbedtls_x509write_cert *certificate)
{
#if MBEDTLS_VERSION_MAJOR < 3
    mbedtls_mpi serial;
    mbedtls_mpi_init(&serial);
    int result = mbedtls_mpi_lset(&serial, 1);
    if (!result)
        result = mbedtls_x509write_crt_set_serial(certificate, &serial);
    mbedtls_mpi_free(&serial);
    return result;
#else
    unsigned char serial[] = {1};
    return mbedtls_x509write_crt_set_serial_raw(certificate, serial, sizeof serial);
#endif
}

int vms_crypto_write_certificate(mbedtls_x509write_cert *certificate, char *pem, size_t size)
{
    int result = set_serial(certificate);
#if MBEDTLS_VERSION_MAJOR < 4
    return result ? result : mbedtls_x509write_crt_pem(certificate, (unsigned char *)pem, size, random_bytes, NULL);
#else
    return result ? result : mbedtls_x509write_crt_pem(certificate, (unsigned char *)pem, size);
#endif
}

void vms_crypto_configure(mbedtls_ssl_config *config)
{
#if MBEDTLS_VERSION_MAJOR < 4
    mbedtls_ssl_conf_rng(config, random_bytes, NULL);
#endif
#if MBEDTLS_VERSION_MAJOR < 3
    static const mbedtls_ecp_group_id curves[] = {MBEDTLS_ECP_DP_SECP256R1, MBEDTLS_ECP_DP_NONE};
    mbedtls_ssl_conf_curves(config, curves); /* its default, the largest curve, is slower for nothing */
    mbedtls_ssl_conf_min_version(config, MBEDTLS_SSL_MAJOR_VERSION_3, MBEDTLS_SSL_MINOR_VERSION_3);
#else
    mbedtls_ssl_conf_min_tls_version(config, MBEDTLS_SSL_VERSION_TLS1_2);
#endif
}

int vms_crypto_fingerprint(const mbedtls_x509_crt *certificate, struct vms_fingerprint *out)
{
    unsigned char digest[32], base64[48] = {0};
    size_t length;
    int result = mbedtls_md(mbedtls_md_info_from_type(MBEDTLS_MD_SHA256), certificate->pk_raw.p,
                            certificate->pk_raw.len, digest);
    if (!result)
        result = mbedtls_base64_encode(base64, sizeof base64, &length, digest, sizeof digest);
    snprintf(out->text, sizeof out->text, "SHA256:%.43s", (const char *)base64);
    return result;
}

bool vms_fail_crypto(struct vms_error *err, enum vms_code code, const char *hint, const char *what, int result)
{
    char reason[256];
    mbedtls_strerror(result, reason, sizeof reason);
    return vms_fail(err, code, hint, "%s: %s", what, reason);
}
