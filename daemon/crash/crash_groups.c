/* Reads one report at a time, and keeps of each only a row. */
#include "daemon/crash/crash_groups.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/profile/order.h"
#include "analysis/report/json_fields.h"
#include "base/text/figures.h"
#include "base/text/table.h"
#include "daemon/snapshot/backtrace.h"
#include "daemon/snapshot/report_fields.h"
#include "daemon/snapshot/snapshot_json.h"

static json_object *refuse(const char *name, const char *cause, const char *cure, GError **error)
{
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL, "cannot read %s: %s.\n%s", name, cause,
		    cure);
	return NULL;
}

json_object *crash_report_read(int fd, const char *name, GError **error)
{
	static const char give_a_report[] =
		"Give a crash-*.json file, or the folder that holds them.";
	struct stat status;
	bool is_small = fstat(fd, &status) == 0 && (uint64_t)status.st_size <= MOST_CRASH_BYTES;
	g_autoptr(json_object) report = is_small ? json_object_from_fd(fd) : NULL;
	close(fd);
	int64_t version = field_number(report, "protocol_version");
	if (!is_small)
		return refuse(name, "it is larger than any report", give_a_report, error);
	if (!report)
		return refuse(name, "it is not JSON, or is cut off", give_a_report, error);
	if (version > REPORT_PROTOCOL_VERSION)
		return refuse(name, "a newer profd wrote it", "Read it with that profd.", error);
	if (version < 1 || !field(report, "threads", json_type_array))
		return refuse(name, "it is neither a crash report nor a dump", give_a_report,
			      error);
	return g_steal_pointer(&report);
}

static void set_time(json_object *row, const char *key, int64_t milliseconds)
{
	g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(milliseconds / 1000);
	g_autofree char *text = time ? g_date_time_format(time, "%FT%TZ") : NULL;
	snapshot_json_set_text(row, key, text);
}

struct grouping {
	const char *path, *hash_key;
	json_object *groups, *unfinished;
	/* From a hash to its group, and the offset-rich hashes that have been seen. */
	GHashTable *by_hash, *sites;
	/* From a hash to the function and file of its first report. */
	GHashTable *culprits;
};

static void count_one(json_object *group, const char *key)
{
	set_number(group, key, field_number(group, key) + 1);
}

/* The hash cannot tell functions apart that have no name, or the same one. */
static void set_culprit(struct grouping *grouping, json_object *group, json_object *thread)
{
	json_object *frame = backtrace_culprit(thread);
	const char *hash = field_text(group, "hash"), *function = field_text(frame, "function");
	g_autofree char *name = backtrace_name_culprit(thread);
	snapshot_json_set_text(group, "function", name);
	/* A stack runs out in any function of its recursion. */
	if (field_flag(thread, "stack_overflow"))
		return;
	g_autofree char *file = g_path_get_basename(field_text(frame, "file") ?: "");
	g_autofree char *culprit = g_strconcat(file, "/", function, NULL);
	const char *first = g_hash_table_lookup(grouping->culprits, hash);
	if (!first)
		g_hash_table_insert(grouping->culprits, g_strdup(hash), g_steal_pointer(&culprit));
	else if (!g_str_equal(first, culprit))
		set_child(group, "mixed", json_object_new_boolean(true));
}

static void add_to_group(struct grouping *grouping, const struct crash_files *files,
			 json_object *report, const char *path)
{
	const char *hash = field_text(report, grouping->hash_key);
	json_object *group = g_hash_table_lookup(grouping->by_hash, hash);
	if (!group) {
		group = add_row(grouping->groups);
		g_hash_table_insert(grouping->by_hash, g_strdup(hash), group);
		set_text(group, "hash", hash);
		set_number(group, "count", 0);
		set_number(group, "removed", 0);
		set_number(group, "call_sites", 0);
		set_child(group, "mixed", json_object_new_boolean(false));
		set_time(group, "first_time", files->time);
		set_child(group, "reports", json_object_new_array());
	}
	count_one(group, "count");
	if (g_hash_table_add(grouping->sites,
			     g_strconcat(hash, field_text(report, "offset_rich_hash"), NULL)))
		count_one(group, "call_sites");
	set_time(group, "last_time", files->time);
	snapshot_json_set_text(group, "signal", field_text(report, "signal"));
	snapshot_json_set_text(group, "name", field_text(report, "name"));
	set_culprit(grouping, group, field_item(report, "threads", 0));
	g_autofree char *valid = g_utf8_make_valid(path, -1);
	json_object_array_add(field(group, "reports", json_type_array),
			      json_object_new_string(valid));
}

static void add_crash(struct grouping *grouping, int folder, const struct crash_files *files)
{
	g_autofree char *name = g_strconcat(files->stem, REPORT_ENDING, NULL);
	g_autofree char *path = g_build_filename(grouping->path, name, NULL);
	int fd = crash_folder_open_file(folder, name);
	g_autoptr(json_object) report = fd >= 0 ? crash_report_read(fd, name, NULL) : NULL;
	bool has_hash = field_text(report, grouping->hash_key);
	if (has_hash)
		add_to_group(grouping, files, report, path);
	const char *outcome = field_text(field(report, "hook", json_type_object), "outcome");
	bool has_hung = !files->stage && g_strcmp0(outcome, "timed_out") == 0;
	/* What is left when a hook has taken the report away is neither. */
	if (!files->stage && !has_hung && (has_hash || !files->has_report))
		return;
	json_object *row = add_row(grouping->unfinished);
	set_number(row, "pid", files->pid);
	set_time(row, "time", files->time);
	snapshot_json_set_text(row, "stage", has_hung ? "hook_invoke" : files->stage ?: field_text(report, "stage"));
	set_text(row, "state",
		 has_hung			? "timed_out"
		 : files->is_being_written	? "being_written"
		 : files->has_report && !report ? "unreadable"
						: "cut_short");
	snapshot_json_set_text(row, "report", files->has_report ? path : NULL);
}

static int compare_counts(const void *left, const void *right)
{
	json_object *a = *(json_object *const *)left, *b = *(json_object *const *)right;
	return COMPARE(field_number(b, "count"), field_number(a, "count"))
		       ?: g_strcmp0(field_text(b, "last_time"), field_text(a, "last_time"));
}

json_object *crash_groups_read(int folder, const char *path, bool by_site)
{
	json_object *all = json_object_new_object();
	g_autoptr(GHashTable) by_hash =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) sites = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) culprits =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	struct grouping grouping = {
		.path = path,
		.hash_key = by_site ? "offset_rich_hash" : "offset_free_hash",
		.groups = set_child(all, "groups", json_object_new_array()),
		.by_hash = by_hash,
		.sites = sites,
		.culprits = culprits,
	};
	grouping.unfinished = set_child(all, "unfinished", json_object_new_array());
	g_autoptr(crash_listing) listing = crash_folder_list(folder);
	for (guint i = 0; i < listing->crashes->len; i++)
		add_crash(&grouping, folder, listing->crashes->pdata[i]);
	for (size_t i = 0; i < field_count(all, "groups"); i++) {
		json_object *group = field_item(all, "groups", i);
		size_t removed = GPOINTER_TO_SIZE(
			g_hash_table_lookup(listing->removed, field_text(group, "hash")));
		set_number(group, "removed", removed);
		set_number(group, "count", field_number(group, "count") + removed);
	}
	json_object_array_sort(grouping.groups, compare_counts);
	return all;
}

static void print_groups(json_object *all, FILE *to)
{
	g_autoptr(table) table =
		table_new(">Count|!Hash|>Sites|!Signal|Program|!Newest report|Function");
	uint64_t removed = 0;
	bool has_mixed = false;
	for (size_t i = 0; i < field_count(all, "groups"); i++) {
		json_object *group = field_item(all, "groups", i);
		json_object *newest =
			field_item(group, "reports", field_count(group, "reports") - 1);
		table_add(table, figure_count(field_number(group, "count")).text);
		table_add(table, field_text(group, "hash"));
		table_add(table, figure_count(field_number(group, "call_sites")).text);
		table_add(table, field_text(group, "signal") ?: "?");
		table_add(table, field_text(group, "name") ?: "?");
		table_add(table, json_object_get_string(newest));
		table_add_printf(table, "%s%s", field_text(group, "function") ?: "?",
				 field_flag(group, "mixed") ? " (and others)" : "");
		has_mixed |= field_flag(group, "mixed");
		removed += field_number(group, "removed");
	}
	table_print(table, to);
	if (has_mixed)
		fputs("A row with several functions may hold several bugs; --by-site tells them "
		      "apart.\n",
		      to);
	if (removed)
		fprintf(to, "The counts include %s older report%s removed to make room.\n",
			figure_count(removed).text, removed == 1 ? "" : "s");
}

static void print_unfinished(json_object *all, FILE *to)
{
	g_autoptr(table) table = table_new("!Unfinished|Stage|>Pid|!Time|!Report");
	for (size_t i = 0; i < field_count(all, "unfinished"); i++) {
		json_object *row = field_item(all, "unfinished", i);
		g_autofree char *state = g_strdelimit(g_strdup(field_text(row, "state")), "_", ' ');
		table_add(table, state);
		table_add(table, field_text(row, "stage") ?: "?");
		table_add_printf(table, "%" PRId64, field_number(row, "pid"));
		table_add(table, field_text(row, "time") ?: "?");
		table_add(table, field_text(row, "report") ?: "none");
	}
	table_print(table, to);
}

void crash_groups_print(json_object *groups, FILE *to)
{
	if (field_count(groups, "groups"))
		print_groups(groups, to);
	if (field_count(groups, "groups") && field_count(groups, "unfinished"))
		fputc('\n', to);
	if (field_count(groups, "unfinished"))
		print_unfinished(groups, to);
}
