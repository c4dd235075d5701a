/* Chooses the backup's name, and tells the user how to use it. */
#include "daemon/recording/backup.h"

#include <unistd.h>

struct backup *backup_new(const struct destination *export, GError **error)
{
	g_autofree char *stem =
		destination_is_file(export)
			? g_strdup(destination_name(export))
			: g_strdup_printf("%s/profd-export-%d", g_get_tmp_dir(), getpid());
	struct destination *destination = destination_create(stem, ".profd", error);
	if (!destination)
		return NULL;
	struct backup *backup = g_new(struct backup, 1);
	*backup = (struct backup){ destination, encoder_new(destination, COMPRESSION_ZSTD) };
	return backup;
}

void backup_free(struct backup *backup)
{
	encoder_free(backup->encoder);
	destination_free(backup->destination);
	g_free(backup);
}

void backup_finish(struct backup *backup, bool is_export_whole, GError **error)
{
	if (is_export_whole || !encoder_size(backup->encoder)) {
		destination_remove(backup->destination);
		return;
	}
	if (!error)
		return;
	g_autoptr(GError) cause = g_steal_pointer(error);
	g_set_error(error, cause->domain, cause->code,
		    "%s\n%s recording is kept in %s; `profd export` converts it.", cause->message,
		    encoder_has_failed(backup->encoder) ? "The start of the" : "The",
		    destination_name(backup->destination));
}
