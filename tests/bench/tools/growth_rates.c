/* Prints how often `growth` is right about seeded random programs, as "LABEL<tab>PERCENT" lines.
 * Usage: growth_rates FIRST_SEED SEEDS LEAST_POINTS MOST_POINTS ages|no-ages */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/growth_mix.h"

static void print_share(const char *label, size_t part, size_t whole)
{
    printf("%s\t%.2f\n", label, 100.0 * (double)part / (double)whole);
}

int main(int argc, char **argv)
{
    if (argc != 6)
        return EXIT_FAILURE;
    uint64_t first = strtoull(argv[1], NULL, 10), count = strtoull(argv[2], NULL, 10);
    struct vms_test_mix mix = {.with_ages = !strcmp(argv[5], "ages"),
                               .least_points = strtoul(argv[3], NULL, 10),
                               .most_points = strtoul(argv[4], NULL, 10)};
    struct vms_test_tally leaky = {0}, control = {0};
    for (uint64_t seed = first; seed < first + count; seed++) {
        mix.with_leaks = true;
        vms_test_judge_mix(mix, seed, &leaky);
        mix.with_leaks = false;
        vms_test_judge_mix(mix, ~seed, &control);
    }
    size_t leaks = 0, found = 0;
    for (size_t shape = 0; shape < SHAPE_COUNT; shape++) {
        const struct vms_test_tally *tally = shape < FIRST_HARMLESS_SHAPE ? &leaky : &control;
        print_share(vms_test_shape_names[shape], tally->steady[shape], tally->stacks[shape]);
        leaks += shape < FIRST_HARMLESS_SHAPE ? leaky.stacks[shape] : 0;
        found += shape < FIRST_HARMLESS_SHAPE ? leaky.steady[shape] : 0;
    }
    print_share("found", found, leaks);
    print_share("first", leaky.leaks_first, leaky.series);
    print_share("alarms", control.alarms, control.series);
    return EXIT_SUCCESS;
}
