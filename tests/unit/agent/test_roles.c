#include "agent/platform/roles.h"
#include "tests/support/suite.h"

START_TEST(the_role_comes_from_options_a_name_or_a_title)
{
    static const struct {
        const char *argv[6], *role;
    } cases[] = {
        {{"/usr/lib/chromium/chromium", "--type=zygote", "--no-zygote-sandbox"}, "zygote"},
        {{"/usr/lib/chromium/chromium --type=renderer --lang=en-US"}, "renderer"},
        {{"/opt/My App/app --type=renderer --extension-process"}, "extension"},
        {{"Code Helper (GPU)", "--type=gpu-process"}, "gpu"},
        {{"chrome", "--type=utility", "--utility-sub-type=network.mojom.NetworkService"}, "utility: network"},
        {{"chrome", "--type=utility", "--utility-sub-type=unzip.mojom.Unzipper"}, "utility"},
        {{"chrome", "--headless"}, NULL},
        {{"sh", "-c", "chrome --type=renderer"}, NULL},
        {{"grep", "--color", "--type=renderer"}, NULL},
        {{"firefox", "-contentproc", "-parentPid", "7", "tab"}, "renderer"},
        {{"plugin-container", "-contentproc", "7", "rdd"}, "media decoder"},
        {{"com.apple.WebKit.WebContent"}, "renderer"},
        {{"WebKitNetworkProcess", "7", "18"}, "network"},
        {{"nginx: master process nginx -g daemon off;"}, "master"},
        {{"nginx: worker process", "", ""}, "worker"},
        {{"postgres: checkpointer "}, "checkpointer"},
        {{"postgres: 17/main: walwriter "}, "WAL writer"},
        {{"postgres: logger shop 127.0.0.1(5110) idle"}, "backend"},
        {{"postgres: ann shop [local] SELECT"}, "backend"},
        {{"postgres: walsender ann 127.0.0.1(5110) streaming 0/3000148"}, "WAL sender"},
        {{"postgres", "-D", "data"}, NULL},
        {{NULL}, NULL},
    };
    for (size_t i = 0; i < VMS_COUNT(cases); i++) {
        size_t count = 0;
        while (cases[i].argv[count])
            count++;
        ck_assert_pstr_eq(vms_role_of(cases[i].argv[0], cases[i].argv, count), cases[i].role);
    }
}
END_TEST

VMS_SUITE(the_role_comes_from_options_a_name_or_a_title)
