/* What becomes of the names that Node.js and Java give their code. */
#include "stacks/runtimes/table.h"
#include "tests/unit/suite.h"

static const struct {
	const struct runtime *runtime;
	const char *given, *name, *file;
	uint32_t line;
} cases[] = {
	{ &v8_runtime, "JS:*parse /app/a.js:3:15", "parse", "/app/a.js", 3 },
	{ &v8_runtime, "LazyCompile:~parse /app/a.js:3", "parse", "/app/a.js", 3 },
	{ &v8_runtime, "JS:^get size /my files/a.js:4:1", "get size", "/my files/a.js", 4 },
	{ &v8_runtime, "JS:~f file:///my%20files/a.mjs:5:1", "f", "/my files/a.mjs", 5 },
	{ &v8_runtime, "JS:~ node:internal/fs:6:1", "(anonymous fs:6)", "node:internal/fs", 6 },
	{ &v8_runtime, "JS:+'hot /a.js:1:13", "hot", "/a.js", 1 },
	{ &v8_runtime, "JS:*'hot /a.js:1:13", "hot", "/a.js", 1 },
	{ &v8_runtime, "JS:o*hot /a.js:1:13", "hot", "/a.js", 1 },
	{ &v8_runtime, "JS:o+ /a.js:1:1", "(anonymous a.js:1)", "/a.js", 1 },
	{ &v8_runtime, "JS:open /a.js:2:1", "open", "/a.js", 2 },
	{ &v8_runtime, "JS:~'quoted /a.js:2:1", "'quoted", "/a.js", 2 },
	{ &v8_runtime, "JS:wasm-function[3]-3-liftoff", "wasm-function[3]", NULL, 0 },
	{ &v8_runtime, "JS:parse-3-turbofan", "parse", NULL, 0 },
	{ &v8_runtime, "Builtin:ArrayMap", "Builtin:ArrayMap", NULL, 0 },
	{ &v8_runtime, "RegExp:a b:1:2", "RegExp:a b:1:2", NULL, 0 },
	{ &hotspot_runtime, "long a.B.c(int, long)", "a.B.c", NULL, 0 },
	{ &hotspot_runtime, "a.B.c", "a.B.c", NULL, 0 },
	{ &hotspot_runtime, "StubRoutines (1)", "StubRoutines (1)", NULL, 0 },
};

START_TEST(a_name_is_split_into_function_and_source)
{
	g_autoptr(jit_code) code = jit_code_new(0x1000, 16, 0);
	jit_code_set_name(code, cases[_i].given, SIZE_MAX);
	cases[_i].runtime->dialect.tidy(code);
	ck_assert_str_eq(code->name, cases[_i].name);
	ck_assert_pstr_eq(code->file, cases[_i].file);
	ck_assert_uint_eq(code->line, cases[_i].line);
}

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_name_is_split_into_function_and_source, 0,
			    G_N_ELEMENTS(cases));
}
