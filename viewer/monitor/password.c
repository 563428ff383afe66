#include "viewer/monitor/password.h"

#include <mbedtls/base64.h>
#include <string.h>
#include <strings.h>
#include <sys/random.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/secret.h"
#include "common/base/text.h"

#define BLANKS " \t\r\n"
#define SCHEME "Basic "
enum { RANDOM_BYTES = 16, LARGEST_FILE = 1024 };

/* In hex, which needs no quoting in a URL, a shell or YAML. */
static bool make_password(const char *path, struct vms_error *err)
{
    unsigned char bytes[RANDOM_BYTES];
    if (getentropy(bytes, sizeof bytes) != 0)
        return vms_fail_errno(err, "make", "a password");
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer line = {0};
    vms_buffer_hex(&line, bytes, sizeof bytes);
    vms_buffer_puts(&line, "\n");
    return vms_replace_file(path, line.data, line.size, err);
}

char *vms_password_own_file(const char *state_folder, struct vms_error *err)
{
    char *path = vms_format("%s/exporter.password", state_folder);
    if (vms_secret_create_if_absent(state_folder, path, make_password, err))
        return path;
    free(path);
    return NULL;
}

char *vms_password_read(const char *path, struct vms_error *err)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer file = {0};
    if (!vms_read_file(path, LARGEST_FILE, &file, err))
        return NULL;
    const char *text = vms_buffer_text(&file), *start = text + strspn(text, BLANKS);
    size_t length = strcspn(start, "\r\n");
    while (length && strchr(BLANKS, start[length - 1]))
        length--;
    if (!length || start + length + strspn(start + length, BLANKS) != text + file.size) {
        vms_error_set(err, VMS_ERR_INVALID, "write a password into it, on one line", "%s %s", path,
                      length ? "has more than a line of text" : "has no password");
        return NULL;
    }
    vms_secret_warn_if_exposed("the password in", path);
    return vms_format("%.*s", (int)length, start);
}

/* The time that it takes does not tell how much of a guess was right. */
static bool are_equal(const unsigned char *guess, const char *password, size_t size)
{
    volatile unsigned char difference = 0;
    for (size_t i = 0; i < size; i++)
        difference |= guess[i] ^ (unsigned char)password[i];
    return !difference;
}

bool vms_password_matches(const char *password, const char *authorization)
{
    if (!authorization || strncasecmp(authorization, SCHEME, strlen(SCHEME)) != 0)
        return false;
    const char *encoded = authorization + strlen(SCHEME);
    encoded += strspn(encoded, " ");
    size_t room = strlen(encoded), size;
    VMS_AUTO_FREE unsigned char *pair = vms_alloc(room + 1, 1);
    if (mbedtls_base64_decode(pair, room, &size, (const unsigned char *)encoded, room) != 0)
        return false;
    const unsigned char *colon = memchr(pair, ':', size);
    return colon && (size_t)(pair + size - colon - 1) == strlen(password) &&
           are_equal(colon + 1, password, strlen(password));
}
