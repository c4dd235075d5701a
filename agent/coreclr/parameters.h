/* The parameters of a method, from the signature in its module's metadata. */
#pragma once

#include "agent/coreclr/names.h"

/* Adds "(int32, string[])", as profd spells the signatures of frames. Conversions can differ in
 * their results alone, so theirs follows, as in "(Money): int32". */
void name_add_parameters(struct name *name, struct com *metadata, const uint8_t *signature,
			 uint32_t size, bool is_conversion);
