/* The integers that V8 exports for debuggers, as v8dbg_NAME. */
#pragma once

#include "stacks/target/image/elf_file.h"

typedef struct v8_constants v8_constants;

/* In one pass over the file's exports. Never NULL, but it may hold none. */
struct v8_constants *v8_constants_read(const struct elf_file *file);
void v8_constants_free(struct v8_constants *constants);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(v8_constants, v8_constants_free)

/* @name lacks the "v8dbg_". One that ends in "__" is a prefix, since the names of fields end in
 * types that change: "class_Script__name__". Gives @otherwise where there is none. */
int32_t v8_constant(const struct v8_constants *constants, const char *name, int32_t otherwise);
