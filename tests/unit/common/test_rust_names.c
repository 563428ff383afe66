#include "common/symbols/demangle.h"
#include "common/symbols/rust_names.h"
#include "common/symbols/rust_v0.h"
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

static const char *v0(const char *symbol)
{
    VMS_AUTO_FREE char *name = vms_rust_v0_demangle(symbol);
    return FORMAT("%s", name ? name : "none");
}

/* From rustc. */
static const char *const v0_names[][2] = {
    {"_RNvCsbxQjNsTKZZh_4shop4main.llvm.77", "shop::main"},
    {"_RINvCsbxQjNsTKZZh_4shop1kKln3_Kb1_Kc78_Ko7_EB2_", "shop::k::<-3, true, 'x', 7>"},
    {"_RINvCsbxQjNsTKZZh_4shopu15gre__wna1l7516eFG_UK8C_unwindQL0_Ahj4_PTaEERL0_eEB2_",
     "shop::größe_数::<for<'a> unsafe extern \"C-unwind\" fn(&'a mut [u8; 4], *const (i8,)) -> &'a str>"},
    {"_RINvCsbxQjNsTKZZh_4shopu15gre__wna1l7516eINtNtCslNYArtu3iFV_5alloc5boxed3BoxDG_INtNtNtCsgEmfK2I1SDS_4core3ops8"
     "function2FnTRL0_hEEp6OutputbNtNtB1m_6marker4SendEL_EEB2_",
     "shop::größe_数::<alloc::boxed::Box<dyn for<'a> core::ops::function::Fn<(&'a u8,), Output = bool> + "
     "core::marker::Send>>"},
    {"_RNSNvYNCINvNtCsjrHSEGnQ3l9_3std2rt10lang_startuE0INtNtNtCsgEmfK2I1SDS_4core3ops8function6FnOnceuE9call_once6vtab"
     "leCsbxQjNsTKZZh_4shop",
     "<std::rt::lang_start<()>::{closure#0} as core::ops::function::FnOnce<()>>::call_once::{shim:vtable#0}"},
    {"_RNvXsZ_NtCsjrHSEGnQ3l9_3std7processuNtB5_11Termination6reportCsbxQjNsTKZZh_4shop",
     "<() as std::process::Termination>::report"},
};

START_TEST(v0_names_read_the_same_on_each_system_and_in_apples_text)
{
    for (size_t i = 0; i < VMS_COUNT(v0_names); i++) {
        VMS_AUTO_FREE char *systems = vms_demangle(v0_names[i][0]);
        ck_assert_str_eq(v0(v0_names[i][0]), v0_names[i][1]);
        ck_assert_str_eq(systems, v0_names[i][1]);
    }
    const char *sample = vms_test_read_file(APPLE_FIXTURE("sample.txt"), NULL);
    sample = vms_test_replace(sample, "draw(Page const&)", v0_names[0][0]);
    ASSERT_CONTAINS(vms_test_read_apple(sample)->lines, "frame shop::main Note Pad ");
}
END_TEST

START_TEST(a_v0_name_that_is_damaged_loops_or_explodes_stays_mangled)
{
    const char *whole = "_RINvC4shopu15gre__wna1l7516eFG_UK8C_unwindQL0_Ahj4_PTaEERL0_eE";
    ck_assert_str_ne(v0(whole), "none");
    for (int length = 0; length < (int)strlen(whole); length++)
        ck_assert_str_eq(v0(FORMAT("%.*s", length, whole)), "none");
    static const char *const others[] = {"_Reset", "_RNvB_1a", "_RC9a", "_RC1a!", "_RIC1aRL0_hE", "_RCu2zz"};
    for (size_t i = 0; i < VMS_COUNT(others); i++)
        ck_assert_str_eq(v0(others[i]), "none");

    /* Each tuple holds the one before it twice. */
    static const char digits[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    const char *growing = "_RIC1aTuuE";
    for (size_t i = 0, last = 4; i < 60; i++) {
        const char *reference = FORMAT("B%c%c_", digits[(last - 1) / 62], digits[(last - 1) % 62]);
        last = strlen(growing) - 2;
        growing = FORMAT("%sT%s%sE", growing, reference, reference);
        if (i == 0)
            ck_assert_str_eq(v0(FORMAT("%sE", growing)), "a::<((), ()), (((), ()), ((), ()))>");
    }
    ck_assert_str_eq(v0(FORMAT("%sE", growing)), "none");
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

VMS_SUITE(v0_names_read_the_same_on_each_system_and_in_apples_text,
          a_v0_name_that_is_damaged_loops_or_explodes_stays_mangled, escapes_are_decoded_and_the_hash_is_dropped,
          other_names_and_unprintable_escapes_stay, a_symbol_and_apples_text_give_the_same_name,
          a_massif_file_gives_it_too, what_valgrind_names_without_a_module_is_known_by_its_file_or_address)
