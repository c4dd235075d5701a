/* A shared name has what an export holds anyway: symbols and programs. Paths and the addresses of
 * hosts say as much as a command's arguments, and a futex's address where memory is mapped. */
#include "analysis/profile/wait_objects.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/profile/filter.h"
#include "analysis/profile/order.h"

#define KIND(name) PROFD__V1__WAIT_KIND__WAIT_KIND_##name
#define MOST_BOUNDED_OBJECTS 1024
/* Where Linux's ports for clients start. One below it tells a service, and no more. */
#define FIRST_CLIENT_PORT 32768
/* In bytes. A stream may give any number of objects one long text. */
#define LONGEST_TEXT 512

static const char *const kinds[] = {
	[KIND(FUTEX)] = "futex",     [KIND(FILE)] = "file",	[KIND(DEVICE)] = "device",
	[KIND(PIPE)] = "pipe",	     [KIND(SOCKET)] = "socket", [KIND(CHILD)] = "child",
	[KIND(SEVERAL)] = "several", [KIND(OTHER)] = "other",
};

static void add_shared_socket(GString *name, const char *text)
{
	g_string_append_len(name, text, (gssize)strcspn(text, " "));
	const char *colon = g_str_has_prefix(text, "unix") ? NULL : strrchr(text, ':');
	guint64 port;
	if (colon &&
	    g_ascii_string_to_unsigned(colon + 1, 10, 1, FIRST_CLIENT_PORT - 1, &port, NULL))
		g_string_append_printf(name, " %sport %u",
				       strstr(text, " listening on ") ? "listening on " : "",
				       (unsigned)port);
}

static void add_subject(GString *name, const struct stream_wait_object *object, bool is_shared)
{
	g_autofree char *text = g_strndup(object->text, strnlen(object->text, LONGEST_TEXT));
	Profd__V1__WaitKind kind = object->kind;
	if (kind == KIND(SOCKET) && *text && is_shared)
		add_shared_socket(name, text);
	else if ((kind == KIND(SOCKET) || kind == KIND(SEVERAL) || kind == KIND(OTHER)) && *text)
		g_string_append(name, text);
	else if (*text && (!is_shared || kind == KIND(FUTEX) ||
			   (kind == KIND(DEVICE) && g_str_has_prefix(text, "/dev/") &&
			    !g_str_has_prefix(text, "/dev/shm/"))))
		g_string_printf(name, "%s %s", kinds[kind], text);
	else if (kind == KIND(FUTEX) && !is_shared)
		g_string_printf(name, "futex 0x%" PRIx64, object->address);
	else
		g_string_append(name, kinds[kind]);
}

/* As with a process's own name, all but the first word may be arguments. */
static void add_peer(GString *name, const char *peer, bool is_shared)
{
	g_autofree char *text = g_strndup(peer, strnlen(peer, LONGEST_TEXT));
	g_auto(GStrv) programs = g_strsplit(text, ", ", -1);
	for (char **each = programs; *each; each++)
		g_string_append_printf(name, "%s%.*s%s", each == programs ? " (" : ", ",
				       (int)strcspn(*each, is_shared ? " " : ""), *each,
				       each[1] ? "" : ")");
}

static uint32_t intern_name(struct profile *profile, const struct stream_wait_object *object,
			    bool is_shared)
{
	g_autoptr(GString) name = g_string_new(NULL);
	add_subject(name, object, is_shared);
	add_peer(name, object->peer, is_shared);
	if (object->is_uncertain)
		g_string_prepend(name, "probably ");
	return profile_intern_string(profile, name->str);
}

/* A peer has no threads, labels or spans to pass a filter with. Several have no pid. */
static bool keeps_peer(const struct filter *filter, const struct stream_wait_object *object)
{
	if (filter->threads->len || g_hash_table_size(filter->labels) || filter->slow_spans ||
	    !filter_admits_pid(filter, object->peer_pid))
		return false;
	g_autofree char *text = g_strndup(object->peer, strnlen(object->peer, LONGEST_TEXT));
	g_auto(GStrv) programs = g_strsplit(text, ", ", -1);
	for (char **each = programs; *each; each++)
		if (!filter_admits_program(filter, *each))
			return false;
	return true;
}

struct stream_wait_object wait_object_filtered(const struct stream_wait_object *object,
					       const struct filter *filter)
{
	struct stream_wait_object kept = *object;
	if (filter && !keeps_peer(filter, object)) {
		kept.peer = "";
		kept.peer_pid = 0;
	}
	return kept;
}

uint32_t profile_intern_wait_object(struct profile *profile,
				    const struct stream_wait_object *object,
				    const struct filter *filter, bool is_bounded)
{
	if (!object->kind || (uint32_t)object->kind >= G_N_ELEMENTS(kinds))
		return 0;
	bool is_late =
		is_bounded && blob_table_count(&profile->wait_objects) >= MOST_BOUNDED_OBJECTS;
	struct stream_wait_object kept = wait_object_filtered(object, filter);
	struct profile_wait_object named = { .kind = object->kind,
					     .name = intern_name(profile, object, is_late),
					     .exported_name = intern_name(profile, &kept, is_late),
					     .shared_name = intern_name(profile, &kept, true) };
	if (is_late && profile->hits && object->kind == KIND(FILE))
		named.name = profile_intern_string(profile,
						   "[further files; `profd report` names them]");
	return blob_table_intern(&profile->wait_objects, &named, sizeof(named), NULL);
}

static const struct profile_wait_object *object_of(const struct profile *profile, uint32_t id)
{
	return (const void *)blob_table_get(&profile->wait_objects, id)->data;
}

const char *profile_wait_object_name(const struct profile *profile, uint32_t id)
{
	if (!id)
		return "";
	const struct profile_wait_object *object = object_of(profile, id);
	/* Only the view of a redaction replaces strings. */
	if (!profile->replaced_strings)
		return profile_string(profile, object->name);
	return profile_string(profile, profile->shows_commands ? object->exported_name
							       : object->shared_name);
}

const char *profile_wait_object_kind(const struct profile *profile, uint32_t id)
{
	return kinds[object_of(profile, id)->kind];
}

static int compare_ranks(const void *left, const void *right)
{
	const struct wait_object_rank *a = left, *b = right;
	return COMPARE(b->amount.weight, a->amount.weight);
}

GArray *rank_wait_objects(const struct profile *profile)
{
	GArray *ranking = g_array_new(FALSE, TRUE, sizeof(struct wait_object_rank));
	g_auto(key_table) ranks, waiters;
	key_table_init(&ranks);
	key_table_init(&waiters);
	for (uint32_t id = 1; id <= profile->rows.count; id++) {
		struct profile_row row = profile_row(profile, id);
		const struct profile_context *context = row.context;
		if (!context->wait_object)
			continue;
		uint32_t program = profile_thread(profile, context->thread)->process_name;
		uint32_t number = key_table_intern(
			&ranks, (struct key){ context->wait_object, program }, NULL);
		struct wait_object_rank *rank =
			ARRAY_ENTRY(ranking, struct wait_object_rank, number - 1);
		bool is_new;
		key_table_intern(&waiters, (struct key){ context->thread, number }, &is_new);
		rank->object = context->wait_object;
		rank->program = program;
		rank->thread_count += is_new;
		amount_add(&rank->amount, row.amount);
	}
	g_array_sort(ranking, compare_ranks);
	return ranking;
}
