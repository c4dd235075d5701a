/* Makes profd and its command look like one process to whoever started profd: each signal reaches
 * the command once, and profd is stopped while the command is. */
#pragma once

#include <stdbool.h>

#include "daemon/cli/witness.h"

/* What signals have asked of the recording. SIGQUIT gives the last wish beside the first. */
enum signal_wish { WISH_TO_END = 1, WISH_TO_SAVE = 2, WISH_TO_QUIT = 4 };

typedef struct relay relay;

/* Blocks the signals that a relay takes. Call it before the command is forked. */
void relay_block_signals(void);

/* Takes over @witness. The signals in @ending also end the recording; with @keeps_sigusr1, that one
 * is profd's own. The command must not be reaped while the relay lives. */
struct relay *relay_new(pid_t command, struct witness witness, const sigset_t *ending,
			bool keeps_sigusr1);
void relay_free(struct relay *relay);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(relay, relay_free)

/* Relays from a thread of its own, whatever the recording is busy with. Should profd fail from now
 * on, it becomes `profd await-command`, which relays until the command ends. */
gboolean relay_start(struct relay *relay, GError **error);
/* For a relay that is not started: waits a moment for signals, and passes them on. False once it is
 * being freed. */
bool relay_step(struct relay *relay);

/* Readable while there are wishes. */
int relay_descriptor(const struct relay *relay);
/* Those of all signals that have come so far, as bits of enum signal_wish. */
unsigned relay_take_wishes(struct relay *relay);

/* While set, an ending signal kills profd a little later, but never before the command has ended.
 */
void relay_set_impatient(struct relay *relay, bool is_impatient);
