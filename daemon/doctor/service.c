/* The doctor's check of the service. */
#include <unistd.h>

#include "daemon/control/client.h"
#include "daemon/doctor/doctor.h"
#include "daemon/recording/remote_recording.h"

/* Only a recording shows whether its worker gets a collector. It ends with its connection. */
static bool can_sample(const char *path, GError **error)
{
	Profd__V1__Start start = PROFD__V1__START__INIT;
	start.n_pids = 1;
	start.pids = &(uint32_t){ getpid() };
	start.target = "profd doctor";
	start.leave_runtimes_alone = true;
	g_autoptr(Profd__V1__Reply) reply =
		client_ask_once(path, REQUEST(START, start, &start), error);
	return reply != NULL;
}

bool doctor_check_service(void)
{
	const char *path = client_socket_path(NULL);
	g_autoptr(GError) error = NULL;
	g_autoptr(Profd__V1__Reply) reply = *path ? client_get_status(path, &error) : NULL;
	bool is_absent = g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_NOENT);
	bool samples = reply && can_sample(path, &error);
	if (!*path)
		finding_print(VERDICT_OK, "service", "not asked: " SOCKET_VARIABLE " is empty");
	else if (is_absent && geteuid() == 0)
		finding_print(VERDICT_OK, "service", "none at %s, and root needs none", path);
	else if (is_absent)
		finding_print(VERDICT_LIMITED, "service",
			      "none at %s, so this user gets the bpf collector only with sudo.\n"
			      "Run: sudo systemctl enable --now profd",
			      path);
	else if (reply && !samples)
		finding_print(VERDICT_LIMITED, "service",
			      "the one at %s answers, but does not sample: %s", path,
			      error->message);
	else if (!reply || reply->status->n_problems)
		finding_print(VERDICT_LIMITED, "service", "%s",
			      reply ? reply->status->problems[0] : error->message);
	else
		finding_print(VERDICT_OK, "service", "profd %s at %s serves this user",
			      reply->status->profd_version, path);
	return samples && remote_is_wanted(NULL);
}
