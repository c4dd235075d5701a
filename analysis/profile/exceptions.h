/* What to say of a recording that asked for throws and has none. */
#pragma once

struct profile;

/* A sentence on the runtime that @profile shows to have run; or else its metric's general one. */
const char *exceptions_why_none(const struct profile *profile);
