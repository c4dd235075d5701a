/* Counts the threads that were seen with the GIL, and acts where that is not one. */
#include "daemon/snapshot/gil_holders.h"

static guint count_with_gil(const struct snapshot *snapshot, enum gil_state gil)
{
	guint count = 0;
	for (guint i = 0; i < snapshot->threads->len; i++)
		count += ((const struct snapshot_thread *)snapshot->threads->pdata[i])->gil == gil;
	return count;
}

guint gil_holders_count(const struct snapshot *snapshot)
{
	return count_with_gil(snapshot, GIL_HELD);
}

void gil_holders_reread(struct snapshot *snapshot)
{
	guint holders = gil_holders_count(snapshot);
	for (guint i = 0; holders > 1 && i < snapshot->threads->len; i++) {
		struct snapshot_thread *thread = snapshot->threads->pdata[i];
		if (thread->gil == GIL_HELD && snapshot_read_blocked(snapshot, thread))
			holders -= thread->gil != GIL_HELD;
	}
}

void gil_holders_note(struct snapshot *snapshot)
{
	guint holders = gil_holders_count(snapshot);
	bool may_hide_one = false;
	for (guint i = 0; i < snapshot->threads->len; i++) {
		const struct snapshot_thread *thread = snapshot->threads->pdata[i];
		may_hide_one |= thread->missing_frames_of && thread->gil == GIL_UNKNOWN;
	}
	if (holders > 1 || (!holders && !may_hide_one && count_with_gil(snapshot, GIL_AWAITED)))
		snapshot_note(snapshot,
			      "%s seen holding the GIL, which may have changed hands while the "
			      "threads were read one after another.\n"
			      "See each thread's share of it with `profd attach --mode wall`.",
			      holders ? "several threads were" : "no thread was");
}
