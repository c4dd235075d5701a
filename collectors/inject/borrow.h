/* One try: stops a thread, proves it safe, sends it through dlopen(), and waits for its report. */
#pragma once

#include "collectors/inject/candidate.h"

enum borrow_result {
	BORROW_LOADED,
	BORROW_TRY_AGAIN,
	/* The thread is back or gone, but the program has written over its report. */
	BORROW_UNREPORTED,
	BORROW_FAILED
};

/* With BORROW_TRY_AGAIN the candidate has the obstacle. After BORROW_FAILED the caller must exit
 * soon, since only that releases a thread that has not stopped in time. It must have no children,
 * and SIGCHLD blocked. */
enum borrow_result borrow_thread(struct inject_target *target, struct safe_points *points,
				 struct candidate *candidate, const char *maps, GError **error);
