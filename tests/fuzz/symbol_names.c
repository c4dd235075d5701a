/* Demangles any text as each language's symbol. */
#include <sanitizer/lsan_interface.h>

#include "stacks/symbols/demangler.h"
#include "tests/fuzz/fuzzer.h"

/* What D's demangler holds when it is stopped cannot be freed. */
const char *__lsan_default_suppressions(void)
{
	return "leak:xrealloc";
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const starts[] = { "", "_D", "_D1a", "camlA", "_Z", "_R", "a__" };
	struct fuzz_input input = { data, size };
	const char *start = starts[fuzz_number(&input, 1) % G_N_ELEMENTS(starts)];
	g_autofree char *rest = g_strndup((const char *)input.data, input.size);
	g_autofree char *symbol = g_strconcat(start, rest, NULL);
	g_autoptr(demangler) demangler = demangler_new();
	struct demangled text = demangle_function(demangler, symbol, true);
	g_assert(strlen(text.name) <= MAX_NAME_LENGTH);
	g_assert(strlen(text.signature) <= MAX_NAME_LENGTH);
	return 0;
}
