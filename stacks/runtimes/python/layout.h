/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Where one build of CPython keeps what profd reads. BPF and the host both compile this. */
#pragma once

#include "stacks/runtimes/managed/frames.h"

/* The minor version, and this for a free-threaded build. */
#define PYTHON_FREE_THREADED 0x100
#define python_minor(version) ((version)&0xff)

/* No field of a thread state, a frame or a code object that is read lies further in. */
#define PYTHON_OBJECT_ROOM 256

/* Offsets and sizes in bytes. One that a version lacks is 0. write_layouts.py says which member of
 * CPython's each stands for. */
struct python_layout {
	uint16_t runtime_interpreters, runtime_gil;
	uint16_t interpreter_next, interpreter_threads, interpreter_gil, interpreter_gc;
	uint16_t gc_collecting;
	uint16_t gil_size, gil_holder, gil_locked;
	uint16_t state_next, state_interpreter, state_thread, state_frame, state_cframe;
	uint16_t state_base_frame, state_attachment;
	uint16_t cframe_frame, cframe_previous;
	uint16_t frame_size, frame_code, frame_previous, frame_instruction, frame_owner;
	uint16_t frame_is_entry, frame_copy;
	uint16_t code_size, code_name, code_file, code_lines, code_first_line;
	uint16_t code_first_traceable, code_version, code_copies;
	uint16_t object_type, object_size, type_basic_size, bytes_data;
	uint16_t text_state, text_kind_bit, text_ascii_data, text_compact_data;
};

#define PYTHON_LAYOUT_WORDS (sizeof(struct python_layout) / sizeof(uint16_t))
_Static_assert(PYTHON_LAYOUT_WORDS <= LAYOUT_WORDS, "an instance holds the layout");

struct python_version {
	uint16_t version;
	struct python_layout layout;
	/* From 3.13 the anchor starts with a table of offsets, which may change in any release.
	 * This says where that table has each field; 0 where it has none. */
	struct python_layout described;
};

#define OLDEST_PYTHON 9
/* From it on, each version also has a free-threaded row. */
#define FIRST_DESCRIBED_PYTHON 13
#define PYTHON_VERSIONS 10

/* How that table starts. */
struct python_description {
	uint64_t cookie, hex_version, is_free_threaded;
};

#define PYTHON_COOKIE 0x7970677562656478ull /* "xdebugpy" */
#define PYTHON_DESCRIPTION_ROOM 1024

/* 0 for anything but 3.x, and for an alpha or a beta, whose layouts were still changing. */
static inline uint16_t python_version_of(uint64_t hex_version, bool is_free_threaded)
{
	if (hex_version >> 24 != 3 || (hex_version & 0xf0) < 0xc0)
		return 0;
	return (hex_version >> 16 & 0xff) | (is_free_threaded ? PYTHON_FREE_THREADED : 0);
}

/* Before 3.13, the version shows in the exported symbols: each of these came with one, from 3.9
 * on. The numbers are their GNU hashes. */
#define PYTHON_ANCHOR "_PyRuntime"
#define PYTHON_ANCHOR_HASH 0x88b5a111u
#define PYTHON_LANDMARK_COUNT 4
#define PYTHON_LANDMARKS "PyFrame_GetBack", "Py_IsNone", "Py_Version", "PyUnstable_Code_New"
#define PYTHON_LANDMARK_HASHES 0x50aece29u, 0x47904919u, 0x0433d953u, 0x3fa0b9efu

/* The row of the table of versions that would be @version's. */
static inline uint32_t python_row(uint16_t version)
{
	uint32_t minor = python_minor(version), row = minor - OLDEST_PYTHON;
	return minor < FIRST_DESCRIBED_PYTHON
		       ? row
		       : row + minor - FIRST_DESCRIBED_PYTHON + version / PYTHON_FREE_THREADED;
}

/* One word of a layout. @table holds the start of the anchor. */
static inline uint16_t python_layout_word(const struct python_version *version,
					  const uint64_t table[PYTHON_DESCRIPTION_ROOM / 8],
					  uint64_t index)
{
	uint16_t at = ((const uint16_t *)&version->described)[index];
	return at ? (uint16_t)table[at % PYTHON_DESCRIPTION_ROOM / 8]
		  : ((const uint16_t *)&version->layout)[index];
}
