/* Reading a list in the form of /proc/kallsyms, and a folder in that of /sys/module. */
#include "stacks/symbols/kernel_modules.h"
#include "stacks/symbols/kernel_names.h"
#include "tests/unit/symbols/scratch.h"

START_TEST(names_the_kernel_and_its_modules)
{
	write_file("list",
		   "ffffffff81000000 T first\nffffffff81000000 T _text\n"
		   "ffffffff81000100 t second\nffffffff81000200 T _etext\n"
		   "ffffffffc0000100 d table\t[disk]\nffffffffc0000000 t spin_up\t[disk]\n");
	g_autoptr(kernel_names) names = kernel_names_read("list", NULL);
	ck_assert_str_eq(kernel_names_find(names, 0xffffffff810000ff).name, "first");
	ck_assert_str_eq(kernel_names_find(names, 0xffffffff81000100).name, "second");
	ck_assert_str_eq(kernel_names_find(names, 0xffffffffc0000010).name, "spin_up");
	ck_assert_str_eq(kernel_names_find(names, 0xffffffffc0000010).module, "disk");
	ck_assert_ptr_null(kernel_names_find(names, 0xffffffff81000100).module);
	ck_assert_uint_eq(kernel_names_find(names, 0xffffffff81000100).size, 0x100);
	ck_assert_ptr_null(kernel_names_find(names, 0xffffffff81000200).name);
	ck_assert_ptr_null(kernel_names_find(names, 0xffffffffc0000100).name);
}

static uint32_t serial_at(const char *list, uint64_t address)
{
	write_file("list", list);
	g_autoptr(kernel_names) names = kernel_names_read("list", NULL);
	return kernel_symbol_serial(kernel_names_find(names, address));
}

START_TEST(statics_of_one_name_and_size_have_serials_that_outlast_a_boot)
{
	const char *first = "ffffffff81001000 t show\nffffffff81002000 t show\n"
			    "ffffffff81003000 T _etext\n";
	const char *second = "ffffffff9a601000 t show\nffffffff9a602000 t show\n"
			     "ffffffff9a603000 T _etext\n";
	ck_assert_uint_ne(serial_at(first, 0xffffffff81001008),
			  serial_at(first, 0xffffffff81002008));
	ck_assert_uint_eq(serial_at(first, 0xffffffff81002008),
			  serial_at(second, 0xffffffff9a602100));
}

START_TEST(hidden_addresses_give_the_cure)
{
	write_file("list", "0000000000000000 T first\n0000000000000000 t second\n");
	g_autoptr(GError) error = NULL;
	ck_assert_ptr_null(kernel_names_read("list", &error));
	ck_assert_ptr_nonnull(strstr(error->message, "kptr_restrict"));
}

START_TEST(a_module_that_is_loaded_again_may_share_addresses)
{
	RUN("mkdir -p modules/disk modules/net");
	g_autoptr(kernel_modules) modules = kernel_modules_new("modules");
	ck_assert(!kernel_modules_update(modules));
	RUN("mv modules/disk unloaded; mkdir modules/disk");
	ck_assert(kernel_modules_update(modules));
	ck_assert(!kernel_modules_update(modules));
	ck_assert(kernel_modules_may_share_addresses(modules, "disk"));
	ck_assert(!kernel_modules_may_share_addresses(modules, "net"));
}

START_TEST(a_new_module_shares_no_addresses_until_one_has_gone)
{
	RUN("mkdir -p modules/disk");
	g_autoptr(kernel_modules) modules = kernel_modules_new("modules");
	RUN("mkdir modules/net");
	ck_assert(kernel_modules_update(modules));
	ck_assert(!kernel_modules_may_share_addresses(modules, "net"));
	RUN("mv modules/disk unloaded; mkdir modules/sound");
	ck_assert(kernel_modules_update(modules));
	ck_assert(kernel_modules_may_share_addresses(modules, "disk"));
	ck_assert(kernel_modules_may_share_addresses(modules, "sound"));
}

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, enter_scratch_folder, remove_scratch_folder);
	tcase_add_test(tests, names_the_kernel_and_its_modules);
	tcase_add_test(tests, statics_of_one_name_and_size_have_serials_that_outlast_a_boot);
	tcase_add_test(tests, a_module_that_is_loaded_again_may_share_addresses);
	tcase_add_test(tests, a_new_module_shares_no_addresses_until_one_has_gone);
	tcase_add_test(tests, hidden_addresses_give_the_cure);
}
