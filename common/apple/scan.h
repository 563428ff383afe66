/* Picking lines apart. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Matches the start of `text` and returns the rest, or NULL; a NULL text never matches. In the pattern, a space stands
 * for any number of blanks, %w for any letters, %u for a decimal number, %x for a hexadecimal one and %z for a size
 * ("48", "1.5K", "144 KB", "80 bytes"). The numbers go to `values`, if given. One that overflows does not match. */
char *vms_scan(const char *text, const char *pattern, uint64_t *values);
/* The first or last place where the pattern matches, or NULL. The pattern starts with a plain character. */
char *vms_scan_first(const char *text, const char *pattern, uint64_t *values);
char *vms_scan_last(const char *text, const char *pattern, uint64_t *values);

char *vms_skip_blanks(const char *text);
/* Ends the text at `end`, without the blanks before that, and returns it. A NULL end leaves it whole. */
char *vms_cut_at(char *text, char *end);
/* Ends the text at its first gap (two spaces, or a tab), and returns what follows the gap. */
char *vms_cut_column(char *text);
/* Ends and returns the next word, and moves past it. NULL when there is none. */
char *vms_cut_word(char **text);
/* Drops from a name what differs in each launch: Swift's " in $HEX" and " at $HEX", and a zone's "_0xHEX". */
char *vms_drop_addresses(char *name);
