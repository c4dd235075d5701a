/* A recording that the service makes, whose packets pass into a local stream. */
#pragma once

#include <json.h>

#include "daemon/recording/recording.h"

struct remote;

/* Whether a recording or a dump is to be asked of the service first. @typed is that of --socket. */
bool remote_is_wanted(const char *typed);

/* Whether the service's @failure ends the matter. If not, the caller is to do the work itself, and
 * @passed_over says why; that stays NULL where there is no service. */
bool remote_failure_is_final(const char *typed, const GError *failure, char **passed_over);

/* As dump_take(). */
json_object *remote_dump(const char *typed, pid_t pid, const struct naming_options *naming,
			 bool is_private, GError **error);

/* The functions match those of a recording. */
struct remote *remote_open(const struct recording_options *options, struct stream_writer *stream,
			   GError **error);
void remote_free(struct remote *remote);
char *remote_describe(const struct remote *remote);
void remote_begin(struct remote *remote);
bool remote_is_over(const struct remote *remote);
void remote_stop(struct remote *remote);
/* True once the service has closed the stream. */
bool remote_wait_for_end(struct remote *remote, int64_t timeout_us);
/* False where the stream broke off before its end. */
gboolean remote_check(const struct remote *remote, GError **error);
void remote_end(struct remote *remote);
