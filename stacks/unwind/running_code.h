/* What a walk may ask about code that no CFI covers, in a process that compiles as it runs. */
#pragma once

#include "stacks/frame.h"
#include "stacks/unwind/rule.h"

/* A rule that may hold at an address. The walk takes it only if it leads behind a call. */
struct proposal {
	struct rule rule;
	/* The addresses at which the same holds. */
	uint64_t start, end;
	/* The runtime vouches for it, so it may lead to any code. */
	bool is_certain;
	/* It holds only once the function has set its frame up, and until it takes that down. */
	bool may_lack_frame;
};

/* Steps that a runtime takes itself. */
struct own_steps {
	struct cursor *cursor;
	bool is_first_frame;
	struct frame *frames;
	uint32_t room, count;
	/* WALK_GOES_ON where the cursor leads on. */
	enum walk_end end;
};

struct running_code {
	/* The next rule to try for @cursor, the best first; false after the last. @turn is 0 at
	 * first. @has_file: the walk has ways of its own to go on with. */
	bool (*propose)(void *data, const struct cursor *cursor, bool has_file, unsigned *turn,
			struct proposal *proposal);
	/* The walk has left @cursor by @proposal. */
	void (*confirm)(void *data, const struct cursor *cursor, const struct proposal *proposal);
	/* Whether @ip, in code without a file, can be a return address. */
	bool (*may_return_to)(void *data, uint64_t ip);
	/* May be NULL. Whether the runtime has taken the cursor's frame, and maybe more. */
	bool (*step)(void *data, struct own_steps *steps);
};
