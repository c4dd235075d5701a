/* The terminal side of `profd top`: what is shown, and the keys that change it. */
#pragma once

#include "analysis/annotation/code_finder.h"
#include "analysis/top/recent.h"

typedef struct screen screen;

/* Takes over the terminal. NULL where standard input and output are none that can be drawn on.
 * Either way it takes @finder. */
struct screen *screen_open(struct recent *recent, bool by_total, struct code_finder *finder);
/* Gives the terminal back as it was. */
void screen_free(struct screen *screen);

/* The first line; and a word in place of the keys, until one is pressed. Both may be untrusted. */
void screen_set_title(struct screen *screen, const char *title);
void screen_say(struct screen *screen, const char *message);

/* Shows the samples that are recent now. */
void screen_update(struct screen *screen);

enum screen_wish { WISH_NOTHING, WISH_OTHER_MODE, WISH_END };

/* Obeys the keys that were typed, up to the first that is for the caller to obey. */
enum screen_wish screen_take_keys(struct screen *screen);

/* After SIGWINCH. */
void screen_resize(struct screen *screen);
/* Gives the terminal back until the next update. */
void screen_suspend(struct screen *screen);
