/* A library that makes a program's first allocation, from inside the C library and under the lock of its locales. */
#include <locale.h>

__attribute__((constructor)) static void on_load(void)
{
    setlocale(LC_ALL, "C.UTF-8");
    setlocale(LC_ALL, "C");
}
