// Holds a block from each form of new. It is also built as a plugin, for a program that has no C++ of its own.
#include <cstdint>
#include <initializer_list>
#include <new>

#include "tests/targets/recorded.h"

namespace shop
{
struct alignas(128) Wide {
    char bytes[256];
};

struct Item {
    char bytes[201];
};

// NOLINTBEGIN(bugprone-macro-parentheses,clang-analyzer-cplusplus.NewDeleteLeaks): the blocks are there to be found
#define FORM(name, expression)   \
    SEPARATE void *name()        \
    {                            \
        return used(expression); \
    }

FORM(single, new Item)
FORM(array, new char[202])
FORM(quiet, new (std::nothrow) Item)
FORM(quiet_array, new (std::nothrow) char[204])
FORM(aligned, new Wide)
FORM(aligned_array, new Wide[2])
FORM(quiet_aligned, new (std::nothrow) Wide)
FORM(after_exception, new Item)

SEPARATE void then_deleted()
{
    delete static_cast<Item *>(used(new Item));
    delete[] static_cast<char *>(used(new char[5]));
    delete static_cast<Wide *>(used(new Wide));
    delete[] static_cast<Wide *>(used(new Wide[3]));
    operator delete(used(operator new(7)));
}

__attribute__((always_inline)) inline void *inner(int size)
{
    return used(new char[size]);
}

SEPARATE void *outer(int size)
{
    return used(inner(size));
}

SEPARATE bool fails_by_throwing(size_t size)
{
    try {
        used(operator new(size));
    } catch (const std::bad_alloc &) {
        return true;
    }
    return false;
}
// NOLINTEND(bugprone-macro-parentheses,clang-analyzer-cplusplus.NewDeleteLeaks)
} // namespace shop

extern "C" void use_operators(bool with_failure)
{
    using namespace shop;
    for (auto form : {single, array, quiet, quiet_array, aligned, aligned_array, quiet_aligned})
        REQUIRE(form());
    then_deleted();
    outer(209);
    REQUIRE(!with_failure || fails_by_throwing(SIZE_MAX / 2));
    after_exception();
}

int main(int argc, char **)
{
    use_operators(argc == 1);
    pause_at("ready");
}
