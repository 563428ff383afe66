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

START_TEST(a_massif_file_gives_it_too)
{
    const char *text = "desc: (none)\ncmd: shop\ntime_unit: i\nsnapshot=0\ntime=0\nmem_heap_B=8\nmem_heap_extra_B=0\n"
                       "mem_stacks_B=0\nheap_tree=peak\nn1: 8 (heap allocation functions)\n"
                       " n0: 8 0x10: shop::Cart$LT$T$GT$::add" HASH " (cart.rs:3)\n";
    vms_test_write_file("massif.out", text, strlen(text));
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "top", "./massif.out", "--json"), "\"shop::Cart<T>::add\"");
}
END_TEST

VMS_SUITE(escapes_are_decoded_and_the_hash_is_dropped, other_names_and_unprintable_escapes_stay,
          a_symbol_and_apples_text_give_the_same_name, a_massif_file_gives_it_too)
