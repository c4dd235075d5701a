/* The unit and the container that a cgroup's path stands for. */
#include "daemon/recording/cgroup_names.h"
#include "tests/unit/suite.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define INNER "fedcba9876543210fedcba9876543210fedcba9876543210fedcba9876543210"

static const struct {
	const char *path, *unit, *container;
} cases[] = {
	{ "/", "", "" },
	{ "/system.slice/nginx.service", "nginx.service", "" },
	{ "/system.slice/system-db.slice/db@1.service/inner.service", "db@1.service", "" },
	{ "/system.slice/docker-" ID ".scope", "docker-" ID ".scope", ID },
	{ "/docker/" ID, "", ID },
	{ "/kubepods/burstable/pod12ab-34cd/" ID "/init", "", ID },
	{ "/kubepods-pod1.slice:cri-containerd:" ID, "", ID },
	{ "/docker/" ID "/docker/" INNER, "", INNER },
	{ "/system.slice/docker-" ID ".scope/kubelet.slice/cri-containerd-" INNER ".scope",
	  "docker-" ID ".scope", INNER },
	{ "/machine.slice/libpod-" ID ".scope/container", "libpod-" ID ".scope", ID },
	{ "/machine.slice/libpod-conmon-" ID ".scope", "libpod-conmon-" ID ".scope", "" },
	{ "/kubepods/pod12/crio-conmon-" ID, "", "" },
	{ "/docker/" ID "/machine.slice/libpod-conmon-" INNER ".scope", "", ID },
	{ "/system.slice/" ID "-5f1c.service", ID "-5f1c.service", "" },
	{ "/system.slice/var-lib-docker-overlay2-" ID "-merged.mount",
	  "var-lib-docker-overlay2-" ID "-merged.mount", "" },
	{ "/jobs/" ID "0", "", "" },
};

START_TEST(a_path_gives_its_labels)
{
	struct cgroup_name *name = cgroup_name_new(cases[_i].path);
	ck_assert_str_eq(name->unit, cases[_i].unit);
	ck_assert_str_eq(name->container, cases[_i].container);
	cgroup_name_free(name);
}

START_TEST(a_containers_slices_are_not_the_hosts)
{
	const char *nested = "/machine.slice/libpod-" ID ".scope/system.slice/cron.service";
	ck_assert(cgroup_is_in_slice(nested, "machine.slice"));
	ck_assert(!cgroup_is_in_slice(nested, "system.slice"));
	ck_assert(cgroup_is_in_slice("/system.slice/system-db.slice/db.service", "*-db.slice"));
	ck_assert(
		cgroup_is_in_slice("/user.slice/user@7.service/app.slice/a.service", "app.slice"));
	ck_assert(!cgroup_is_in_slice("", "*.slice"));
}

void add_tests(TCase *tests)
{
	tcase_add_test(tests, a_containers_slices_are_not_the_hosts);
	tcase_add_loop_test(tests, a_path_gives_its_labels, 0, G_N_ELEMENTS(cases));
}
