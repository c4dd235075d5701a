/* A small JVM's memory. a.B.outer is compiled, with a.B.inner inlined; the interpreter has called
 * it from a.B.main. Each generation has other names and another compile id at the same addresses.
 */
#pragma once

#include "stacks/runtimes/engine/source.h"
#include "stacks/runtimes/hotspot/frames.h"
#include "stacks/runtimes/hotspot/names.h"

enum {
	CODE_HEAP = 0x10000,
	INTERPRETER = CODE_HEAP + 0x100,
	STUB = CODE_HEAP + 0x408,
	CALL_STUB_RETURN = STUB + 0x1f8,
	NMETHOD = CODE_HEAP + 0x808,
	CODE = NMETHOD + 0xf8,
	DEBUG_DATA = CODE_HEAP + 0xc00,
	SEGMENT_MAP = CODE_HEAP + 0x1000,
	METHODS = CODE_HEAP + 0x1400,
	POOL = CODE_HEAP + 0x1800,
	COUNTERS = CODE_HEAP + 0x1b00,
	UNLOADED_COUNT = COUNTERS + 0x80,
	COLLECTIONS = COUNTERS + 0x90,
	CAN_REDEFINE = COUNTERS + 0x98,
	SYSTEM_LOADER = COUNTERS + 0xa0,
	SYMBOLS = CODE_HEAP + 0x1c00,
	STACK = CODE_HEAP + 0x2000,
	MEMORY_END = CODE_HEAP + 0x2400,
};

/* In the compiled code. outer() has a call, and inner() a check whose trap is the last call. */
enum { BEFORE_CHECK = 8, BEFORE_CALL = 40, AFTER_CALL = 48, EPILOGUE = 60, TRAP = 0xf0 };
enum made_method { MAIN, OUTER, INNER };
/* Each method has 10 lines, from 10 times this number plus one, with 2 bytecodes on each. */
#define FIRST_LINE(method) (10 * (method) + 1)
#define METHOD_AT(method) (METHODS + 0x100 * (method))

struct made_jvm {
	struct engine_instance instance;
	uint8_t bytes[MEMORY_END - CODE_HEAP];
};

static inline uint8_t *made_at(struct made_jvm *jvm, uint64_t address)
{
	return jvm->bytes + (address - CODE_HEAP);
}

static inline void put(struct made_jvm *jvm, uint64_t address, uint64_t value, size_t size)
{
	memcpy(made_at(jvm, address), &value, size);
}

#define PUT_BYTES(jvm, address, text) memcpy(made_at(jvm, address), text, sizeof(text) - 1)

static inline void put_layout(struct made_jvm *jvm, uint32_t version)
{
	jvm->instance = (struct engine_instance){ .kind = RUNTIME_HOTSPOT, .version = version };
	struct hotspot_layout *layout = (struct hotspot_layout *)jvm->instance.layout;
	// clang-format off
	*layout = (struct hotspot_layout){
		.code_start = CODE_HEAP, .code_size = 0x1000, .segment_shift = 7,
		.heaps[0] = { CODE_HEAP, 0x1000, SEGMENT_MAP },
		.interpreter = INTERPRETER, .interpreter_size = 0x200,
		.entries_start = 0x180, .entries_size = 0x80, .framed[0] = { 0x40, 0x40 },
		.call_stub_return = CALL_STUB_RETURN, .has_mirror_slot = version > 8,
		.collections = COLLECTIONS, .only_collections_free_code = version >= 20,
		.symbol_fixed_bits = ~UINT64_C(0xffff), .symbol_length = 4, .symbol_body = 6,
		.method_const = 8, .const_pool = 8, .const_code_size = 24, .const_size = 40,
		.pool_cache = 8, .pool_size = 32, .class_name = 8,
		.block_size = 8, .block_is_used = 4, .blob_name = 8, .blob_size = 16,
		.blob_header_size = 20, .blob_code = 24, .blob_data = 28, .blob_frame_size = 32,
		.nmethod_size = 136, .nmethod_method = 48, .nmethod_compile_id = 56,
		.nmethod_deopt = 60, .nmethod_handle_deopt = 64, .nmethod_original_pc = 68,
		.names = { .counters = COUNTERS, .can_redefine = CAN_REDEFINE, .method_code = 16,
			   .blob_oop_maps = 40, .blob_prologue = 36, .const_flags = 20,
			   .const_words = 16, .pool_length = 24, .pool_source_file = 28,
			   .class_loop_entries = 16, .next_loop_entry = 128, .class_loader = 24,
			   .class_methods = 32, .loader_name = version > 8 ? 8 : 0,
			   .system_loader = SYSTEM_LOADER,
			   .has_lines = 1, .lowest_byte = version >= 20 },
	};
	// clang-format on
	for (int i = 0; i < NMETHOD_PARTS; i++)
		layout->names.parts[i] = (struct nmethod_part){ i < NMETHOD_METADATA ? 0 : 72,
								80 + 4 * i, 4, false };
}

static inline uint64_t put_symbol(struct made_jvm *jvm, int index, const char *text)
{
	uint64_t symbol = SYMBOLS + 0x40 * index;
	put(jvm, symbol + 4, strlen(text), 2);
	strcpy((char *)made_at(jvm, symbol + 6), text);
	put(jvm, POOL + 32 + 8 * index, symbol, 8);
	return symbol;
}

static inline void put_class(struct made_jvm *jvm, int generation)
{
	static const char *const names[] = { "main", "outer", "inner" };
	char text[32];
	g_snprintf(text, sizeof(text), "a/B%d", generation);
	put(jvm, POOL + 0x208, put_symbol(jvm, 0, text), 8);
	put(jvm, SYMBOLS + 2, generation, 2);
	put_symbol(jvm, 1, "B.java");
	put_symbol(jvm, 2, "(I)V");
	put(jvm, POOL + 8, POOL + 0x100, 8);
	put(jvm, POOL + 16, POOL + 0x200, 8);
	put(jvm, POOL + 24, 6, 4);
	put(jvm, POOL + 28, 1, 2);
	unsigned lowest = hotspot_layout_of(&jvm->instance)->names.lowest_byte;
	for (int i = MAIN; i <= INNER; i++) {
		uint64_t fixed = METHOD_AT(i) + 0x40, lines = fixed + 40 + 20;
		g_snprintf(text, sizeof(text), "%s%d", names[i], generation);
		put_symbol(jvm, 3 + i, text);
		put(jvm, METHOD_AT(i) + 8, fixed, 8);
		put(jvm, METHOD_AT(i) + 16, 0, 8);
		put(jvm, fixed + 8, POOL, 8);
		put(jvm, fixed + 16, 16, 4);
		put(jvm, fixed + 20, 1, 2);
		put(jvm, fixed + 24, 20 | (3 + i) << 16 | UINT64_C(2) << 32, 6);
		put(jvm, lines, 0xff | lowest << 8 | (lowest + 2 * FIRST_LINE(i)) << 16, 3);
		memset(made_at(jvm, lines + 3), 2 << 3 | 1, 9);
	}
}

/* Makes the class one of a loader of the program's own. */
static inline void put_loader(struct made_jvm *jvm, const char *name)
{
	const uint64_t holder = POOL + 0x200, loader = POOL + 0x240, tags = POOL + 0x260,
		       methods = POOL + 0x280;
	put(jvm, holder + 24, loader, 8);
	put(jvm, loader, 1, 8);
	put(jvm, loader + 8, put_symbol(jvm, 6, name), 8);
	put(jvm, POOL, tags, 8);
	PUT_BYTES(jvm, tags, "\6\0\0\0\0\1\1\1\1\1");
	put(jvm, holder + 32, methods, 8);
	put(jvm, methods, INNER + 1, 4);
	for (int i = MAIN; i <= INNER; i++)
		put(jvm, methods + 8 + 8 * i, METHOD_AT(i), 8);
}

static inline void put_blob(struct made_jvm *jvm, uint64_t blob, uint32_t header_size,
			    const char *name)
{
	uint64_t block = blob - 8, text = SYMBOLS + 0x200 + header_size;
	for (int i = 0; i < 8; i++)
		put(jvm, SEGMENT_MAP + ((block - CODE_HEAP) >> 7) + i, i, 1);
	put(jvm, block + 4, true, 1);
	strcpy((char *)made_at(jvm, text), name);
	put(jvm, blob + 8, text, 8);
	put(jvm, blob + 16, 0x3f8, 4);
	put(jvm, blob + 20, header_size, 4);
	put(jvm, blob + 24, 0xf8, 4);
	put(jvm, blob + 28, 0x3f8, 4);
	memset(made_at(jvm, blob + 0xf8), 0x90, 0x300);
}

static inline void put_nmethod(struct made_jvm *jvm, int generation)
{
	put_blob(jvm, NMETHOD, 136, "nmethod");
	put(jvm, NMETHOD + 32, 4, 4);
	put(jvm, NMETHOD + 36, 5, 2);
	put(jvm, NMETHOD + 40, DEBUG_DATA + 0x100, 8);
	put(jvm, DEBUG_DATA + 0x100, 2, 4);
	put(jvm, NMETHOD + 48, METHOD_AT(OUTER), 8);
	put(jvm, METHOD_AT(OUTER) + 16, NMETHOD, 8);
	put(jvm, NMETHOD + 56, 1 + generation, 4);
	put(jvm, NMETHOD + 72, DEBUG_DATA, 8);
	static const uint32_t parts[] = { 0xf8, 0x1f8, 0, 16, 16, 32, 32, 96, 96, 108 };
	memcpy(made_at(jvm, NMETHOD + 80), parts, sizeof(parts));

	/* push %rbp; sub $16,%rsp; ... je TRAP; ... call; ... add $16,%rsp; pop %rbp; ret */
	PUT_BYTES(jvm, CODE, "\x55\x48\x83\xec\x10");
	put(jvm, CODE + 10, 0x840f | (TRAP - 16) << 16, 6);
	put(jvm, CODE + AFTER_CALL - 5, 0xe8, 5);
	PUT_BYTES(jvm, CODE + EPILOGUE, "\x48\x83\xc4\x10\x5d\xc3");
	put(jvm, CODE + TRAP, 0xe8 | UINT64_C(0xf4) << 40, 6);

	put(jvm, DEBUG_DATA, METHOD_AT(OUTER), 8);
	put(jvm, DEBUG_DATA + 8, METHOD_AT(INNER), 8);
	/* At 1, outer() on its fifth line. At 4, on its second; and at 7 inner() on its third. */
	static const uint8_t scopes[] = { 0, 0, 1, 9, 0, 1, 3, 4, 2, 5 };
	for (size_t i = 0; i < sizeof(scopes); i++)
		put(jvm, DEBUG_DATA + 16 + i,
		    scopes[i] + hotspot_layout_of(&jvm->instance)->names.lowest_byte, 1);
	static const int32_t records[][4] = {
		{ -1 }, { AFTER_CALL, 1 }, { TRAP + 5, 7 }, { 0x101 }
	};
	memcpy(made_at(jvm, DEBUG_DATA + 32), records, sizeof(records));
}

/* The compiled frame is at the stack's start, and main() stands on its fourth line. */
static inline void put_stack(struct made_jvm *jvm)
{
	uint64_t fp = STACK + 0x100, lacking = jvm->instance.version == 8 ? 8 : 0;
	memset(made_at(jvm, INTERPRETER), 0x90, 0x200);
	put(jvm, CALL_STUB_RETURN - 2, 0xd6ff, 2);
	put(jvm, STACK + 16, fp, 8);
	put(jvm, STACK + 24, INTERPRETER + 0x40, 8);
	put(jvm, fp - 64 + lacking, METHOD_AT(MAIN) + 0x40 + 40 + 6, 8);
	put(jvm, fp - 48 + lacking, POOL + 0x100, 8);
	put(jvm, fp - 24, METHOD_AT(MAIN), 8);
	put(jvm, fp - 8, fp + 0x20, 8);
	put(jvm, fp, fp + 0x100, 8);
	put(jvm, fp + 8, CALL_STUB_RETURN, 8);
	put(jvm, fp + 0x108, 0x400000, 8);
}

static inline void put_counters(struct made_jvm *jvm, int generation)
{
	static const uint32_t words[] = { COUNTERS + 8, [8] = 32, 1, 0x60, 20, [14] = 0x58 };
	memcpy(made_at(jvm, COUNTERS), words, sizeof(words));
	PUT_BYTES(jvm, COUNTERS + 60, "java.cls.unloadedClasses");
	put(jvm, UNLOADED_COUNT, generation, 8);
}

static inline void make_jvm(struct made_jvm *jvm, uint32_t version, int generation)
{
	memset(jvm->bytes, 0, sizeof(jvm->bytes));
	put_layout(jvm, version);
	put_class(jvm, generation);
	put_blob(jvm, STUB, 48, "StubRoutines (1)");
	put_nmethod(jvm, generation);
	put_stack(jvm);
	put_counters(jvm, generation);
}

/* As "a.B0.inner0:23 a.B0.outer0:12", with a ? behind a guess. */
static inline void append_site(GString *text, const struct engine_site *site)
{
	for (uint32_t i = 0; i < site->count; i++)
		g_string_append_printf(text, "%s%s:%u", text->len ? " " : "",
				       site->lines[i].function, site->lines[i].line);
	g_string_append(text, site->facts.is_guess ? "?" : "");
}
