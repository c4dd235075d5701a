/* profd crashes: lists the crash reports in a folder, or prints one. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "agent/abi/crash.h"
#include "base/descriptor.h"
#include "base/text/messages.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/options.h"
#include "daemon/crash/crash_groups.h"
#include "daemon/snapshot/backtrace.h"
#include "daemon/snapshot/report_fields.h"
#include "daemon/snapshot/snapshot_json.h"

/* The mark beside a report may have gone further than the file itself. */
static void bring_stage_up_to_date(json_object *report, const char *path)
{
	g_autofree char *parent = g_path_get_dirname(path), *name = g_path_get_basename(path);
	auto_close int folder = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (folder < 0)
		return;
	g_autoptr(crash_listing) listing = crash_folder_list(folder);
	for (guint i = 0; i < listing->crashes->len; i++) {
		const struct crash_files *files = listing->crashes->pdata[i];
		if (files->stage &&
		    g_ptr_array_find_with_equal_func(files->names, name, g_str_equal, NULL))
			snapshot_json_set_text(report, "stage", files->stage);
	}
}

static int print_report(int fd, const char *path, bool as_json, enum frame_view view)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(json_object) report = crash_report_read(fd, path, &error);
	if (!report)
		return message_fail(error);
	bring_stage_up_to_date(report, path);
	g_autofree char *text = backtrace_spell(report, as_json, view);
	fputs(text, stdout);
	return message_finish_output("report");
}

static int print_folder(int folder, const char *path, bool as_json, bool by_site)
{
	g_autoptr(json_object) groups = crash_groups_read(folder, path, by_site);
	close(folder);
	if (as_json)
		puts(snapshot_json_spell(groups));
	else if (field_count(groups, "groups") || field_count(groups, "unfinished"))
		crash_groups_print(groups, stdout);
	else
		message_print("there are no crash reports in %s.", path);
	return message_finish_output("list");
}

int command_crashes(int argc, char **argv)
{
	gboolean as_json = FALSE, by_site = FALSE;
	g_autofree char *frames = NULL;
	const GOptionEntry entries[] = {
		{ "by-site", 0, 0, G_OPTION_ARG_NONE, &by_site,
		  "Tell call sites apart: group by the offset-rich hash", NULL },
		{ "json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print one JSON object", NULL },
		FRAMES_OPTION(&frames),
		{ 0 },
	};
	g_autoptr(GOptionContext) context = g_option_context_new("[DIR|REPORT]");
	g_option_context_set_summary(
		context, "Group the crash reports in DIR by bug, or print one report.\n"
			 "DIR is $" ABI_CRASH_DIR_VARIABLE " or this folder unless given.");
	g_option_context_add_main_entries(context, entries, NULL);
	g_autoptr(GError) error = NULL;
	g_auto(GStrv) words = options_parse(context, entries, argv, &error);
	enum frame_view view;
	if (!words || !backtrace_parse_view(frames, as_json, &view, &error))
		return message_fail(error);
	char **paths = words + (g_strcmp0(words[1], "--") == 0 ? 2 : 1);
	if (g_strv_length(paths) > 1) {
		message_print("crashes takes one folder or one report.\n"
			      "Give the folder to see all of its reports.");
		return EXIT_WRONG_USAGE;
	}
	const char *usual = g_getenv(ABI_CRASH_DIR_VARIABLE);
	const char *path = paths[0] ?: usual && *usual ? usual : ".";
	int fd = g_str_equal(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0) {
		message_print(
			"cannot read %s: %s.\n%s", path, g_strerror(errno),
			errno == EACCES
				? "Run with sudo, or as the user who recorded."
				: "Give the folder that --crash-dir named, or a report in it.");
		return EXIT_FAILED;
	}
	return g_file_test(path, G_FILE_TEST_IS_DIR) ? print_folder(fd, path, as_json, by_site)
						     : print_report(fd, path, as_json, view);
}
