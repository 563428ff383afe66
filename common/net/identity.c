#include "common/net/identity.h"

#include <mbedtls/platform_util.h>
#include <string.h>

#include "common/base/file.h"
#include "common/base/secret.h"
#include "common/base/text.h"
#include "common/net/crypto.h"

#define FINGERPRINT_PREFIX "SHA256:"
#define BASE64_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
enum { PEM_LIMIT = 8192 };

struct vms_identity {
    struct vms_buffer pem;
    struct vms_fingerprint fingerprint;
};

bool vms_fingerprint_parse(const char *text, struct vms_fingerprint *out, struct vms_error *err)
{
    size_t length = sizeof out->text - 1, prefix = strlen(FINGERPRINT_PREFIX);
    if (!vms_starts_with(text, FINGERPRINT_PREFIX) || strspn(text + prefix, BASE64_DIGITS) != length - prefix ||
        (text[length] && strcmp(text + length, "=") != 0))
        return vms_fail(err, VMS_ERR_USAGE,
                        "copy all that `vmclient key` or `vmagent key` prints: SHA256: and 43 more characters",
                        "\"%s\" is not a fingerprint", text);
    memcpy(out->text, text, length);
    out->text[length] = '\0';
    return true;
}

/* Nothing in the certificate but its key is ever looked at. */
static int write_self_signed(mbedtls_pk_context *key, char *pem, size_t size)
{
    mbedtls_x509write_cert certificate;
    mbedtls_x509write_crt_init(&certificate);
    mbedtls_x509write_crt_set_md_alg(&certificate, MBEDTLS_MD_SHA256);
    mbedtls_x509write_crt_set_subject_key(&certificate, key);
    mbedtls_x509write_crt_set_issuer_key(&certificate, key);
    int result = mbedtls_x509write_crt_set_subject_name(&certificate, "CN=vmsnap");
    if (!result)
        result = mbedtls_x509write_crt_set_issuer_name(&certificate, "CN=vmsnap");
    if (!result)
        result = mbedtls_x509write_crt_set_validity(&certificate, "20000101000000", "99991231235959");
    if (!result)
        result = vms_crypto_write_certificate(&certificate, pem, size);
    mbedtls_x509write_crt_free(&certificate);
    return result;
}

static int generate_pem(char *pem, size_t size)
{
    mbedtls_pk_context key;
    vms_crypto_enter();
    mbedtls_pk_init(&key);
    int result = vms_crypto_generate_key(&key);
    if (!result)
        result = mbedtls_pk_write_key_pem(&key, (unsigned char *)pem, size);
    if (!result)
        result = write_self_signed(&key, pem + strlen(pem), size - strlen(pem));
    mbedtls_pk_free(&key);
    vms_crypto_leave();
    return result;
}

static bool make_key(const char *path, struct vms_error *err)
{
    char pem[PEM_LIMIT];
    int result = generate_pem(pem, sizeof pem);
    bool created =
        result ? vms_fail_crypto(err, VMS_ERR_FAILED, "check the mbedTLS installation", "cannot make a key", result)
               : vms_replace_file(path, pem, strlen(pem), err);
    mbedtls_platform_zeroize(pem, sizeof pem);
    return created;
}

static bool parse(struct vms_identity *identity, const char *path, struct vms_error *err)
{
    const char *pem = vms_buffer_text(&identity->pem);
    mbedtls_pk_context key;
    mbedtls_x509_crt certificate;
    vms_crypto_enter();
    mbedtls_pk_init(&key);
    mbedtls_x509_crt_init(&certificate);
    int result = vms_crypto_parse_key(&key, pem);
    if (!result)
        result = mbedtls_x509_crt_parse(&certificate, (const unsigned char *)pem, strlen(pem) + 1);
    if (!result)
        result = vms_crypto_fingerprint(&certificate, &identity->fingerprint);
    mbedtls_x509_crt_free(&certificate);
    mbedtls_pk_free(&key);
    vms_crypto_leave();
    return !result || vms_fail(err, VMS_ERR_INVALID, "restore it, or delete it to get a new key and then pair again",
                               "%s does not hold a key and its certificate", path);
}

bool vms_identity_load(const char *folder, const char *file, struct vms_identity **out, struct vms_error *err)
{
    VMS_AUTO_FREE char *path = vms_format("%s/%s", folder, file);
    struct vms_identity *identity = vms_alloc(1, sizeof *identity);
    if (!vms_secret_create_if_absent(folder, path, make_key, err) ||
        !vms_read_file(path, PEM_LIMIT, &identity->pem, err) || !parse(identity, path, err)) {
        vms_identity_destroy(identity);
        return false;
    }
    vms_secret_warn_if_exposed("the private key", path);
    *out = identity;
    return true;
}

void vms_identity_destroy(struct vms_identity *identity)
{
    if (!identity)
        return;
    mbedtls_platform_zeroize(identity->pem.data, identity->pem.size);
    vms_buffer_deinit(&identity->pem);
    free(identity);
}

const struct vms_fingerprint *vms_identity_fingerprint(const struct vms_identity *identity)
{
    return &identity->fingerprint;
}

const char *vms_identity_pem(const struct vms_identity *identity)
{
    return identity->pem.data;
}
