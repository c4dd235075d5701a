/* What an export for sharing may show of a profile's texts. */
#pragma once

#include "analysis/profile/profile.h"

typedef struct redaction redaction;

/* Borrows @profile, which must not change while this lives. Kernel addresses are always taken out,
 * and the commands' arguments unless @includes_arguments. */
struct redaction *redaction_new(const struct profile *profile, bool includes_arguments);
void redaction_free(struct redaction *redaction);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(redaction, redaction_free)

/* The same profile, with those texts replaced. It lives as long as @redaction. */
const struct profile *redaction_profile(const struct redaction *redaction);
