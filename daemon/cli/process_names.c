/* Matches a name against what /proc says of each process, and lists the candidates on a doubt. */
#include "daemon/cli/process_names.h"

#include <pwd.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/profile/source_files.h"
#include "base/text/printable.h"
#include "base/text/values.h"
#include "stacks/target/procfs.h"

#define MOST_LISTED 20
#define COMMAND_COLUMNS 50
#define DELETED " (deleted)"
/* Bounds a walk up through parents that change while they are read. */
#define MOST_ANCESTORS 4096

static bool runs_file(pid_t pid, const char *path)
{
	g_autofree char *link = g_strdup_printf("/proc/%d/exe", pid);
	struct stat running, named;
	return stat(link, &running) == 0 && stat(path, &named) == 0 &&
	       running.st_dev == named.st_dev && running.st_ino == named.st_ino;
}

/* The kernel keeps 15 bytes of a name. The rest is in the first argument; for a script, in a later
 * one. */
static bool has_name(pid_t pid, const struct task_status *status, const char *name)
{
	if (g_str_equal(status->name, name) || (strchr(name, '/') && runs_file(pid, name)))
		return true;
	g_autofree char *link = g_strdup_printf("/proc/%d/exe", pid);
	g_autofree char *program = g_file_read_link(link, NULL);
	if (program && g_str_has_suffix(program, DELETED))
		program[strlen(program) - strlen(DELETED)] = '\0';
	if (program && (g_str_equal(end_of_path(program, 0), name) || g_str_equal(program, name)))
		return true;
	g_auto(GStrv) arguments = procfs_arguments(pid);
	bool is_cut = strncmp(status->name, end_of_path(name, 0), TASK_NAME_SIZE - 1) == 0;
	for (int i = 0; arguments && arguments[i] && (i == 0 || is_cut); i++)
		if (g_str_equal(end_of_path(arguments[i], 0), name) ||
		    g_str_equal(arguments[i], name))
			return true;
	return false;
}

static char *command_of(pid_t pid, const struct task_status *status)
{
	g_auto(GStrv) arguments = procfs_arguments(pid);
	return arguments && *arguments ? g_strjoinv(" ", arguments) : g_strdup(status->name);
}

static bool descends_from(pid_t pid, pid_t ancestor)
{
	struct task_status status;
	for (int i = 0; i < MOST_ANCESTORS && pid != ancestor; i++, pid = status.parent)
		if (!procfs_status(pid, pid, &status))
			return false;
	return pid == ancestor;
}

/* sudo and a shell have the name among their arguments, since they passed it on to profd. */
static bool mentions_name(pid_t pid, const struct task_status *status, const char *name)
{
	g_autofree char *command = command_of(pid, status);
	return (strcasestr(status->name, name) || strcasestr(command, name)) &&
	       !descends_from(getpid(), pid);
}

static GArray *find_processes(const char *name,
			      bool (*matches)(pid_t, const struct task_status *, const char *))
{
	g_autoptr(GArray) all = procfs_list_processes();
	GArray *found = g_array_new(FALSE, FALSE, sizeof(pid_t));
	for (guint i = 0; i < all->len; i++) {
		pid_t pid = g_array_index(all, pid_t, i);
		struct task_status status;
		if (pid != getpid() && procfs_status(pid, pid, &status) &&
		    matches(pid, &status, name) && procfs_live_thread(pid))
			g_array_append_val(found, pid);
	}
	return found;
}

bool process_name_is_running(const char *name)
{
	g_autoptr(GArray) found = find_processes(name, has_name);
	return found->len > 0;
}

static uid_t owner_of(pid_t pid)
{
	return (uid_t)procfs_status_number(pid, "Uid", 10);
}

/* Where there are only strangers' they stay, so that the refusal can say whose they are. */
static void prefer_own(GArray *pids)
{
	guint own = 0;
	for (guint i = 0; geteuid() != 0 && i < pids->len; i++)
		if (owner_of(g_array_index(pids, pid_t, i)) == geteuid())
			g_array_index(pids, pid_t, own++) = g_array_index(pids, pid_t, i);
	if (own)
		g_array_set_size(pids, own);
}

static void drop_descendants(GArray *pids)
{
	g_autoptr(GHashTable) matches = g_hash_table_new(NULL, NULL);
	for (guint i = 0; i < pids->len; i++)
		g_hash_table_add(matches, GINT_TO_POINTER(g_array_index(pids, pid_t, i)));
	guint kept = 0;
	for (guint i = 0; i < pids->len; i++) {
		pid_t pid = g_array_index(pids, pid_t, i);
		struct task_status status = { .parent = pid };
		bool is_below = false;
		for (int up = 0; up < MOST_ANCESTORS && !is_below &&
				 procfs_status(status.parent, status.parent, &status);
		     up++)
			is_below = g_hash_table_contains(matches, GINT_TO_POINTER(status.parent));
		if (!is_below)
			g_array_index(pids, pid_t, kept++) = pid;
	}
	g_array_set_size(pids, kept);
}

static char *list_candidates(const GArray *pids)
{
	GString *list = g_string_new(NULL);
	for (guint i = 0; i < MIN(pids->len, MOST_LISTED); i++) {
		pid_t pid = g_array_index(pids, pid_t, i);
		struct task_status status;
		if (!procfs_status(pid, pid, &status))
			continue;
		g_autofree char *command = command_of(pid, &status);
		/* Its folder would leave no room for the arguments, which tell them apart. */
		const char *slash = memrchr(command, '/', strcspn(command, " "));
		g_autofree char *shown = printable_new(slash ? slash + 1 : command);
		int length = (int)printable_fit(shown, &(size_t){ COMMAND_COLUMNS });
		uid_t owner = owner_of(pid);
		const struct passwd *user = getpwuid(owner);
		g_autofree char *number = g_strdup_printf("%u", owner);
		g_string_append_printf(list, "\n%7d  %-8s  %.*s%s", pid,
				       user ? user->pw_name : number, length, shown,
				       shown[length] ? "..." : "");
	}
	if (pids->len > MOST_LISTED)
		g_string_append_printf(list, "\nand %u more", pids->len - MOST_LISTED);
	return g_string_free(list, FALSE);
}

static gboolean refuse_unknown(const char *name, GError **error)
{
	g_autoptr(GArray) near = find_processes(name, mentions_name);
	g_autofree char *list = list_candidates(near);
	return usage_fail(error, "\"%s\" is not a pid, and no process has that name.\n%s%s", name,
			  *list ? "Give the pid of one of these, if you mean it:"
				: "Find it with `ps`, or start a program with `profd record -- "
				  "COMMAND`.",
			  list);
}

static gboolean add_by_name(GPtrArray *numbers, const char *name, bool takes_children,
			    GError **error)
{
	g_autoptr(GArray) found = find_processes(name, has_name);
	if (!found->len)
		return refuse_unknown(name, error);
	prefer_own(found);
	if (takes_children)
		drop_descendants(found);
	if (found->len == 1) {
		g_ptr_array_add(numbers, g_strdup_printf("%d", g_array_index(found, pid_t, 0)));
		return TRUE;
	}
	g_autofree char *list = list_candidates(found);
	return usage_fail(error, "%u processes have the name \"%s\".\nGive the pid of one%s:%s",
			  found->len, name, takes_children ? ", or of several" : "", list);
}

static bool is_list_of_pids(const char *word)
{
	return !word[strspn(word, G_CSET_DIGITS LIST_SEPARATORS)];
}

/* A name may hold spaces and commas, so a word is a list only if no process goes by all of it. */
static gboolean add_word(GPtrArray *numbers, const char *word, bool takes_children, GError **error)
{
	if (is_list_of_pids(word)) {
		g_ptr_array_add(numbers, g_strdup(word));
		return TRUE;
	}
	bool is_list = strchr(word, ',') && !process_name_is_running(word);
	g_auto(GStrv) parts = g_strsplit(word, ",", is_list ? -1 : 1);
	for (char **part = parts; *part; part++) {
		if (is_list_of_pids(g_strstrip(*part)))
			g_ptr_array_add(numbers, g_strdup(*part));
		else if (!add_by_name(numbers, *part, takes_children, error))
			return FALSE;
	}
	return TRUE;
}

GArray *process_names_resolve(char **words, char **more, bool takes_children, GError **error)
{
	g_autoptr(GPtrArray) numbers = g_ptr_array_new_with_free_func(g_free);
	char **lists[] = { more, words };
	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
		for (char **word = lists[i]; word && *word; word++)
			if (!g_str_equal(*word, "--") &&
			    !add_word(numbers, *word, takes_children, error))
				return NULL;
	g_ptr_array_add(numbers, NULL);
	return value_parse_pids((char **)numbers->pdata, error);
}
