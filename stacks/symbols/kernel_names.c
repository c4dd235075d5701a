/* Reads /proc/kallsyms, which gives no sizes: a function ends where the next symbol starts. */
#include "stacks/symbols/kernel_names.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "arch/machine.h"
#include "base/range_index.h"

/* A longer gap lies between modules, where code that was loaded later may be. */
#define MAX_FUNCTION_SIZE (128 << 10)
#define GUESSED_FUNCTION_SIZE 4096
/* The kernel is loaded at a random multiple of this. */
#define KERNEL_ALIGNMENT (2 << 20)
#define NOT_CODE UINT32_MAX

struct kernel_names {
	/* Each function's name, and behind it its module's. */
	GString *texts;
	struct range_index functions;
};

/* A line reads "ADDRESS TYPE NAME", and for a module goes on with a tab and "[MODULE]". */
static void add_symbol(struct kernel_names *names, struct range_index *symbols, const char *line)
{
	char *rest;
	uint64_t address = strtoull(line, &rest, 16);
	if (!address || strlen(rest) < strlen(" T x"))
		return;
	const char *name = rest + strlen(" T ");
	size_t length = strcspn(name, "\t\n");
	bool is_code = strchr("tTwW", rest[1]) && !g_str_has_prefix(name, "_etext\n") &&
		       !g_str_has_prefix(name, "_einittext\n");
	range_index_add(symbols, address, address + 1,
			is_code ? (uint32_t)names->texts->len : NOT_CODE);
	if (!is_code)
		return;
	const char *module = name + length + strspn(name + length, "\t[");
	g_string_append_c(g_string_append_len(names->texts, name, (gssize)length), '\0');
	g_string_append_len(names->texts, module, (gssize)strcspn(module, "]\n"));
	g_string_append_c(names->texts, '\0');
}

/* Of several names for one address, the kernel lists the best first. */
static void measure_functions(struct kernel_names *names, const struct range_index *symbols)
{
	for (uint32_t i = 0, next; i < symbols->count; i = next) {
		const struct range *symbol = &symbols->ranges[i];
		for (next = i;
		     next < symbols->count && symbols->ranges[next].start == symbol->start;)
			next++;
		uint64_t size = next < symbols->count ? symbols->ranges[next].start - symbol->start
						      : UINT64_MAX;
		if (symbol->value != NOT_CODE)
			range_index_add(&names->functions, symbol->start,
					symbol->start + (size > MAX_FUNCTION_SIZE
								 ? GUESSED_FUNCTION_SIZE
								 : size),
					symbol->value);
	}
	range_index_sort(&names->functions);
}

struct kernel_names *kernel_names_read(const char *path, GError **error)
{
	FILE *list = fopen(path, "re");
	if (!list) {
		g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno),
			    "cannot read %s: %s.\nRun profd outside the container that hides it.",
			    path, g_strerror(errno));
		return NULL;
	}
	g_autoptr(kernel_names) names = g_new0(struct kernel_names, 1);
	names->texts = g_string_new(NULL);
	g_auto(range_index) symbols = { 0 };
	char line[1024];
	while (fgets(line, sizeof(line), list))
		add_symbol(names, &symbols, line);
	fclose(list);

	range_index_sort(&symbols);
	measure_functions(names, &symbols);
	if (!names->functions.count) {
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_ACCES,
			    "%s hides its addresses.\nRun with sudo, after `sudo sysctl "
			    "kernel.kptr_restrict=1` if that is 2.",
			    path);
		return NULL;
	}
	return g_steal_pointer(&names);
}

void kernel_names_free(struct kernel_names *names)
{
	if (!names)
		return;
	g_string_free(names->texts, TRUE);
	range_index_clear(&names->functions);
	g_free(names);
}

struct kernel_symbol kernel_names_find(const struct kernel_names *names, uint64_t address)
{
	const struct range *function = range_index_find(&names->functions, address);
	if (!function)
		return (struct kernel_symbol){ 0 };
	const char *name = names->texts->str + function->value, *module = name + strlen(name) + 1;
	return (struct kernel_symbol){ name, *module ? module : NULL, function->size,
				       function->start };
}

uint32_t kernel_symbol_serial(struct kernel_symbol symbol)
{
	if (!symbol.start || g_str_has_prefix(symbol.name, "bpf_prog_") ||
	    g_str_has_prefix(symbol.name, "bpf_trampoline_") ||
	    g_str_has_prefix(symbol.name, "bpf_dispatcher_"))
		return 0;
	return 1 + (uint32_t)(symbol.module
				      ? symbol.size * SMALLEST_PAGE + symbol.start % SMALLEST_PAGE
				      : symbol.start % KERNEL_ALIGNMENT);
}
