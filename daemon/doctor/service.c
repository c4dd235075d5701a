/* The doctor's check of the service. */
#include <unistd.h>

#include "daemon/doctor/doctor.h"
#include "daemon/service/control/client.h"
#include "daemon/service/control/remote.h"

bool doctor_check_service(GArray *findings)
{
	const char *path = client_socket_path(NULL);
	g_autoptr(GError) error = NULL;
	g_autoptr(Profd__V1__Reply) reply = *path ? client_get_status(path, &error) : NULL;
	bool is_absent = g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_NOENT);
	if (!*path)
		findings_add(findings, VERDICT_OK, "service",
			     "not asked: " SOCKET_VARIABLE " is empty");
	else if (is_absent && geteuid() == 0)
		findings_add(findings, VERDICT_OK, "service", "none at %s, and root needs none",
			     path);
	else if (is_absent)
		findings_add(findings, VERDICT_LIMITED, "service",
			     "none at %s, so this user gets the bpf collector only with sudo.\n"
			     "Run: sudo systemctl enable --now profd",
			     path);
	else if (!reply || reply->status->n_problems)
		findings_add(findings, VERDICT_LIMITED, "service", "%s",
			     reply ? reply->status->problems[0] : error->message);
	else
		findings_add(findings, VERDICT_OK, "service", "profd %s at %s serves this user",
			     reply->status->profd_version, path);
	return reply && remote_is_wanted(NULL);
}
