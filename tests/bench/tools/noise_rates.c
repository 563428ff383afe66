/* Prints how often `growth` calls noise steady, and how often it finds a leak beside that noise, as
 * "NOISE<tab>POINTS<tab>PERCENT<tab>PERCENT" lines.
 * Usage: noise_rates FIRST_SEED SEEDS ROWS POINTS... */
#include <stdio.h>
#include <stdlib.h>

#include "tests/support/growth_noise.h"

int main(int argc, char **argv)
{
    if (argc < 5)
        return EXIT_FAILURE;
    uint64_t first = strtoull(argv[1], NULL, 10), count = strtoull(argv[2], NULL, 10);
    for (enum vms_test_noise noise = 0; noise < NOISE_COUNT; noise++) {
        for (int i = 4; i < argc; i++) {
            struct vms_test_noisy_series series = {noise, strtoul(argv[3], NULL, 10), strtoul(argv[i], NULL, 10),
                                                   false};
            double alarms = 0, found = 0;
            for (uint64_t seed = first; seed < first + count; seed++) {
                series.with_leak = false;
                alarms += vms_test_judge_noise(series, seed).false_alarm;
                series.with_leak = true;
                found += vms_test_judge_noise(series, seed).found_leak;
            }
            printf("%s\t%zu\t%.2f\t%.2f\n", vms_test_noise_names[noise], series.points, 100 * alarms / (double)count,
                   100 * found / (double)count);
        }
    }
    return EXIT_SUCCESS;
}
