/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Reads a code object, and gives it its identity. BPF and the host both compile this.
 *
 * Generated functions come and go at the same few addresses, with their names, so the identity is
 * a hash of the names themselves. */
#pragma once

#include "arch/machine.h"
#include "stacks/runtimes/python/layout.h"

/* Most names lie within this much of their object, which spares them a second read. */
#define FIRST_READ 128
#define PART_WORDS (CODE_PART_ROOM / sizeof(uint64_t))
/* The host reads 256 KiB of a line table, which lie behind its header. */
#define MOST_LINES_ROOMS 17

enum python_type { CODE_TYPE, TEXT_TYPE, BYTES_TYPE };

/* Lies in managed_walk.scratch. */
struct python_cursor {
	/* What was read last. */
	union {
		uint64_t words[PYTHON_OBJECT_ROOM / 8];
		int32_t numbers[PYTHON_OBJECT_ROOM / 4];
		uint8_t bytes[PYTHON_OBJECT_ROOM];
	};
	/* What is read next; 0 at the end of its list. */
	uint64_t next_interpreter, state, frame;
	uint64_t interpreter, cframe, base_frame;
	/* Those that have checked out, by enum python_type, and in which process. */
	uint64_t types[3], types_salt;
	/* The frame that was read last, and what the walk's window holds. */
	uint64_t callee, window_start, window_size;
	/* Differs for each walk. */
	uint64_t walk_salt, last_identity;
	/* Of the last code object: its threads' copies of the bytecode, and where its body starts.
	 */
	uint64_t copies;
	int32_t body_start;
	bool has_subinterpreters, is_guessing;
};

_Static_assert(sizeof(struct python_cursor) <= sizeof(((struct managed_walk *)0)->scratch),
	       "a walk has room for the cursor");

#define python_cursor(walk) ((struct python_cursor *)(walk)->scratch)
#define python_layout(walk) ((const struct python_layout *)(walk)->instance.layout)

/* A field of the object that was read last. */
#define python_field(walk, view, name)                                              \
	(python_cursor(walk)->view[python_layout(walk)->name % PYTHON_OBJECT_ROOM / \
				   sizeof(python_cursor(walk)->view[0])])

READER_INLINE bool python_read_object(struct managed_walk *walk, struct managed_source *source,
				      uint64_t size, uint64_t address)
{
	return managed_read(source, python_cursor(walk)->words, at_most(size, PYTHON_OBJECT_ROOM),
			    address);
}

/* A type is told by the size of its objects, since a program may have a copy of its own. */
READER_INLINE bool python_has_type(struct managed_walk *walk, struct managed_source *source,
				   const uint64_t *object, enum python_type wanted)
{
	const struct python_layout *layout = python_layout(walk);
	uint64_t type = object[layout->object_type % FIRST_READ / 8], size;
	uint64_t *known = &python_cursor(walk)->types[wanted];
	if (type == *known)
		return type != 0;
	managed_read(source, &size, sizeof(size), type + layout->type_basic_size);
	if (size != (wanted == CODE_TYPE   ? layout->code_size
		     : wanted == TEXT_TYPE ? layout->text_compact_data + sizeof(void *)
					   : layout->bytes_data + 1u))
		return false;
	*known = type;
	return true;
}

READER_INLINE uint64_t *code_part_room(struct managed_walk *walk, uint64_t name)
{
	return walk->code.words + name * PART_WORDS;
}

/* Finds the bytes of the str or bytes object in @room. Returns how much of it to hash. */
READER_INLINE uint64_t python_measure_part(const struct python_layout *layout, const uint64_t *room,
					   uint64_t name, struct code_part *part)
{
	uint64_t length = room[layout->object_size % FIRST_READ / 8];
	uint64_t most = CODE_LINES_ROOM;
	part->width = 1;
	part->start = layout->bytes_data;
	if (name != CODE_LINES) {
		/* Three bits for the width, one for text that follows the header, one for ASCII. */
		uint64_t state =
			room[layout->text_state % FIRST_READ / 8] >> layout->text_kind_bit % 32;
		part->width = state & 8 ? state & 7 : 0;
		part->start = state & 16 ? layout->text_ascii_data : layout->text_compact_data;
		most = CODE_PART_ROOM;
	}
	if (length >> 24)
		part->width = 0;
	part->size = length * part->width;
	uint64_t end = (uint64_t)part->start + part->size;
	part->is_hashed = part->width && end <= most;
	return at_most(end, most);
}

READER_INLINE uint64_t hash_words(uint64_t hash, const uint64_t *words, uint64_t at, uint64_t size)
{
	for (uint32_t turn = 0; turn < PART_WORDS && at * 8 < size; turn++, at++)
		hash = identity_mix(hash, words[at % PART_WORDS]);
	return hash;
}

/* Goes on through a further PART_WORDS of the line table, which ends after @size bytes. */
PURE_READER_FUNCTION uint64_t python_hash_more_lines(struct managed_walk *walk, uint64_t hash,
						     uint64_t piece, uint64_t size)
{
	if (!walk || piece >= CODE_LINES_ROOM / CODE_PART_ROOM)
		return 0;
	return hash_words(hash, code_part_room(walk, CODE_LINES + piece), 0,
			  size - piece * CODE_PART_ROOM);
}

/* Goes on through @size bytes of a long line table, which lie in its room. */
PURE_READER_FUNCTION uint64_t python_hash_lines_room(struct managed_walk *walk, uint64_t hash,
						     uint64_t size)
{
	if (!walk)
		return 0;
	uint64_t *room = code_part_room(walk, CODE_LINES);
	if (size % 8)
		room[size % CODE_LINES_ROOM / 8] &= ~(UINT64_MAX << size % 8 * 8);
	for (uint64_t piece = 0; piece < CODE_LINES_ROOM / CODE_PART_ROOM; piece++) {
		if (piece * CODE_PART_ROOM >= size)
			break;
		hash = python_hash_more_lines(walk, hash, piece, size);
	}
	return hash;
}

/* Of what the room cannot hold of the line table that was just measured. It overwrites the room. */
READER_INLINE uint64_t python_hash_late_lines(struct managed_walk *walk,
					      struct managed_source *source)
{
	const struct code_part *part = &walk->code.parts[CODE_LINES];
	uint64_t hash = 0;
	for (uint64_t at = CODE_LINES_ROOM; at < MOST_LINES_ROOMS * (uint64_t)CODE_LINES_ROOM;
	     at += CODE_LINES_ROOM) {
		uint64_t end = (uint64_t)part->start + part->size;
		if (at >= end)
			break;
		uint64_t size = at_most(end - at, CODE_LINES_ROOM);
		managed_read(source, code_part_room(walk, CODE_LINES), size, part->address + at);
		hash = python_hash_lines_room(walk, hash, size);
	}
	return hash;
}

/* Hashes a part of which @size bytes are in its room, or 0 where it is unreadable. If it needs more
 * of them, it only returns how many. */
PURE_READER_FUNCTION uint32_t python_hash_part(struct managed_walk *walk, uint64_t name,
					       uint64_t size)
{
	if (!walk || name >= CODE_PARTS)
		return 0;
	struct code_part *part = &walk->code.parts[name];
	uint64_t *room = code_part_room(walk, name);
	uint64_t end = python_measure_part(python_layout(walk), room, name, part);
	if (!size)
		end = part->width = part->size = part->is_hashed = 0;
	if (end > size)
		return end;
	if (end % 8)
		room[end % CODE_LINES_ROOM / 8] &= ~(UINT64_MAX << end % 8 * 8);
	uint64_t hash = identity_mix(walk->user_salt, (uint64_t)part->size << 8 | part->width);
	hash = hash_words(hash, room, part->start / 8, at_most(end, CODE_PART_ROOM));
	for (uint64_t piece = 1; piece < CODE_LINES_ROOM / CODE_PART_ROOM; piece++) {
		if (piece * CODE_PART_ROOM >= end)
			break;
		hash = python_hash_more_lines(walk, hash, piece, end);
	}
	/* What is longer still is read again from this very process. */
	part->hash =
		part->is_hashed ? hash : identity_mix(hash ^ walk->process_salt, part->address);
	return 0;
}

READER_INLINE void python_read_part(struct managed_walk *walk, struct managed_source *source,
				    uint64_t name, uint64_t address)
{
	uint64_t *room = code_part_room(walk, name);
	walk->code.parts[name].address = address;
	/* The next page may be missing, unless the header reaches into it. */
	uint64_t size = SMALLEST_PAGE - address % SMALLEST_PAGE;
	uint64_t header = python_layout(walk)->bytes_data + sizeof(uint64_t);
	size = at_most(size < header ? header : size, FIRST_READ);
	managed_read(source, room, size, address);
	if (!python_has_type(walk, source, room, name == CODE_LINES ? BYTES_TYPE : TEXT_TYPE))
		size = 0;
	size = python_hash_part(walk, name, size);
	if (!size)
		return;
	uint64_t late = name == CODE_LINES ? python_hash_late_lines(walk, source) : 0;
	bool is_read = managed_read(
		source, room, at_most(size, name == CODE_LINES ? CODE_LINES_ROOM : CODE_PART_ROOM),
		address);
	/* A thread that has woken may have put a longer object there. */
	if (python_hash_part(walk, name, is_read ? size : 0))
		python_hash_part(walk, name, 0);
	walk->code.parts[name].hash ^= late;
}

/* For the code object that was read last. */
READER_INLINE void python_read_names(struct managed_walk *walk, struct managed_source *source,
				     uint64_t address)
{
	struct managed_code *code = &walk->code;
	code->first_line = python_field(walk, numbers, code_first_line);
	/* A caller is often in the same file, and keeps that name alive. */
	uint64_t file = python_field(walk, words, code_file);
	if (!code->address || file != code->parts[CODE_FILE].address)
		python_read_part(walk, source, CODE_FILE, file);
	python_read_part(walk, source, CODE_NAME, python_field(walk, words, code_name));
	python_read_part(walk, source, CODE_LINES, python_field(walk, words, code_lines));
	code->address = address;
	uint64_t identity = (uint64_t)walk->instance.version << 32 | (uint32_t)code->first_line;
	for (int i = 0; i < CODE_PARTS; i++)
		identity = identity_mix(identity, code->parts[i].hash);
	code->identity = identity | 1;
}

/* For code whose names were read, and go with no frame. The next frame of it reads them again. */
READER_INLINE void python_forget_code(struct managed_walk *walk, uint64_t address)
{
	struct recent_code *recent = &walk->recent[identity_mix(0, address) % RECENT_CODES];
	recent->walk_key = recent->key = 0;
}

/* Finds the identity, and unless that is a recent one fills in walk->code. False for any other
 * object. */
READER_INLINE bool python_read_code(struct managed_walk *walk, struct managed_source *source,
				    uint64_t address)
{
	const struct python_layout *layout = python_layout(walk);
	struct python_cursor *cursor = python_cursor(walk);
	uint64_t hash = identity_mix(0, address), walk_key = (hash ^ cursor->walk_salt) | 1;
	struct recent_code *recent = &walk->recent[hash % RECENT_CODES];
	if (recent->walk_key != walk_key) {
		if (!python_read_object(walk, source, layout->code_size, address) ||
		    !python_has_type(walk, source, cursor->words, CODE_TYPE))
			return false;
		recent->walk_key = walk_key;
		recent->facts[0] = python_field(walk, words, code_copies);
		recent->facts[1] = (uint32_t)python_field(walk, numbers, code_first_traceable);
		/* From 3.12 an interpreter numbers its code objects, until the numbers run out. */
		uint32_t number = python_field(walk, numbers, code_version);
		uint64_t key = walk->recent_salt && layout->code_version && number &&
					       !cursor->has_subinterpreters
				       ? identity_mix(identity_mix(hash, number), walk->recent_salt)
				       : walk_key;
		if (recent->key != key) {
			python_read_names(walk, source, address);
			recent->key = key;
			recent->identity = walk->code.identity;
		}
	}
	cursor->copies = recent->facts[0];
	cursor->body_start = (int32_t)recent->facts[1];
	cursor->last_identity = recent->identity;
	return true;
}
