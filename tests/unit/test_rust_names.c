#include "common/symbols/demangle.h"
#include "common/symbols/rust_names.h"
#include "tests/support/apple_text.h"
#include "tests/support/process.h"

#define HASH "::h0f1e2d3c4b5a6978"
#define FINISHED(name) vms_rust_name_finish(FORMAT("%s", name))

START_TEST(escapes_are_decoded_and_the_hash_is_dropped)
{
    ck_assert_str_eq(FINISHED("_$LT$$RF$shop..Cart$LT$A$C$B$GT$$u20$as$u20$shop..Sum$GT$::add" HASH),
                     "<&shop::Cart<A,B> as shop::Sum>::add");
    ck_assert_str_eq(FINISHED("shop::main::_$u7b$$u7b$closure$u7d$$u7d$" HASH), "shop::main::{{closure}}");
    ck_assert_str_eq(FINISHED("drop$LT$$LP$$BP$mut$u20$a_$C$$SP$$RP$$GT$" HASH), "drop<(*mut a_,@)>");
    ck_assert_str_eq(FINISHED("malloc in _$LT$a$GT$::b" HASH), "malloc in <a>::b");
    static const char *const suffixes[] = {".llvm.77", " (.llvm.77)", " [clone .llvm.77]"};
    for (size_t i = 0; i < VMS_COUNT(suffixes); i++)
        ck_assert_str_eq(FINISHED(FORMAT("a$LT$T$GT$::b" HASH "%s", suffixes[i])), "a<T>::b");
}
END_TEST

START_TEST(other_names_and_unprintable_escapes_stay)
{
    static const char *const others[] = {"", "a$LT$b..c", HASH, "a::h0f1e", "a::h0f1e2d3c4b5a697g", ("a" HASH "()")};
    for (size_t i = 0; i < VMS_COUNT(others); i++)
        ck_assert_str_eq(FINISHED(others[i]), others[i]);
    ck_assert_str_eq(FINISHED("a$u1b$$u00$$u7f$$u3b1$$XX$$u2" HASH), "a$u1b$$u00$$u7f$$u3b1$$XX$$u2");
    ck_assert_ptr_null(vms_rust_name_finish(NULL));
}
END_TEST

START_TEST(a_symbol_and_apples_text_give_the_same_name)
{
    VMS_AUTO_FREE char *name = vms_demangle("_ZN4shop13Cart$LT$T$GT$3add17h0f1e2d3c4b5a6978E");
    ck_assert_str_eq(name, "shop::Cart<T>::add");
    const char *sample = vms_test_read_file(APPLE_FIXTURE("sample.txt"), NULL);
    sample = vms_test_replace(sample, "draw(Page const&)", "shop::Cart$LT$T$GT$::add" HASH);
    ASSERT_CONTAINS(vms_test_read_apple(sample)->lines, "frame shop::Cart<T>::add Note Pad ");
}
END_TEST

static const char *call_site_of(const char *nodes)
{
    const char *text =
        FORMAT("desc: (none)\ncmd: shop\ntime_unit: i\nsnapshot=0\ntime=0\nmem_heap_B=8\n"
               "mem_heap_extra_B=0\nmem_stacks_B=0\nheap_tree=peak\nn1: 8 (heap allocation functions)\n%s",
               nodes);
    vms_test_write_file("massif.out", text, strlen(text));
    return vms_test_text(CLIENT_JSON("top", "./massif.out", "--by", "function"), "0.key");
}

START_TEST(a_massif_file_gives_it_too)
{
    ck_assert_str_eq(call_site_of(" n0: 8 0x10: shop::Cart$LT$T$GT$::add" HASH " (cart.rs:3)\n"), "shop::Cart<T>::add");
}
END_TEST

START_TEST(what_valgrind_names_without_a_module_is_known_by_its_file_or_address)
{
    ck_assert_str_eq(call_site_of(" n1: 8 0x10: new<u8> (library/alloc/src/boxed.rs:2)\n"
                                  "  n0: 8 0x10: shop::add (cart.rs:3)\n"),
                     "shop::add");
    ck_assert_str_eq(call_site_of(" n1: 8 0x10: grow_impl (alloc.rs:2)\n"
                                  "  n1: 8 0x10: <alloc::raw_vec::RawVecInner>::finish_grow (mod.rs:5)\n"
                                  "   n0: 8 0x20: shop::add (cart.rs:3)\n"),
                     "shop::add");
    ck_assert_str_eq(call_site_of(" n1: 8 0x10: fill (cart.rs:2)\n  n0: 8 0x10: shop::add (cart.rs:3)\n"), "fill");
}
END_TEST

VMS_SUITE(escapes_are_decoded_and_the_hash_is_dropped, other_names_and_unprintable_escapes_stay,
          a_symbol_and_apples_text_give_the_same_name, a_massif_file_gives_it_too,
          what_valgrind_names_without_a_module_is_known_by_its_file_or_address)
