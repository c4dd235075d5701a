/* Annotates functions for `profd top` on a thread of its own: reading debug files, or downloading
 * them, must not hold up the drain. All functions here belong to the main loop's thread. */
#pragma once

#include "analysis/annotation/code_finder.h"
#include "analysis/profile/profile.h"

struct annotating;

/* Called from the main loop. It takes @rows, of struct listing_row, which are for @key. */
typedef void listing_receiver(void *data, const char *key, GArray *rows);

/* Takes @finder. No thread starts until the first question. */
struct annotating *annotating_new(struct code_finder *finder, listing_receiver *receive,
				  void *data);
/* Returns at once, whatever the thread is waiting for. No call of the receiver follows. */
void annotating_free(struct annotating *annotating);

/* Takes @profile. Replaces an earlier question that the thread has not begun with. */
void annotating_ask(struct annotating *annotating, struct profile *profile, const char *key);
