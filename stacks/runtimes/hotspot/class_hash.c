/* Hashes what a class file has left in the JVM, without all that changes while it runs. */
#include "stacks/runtimes/hotspot/class_hash.h"

/* Each of HotSpot's arrays starts with its length. */
#define FIRST_BYTE 4
#define FIRST_POINTER 8
/* For one class. Its file can hardly have more, but damage can claim 8 GiB. */
#define MOST_BYTES (8u << 20)

enum { TAG_TEXT = 1, TAG_INTEGER = 3, TAG_FLOAT, TAG_LONG, TAG_DOUBLE };
/* These hold the indexes of other constants. */
enum { TAG_FIELD = 9, TAG_NAME_AND_TYPE = 12 };

enum { ILOAD = 21, ALOAD_0 = 42, IINC = 132, TABLE_SWITCH = 170, LOOKUP_SWITCH };
enum { GET_FIELD = 180, PUT_FIELD, WIDE = 196 };

// clang-format off
/* What HotSpot replaces an instruction with, as it links or runs it. */
static const uint8_t originals[UINT8_MAX + 1] = {
	[203 ... 210] = GET_FIELD, [211 ... 219] = PUT_FIELD, [220 ... 223] = ALOAD_0,
	[224 ... 226] = ILOAD, [227] = 182, [228 ... 229] = LOOKUP_SWITCH, [230] = 18, [231] = 19,
	[232] = 177, [233] = 182, [234] = GET_FIELD, [235] = PUT_FIELD, [236] = ALOAD_0,
	[237] = ILOAD,
};

static const uint8_t operand_sizes[UINT8_MAX + 1] = {
	[16] = 1, [17] = 2, [18] = 1, [19 ... 20] = 2, [21 ... 25] = 1, [54 ... 58] = 1, [IINC] = 2,
	[153 ... 168] = 2, [169] = 1, [178 ... 184] = 2, [185 ... 186] = 4, [187] = 2, [188] = 1,
	[189] = 2, [192 ... 193] = 2, [WIDE] = 3, [197] = 3, [198 ... 199] = 2, [200 ... 201] = 4,
};
// clang-format on

struct hashing {
	const struct hotspot *jvm;
	size_t total;
	bool has_failed;
	/* Zeros follow what has been read, for the operands of a last instruction. */
	uint8_t bytes[UINT16_MAX + 16];
};

static bool load(struct hashing *hashing, uint64_t address, uint16_t size)
{
	hashing->total += size;
	hashing->has_failed |= hashing->total > MOST_BYTES ||
			       (size && !target_memory_read(hashing->jvm->target->memory, address,
							    hashing->bytes, size));
	memset(hashing->bytes + size, 0, sizeof(hashing->bytes) - UINT16_MAX);
	return !hashing->has_failed;
}

static uint64_t mix_bytes(uint64_t hash, const uint8_t *bytes, size_t size)
{
	hash = identity_mix(hash, size);
	for (size_t i = 0; i < size; i++)
		hash = identity_mix(hash, bytes[i]);
	return hash;
}

static uint64_t mix_constant(struct hashing *hashing, uint64_t hash, uint8_t tag, uint64_t slot)
{
	const struct hotspot *jvm = hashing->jvm;
	if (tag == TAG_INTEGER || tag == TAG_FLOAT ||
	    (tag >= TAG_FIELD && tag <= TAG_NAME_AND_TYPE))
		return identity_mix(hash, hotspot_field(jvm, slot, 4));
	if (tag == TAG_LONG || tag == TAG_DOUBLE)
		return identity_mix(hash, hotspot_field(jvm, slot, 8));
	if (tag != TAG_TEXT)
		return hash;
	uint64_t symbol = hotspot_field(jvm, slot, 8);
	uint16_t length = hotspot_field(jvm, symbol + jvm->layout->symbol_length, 2);
	return load(hashing, symbol + jvm->layout->symbol_body, length)
		       ? mix_bytes(hash, hashing->bytes, length)
		       : 0;
}

static uint64_t hash_constants(struct hashing *hashing, uint64_t pool)
{
	const struct hotspot *jvm = hashing->jvm;
	uint64_t tags = hotspot_field(jvm, pool + jvm->layout->names.pool_tags, 8), hash = 0;
	uint16_t count = hotspot_field(jvm, tags, 4);
	for (uint32_t i = 1; i < count && !hashing->has_failed; i++)
		hash = mix_constant(hashing, hash, hotspot_field(jvm, tags + FIRST_BYTE + i, 1),
				    pool + jvm->layout->pool_size + i * sizeof(uint64_t));
	return hash;
}

static uint32_t number_at(const uint8_t *bytes)
{
	uint32_t number;
	memcpy(&number, bytes, sizeof(number));
	return GUINT32_FROM_BE(number);
}

/* Where the instruction @at ends. */
static uint64_t skip_instruction(const uint8_t *code, uint64_t at)
{
	/* A switch has aligned numbers: its default, and then its bounds or its count of pairs. */
	uint64_t table = (at + 4) / 4 * 4;
	if (code[at] == TABLE_SWITCH)
		return table + 16 +
		       (uint64_t)(number_at(code + table + 8) - number_at(code + table + 4)) * 4;
	if (code[at] == LOOKUP_SWITCH)
		return table + 8 + (uint64_t)number_at(code + table + 4) * 8;
	return at + 1 + operand_sizes[code[at]] +
	       (code[at] == WIDE && code[at + 1] == IINC ? 2 : 0);
}

static uint64_t hash_method(struct hashing *hashing, uint64_t method)
{
	const struct hotspot *jvm = hashing->jvm;
	uint64_t fixed = hotspot_field(jvm, method + jvm->layout->method_const, 8);
	/* The indexes of its name and descriptor follow. */
	uint64_t sizes = hotspot_field(jvm, fixed + jvm->layout->const_code_size, 6);
	uint16_t size = (uint16_t)sizes;
	if (!load(hashing, fixed + jvm->layout->const_size, size))
		return 0;
	uint8_t *code = hashing->bytes;
	for (uint64_t at = 0; at < size; at = skip_instruction(code, at))
		code[at] = originals[code[at]] ?: code[at];
	return mix_bytes(sizes, code, size);
}

uint32_t hotspot_hash_class(const struct hotspot *jvm, uint64_t holder, uint64_t pool)
{
	struct hashing hashing;
	hashing.jvm = jvm;
	hashing.total = hashing.has_failed = 0;
	uint64_t sum = hash_constants(&hashing, pool);
	/* They are in the order of their names' addresses, which differs from run to run. */
	uint64_t methods = hotspot_field(jvm, holder + jvm->layout->names.class_methods, 8);
	uint16_t count = hotspot_field(jvm, methods, 4);
	for (uint32_t i = 0; i < count && !hashing.has_failed; i++)
		sum += hash_method(&hashing,
				   hotspot_field(jvm, methods + FIRST_POINTER + i * 8, 8));
	return hashing.has_failed ? 0 : (uint32_t)(identity_mix(sum, count) >> 32) ?: 1;
}
