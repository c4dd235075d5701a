/* The test program as an image, so that assembly in a test gives it instructions and CFI. */
#pragma once

#include <dlfcn.h>
#include <link.h>

#include "stacks/frame.h"
#include "tests/unit/image_at.h"

struct own_code {
	struct image_store *store;
	struct image *image;
	uint64_t bias;
};

static inline struct own_code own_code_open(void)
{
	struct link_map *program;
	ck_assert_int_eq(dlinfo(dlopen(NULL, RTLD_LAZY), RTLD_DI_LINKMAP, &program), 0);
	g_autofree char *path = g_file_read_link("/proc/self/exe", NULL);
	struct own_code code = { .store = image_store_new(NULL), .bias = program->l_addr };
	code.image = image_at(code.store, path);
	return code;
}
