#include "agent/platform/scripts.h"
#include "tests/support/suite.h"

START_TEST(the_script_is_the_first_argument_that_is_no_option_or_value)
{
    static const struct {
        const char *argv[6], *script;
    } cases[] = {
        {{"perl", "./job"}, "job"},
        {{"python3.11", "-u", "/opt/app/job.py", "/data/input"}, "job.py"},
        {{"Python", "job.py"}, "job.py"},
        {{"python3", "-uX", "dev", "-Wignore::Warning", "bin/job"}, "job"},
        {{"perl5.36.0", "-I", "/opt/lib", "-Mstrict", "./job"}, "job"},
        {{"bash", "-e", "--", "./job", "-c"}, "job"},
        {{"node", "--max-old-space-size=64", "./job"}, "job"},
        {{"deno", "run", "--allow-net", "./job.ts"}, "job.ts"},
        {{"sh", "-ec", "./job"}, NULL},
        {{"python3", "-m", "module", "./job"}, NULL},
        {{"python3", "-", "./job"}, NULL},
        {{"node", "--eval", "job"}, NULL},
        {{"bash", "/dev/fd/63"}, NULL},
        {{"python3", "-W"}, NULL},
        {{"bash"}, NULL},
        {{"vim", "./job"}, NULL},
        {{"sha256sum", "./job"}, NULL},
        {{"s", "./job"}, NULL},
        {{"", "./job"}, NULL},
    };
    for (size_t i = 0; i < VMS_COUNT(cases); i++) {
        size_t count = 0;
        while (cases[i].argv[count])
            count++;
        ck_assert_pstr_eq(vms_script_name(cases[i].argv[0], cases[i].argv, count), cases[i].script);
    }
}
END_TEST

VMS_SUITE(the_script_is_the_first_argument_that_is_no_option_or_value)
