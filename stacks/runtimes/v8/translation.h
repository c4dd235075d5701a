/* Decodes what V8 keeps to turn an optimised frame back into interpreted ones. Before V8 14 that
 * is all that tells the functions and lines of Maglev's code. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct v8_translated_frame {
	int32_t bytecode_offset;
	/* An index among the code's literals. */
	int32_t function;
};

/* The frames of the translation at @start in the untrusted @bytes, outermost first. Gives their
 * number, or 0 if it is damaged, has more than @room, or is of a version that is not known. */
size_t v8_translation_decode(const uint8_t *bytes, size_t size, size_t start, uint32_t version,
			     struct v8_translated_frame *frames, size_t room);
