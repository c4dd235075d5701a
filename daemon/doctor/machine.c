/* The doctor's checks of the kernel, its settings, and profd's own rights and limits. */
#include <inttypes.h>
#include <linux/capability.h>
#include <linux/version.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "collectors/bpf/bpf_collector.h"
#include "collectors/kernel_settings.h"
#include "daemon/doctor/doctor.h"
#include "stacks/symbols/kernel_names.h"

/* The perf collector's ring for one CPU holds sixteen whole stack copies from this size on. */
#define ROOMY_RING_KIB 1028
/* A timer on each CPU for each of this many threads, as an ordinary user needs them. */
#define USUAL_THREADS 256
/* With the tenth that profd keeps clear of the limit. */
#define USUAL_SAMPLE_RATE 1110

static void check_kernel(void)
{
	struct utsname system;
	uname(&system);
	const char *danger = bpf_collector_type.danger ? bpf_collector_type.danger() : NULL;
	if (kernel_version() < KERNEL_VERSION(6, 1, 0))
		danger = "too old for the bpf collector.\nUpdate it to 6.1.36 or later.";
	finding_print(danger ? VERDICT_LIMITED : VERDICT_OK, "kernel", "Linux %s%s%s",
		      system.release, danger ? ": " : "", danger ?: "");

	static const char btf[] = "/sys/kernel/btf/vmlinux";
	if (access(btf, R_OK) == 0)
		finding_print(VERDICT_OK, "BTF", "%s", btf);
	else
		finding_print(VERDICT_LIMITED, "BTF", "%s is missing.\n%s", btf,
			      access("/sys/kernel", F_OK) == 0
				      ? "Boot a kernel that is built with CONFIG_DEBUG_INFO_BTF=y."
				      : "Run: sudo mount -t sysfs sysfs /sys");
}

static bool holds(unsigned capability)
{
	bool is_part_of_admin = capability == CAP_BPF || capability == CAP_PERFMON;
	return has_capability(capability) || (is_part_of_admin && has_capability(CAP_SYS_ADMIN));
}

static void check_capabilities(void)
{
	static const struct {
		unsigned number;
		const char *name;
	} wanted[] = {
		{ CAP_BPF, "CAP_BPF" },
		{ CAP_PERFMON, "CAP_PERFMON" },
		{ CAP_SYS_PTRACE, "CAP_SYS_PTRACE" },
		{ CAP_SYSLOG, "CAP_SYSLOG" },
	};
	g_autoptr(GString) missing = g_string_new(NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++)
		if (!holds(wanted[i].number))
			g_string_append_printf(missing, "%s%s", missing->len ? ", " : "",
					       wanted[i].name);
	if (!missing->len)
		finding_print(VERDICT_OK, "capabilities", "all that profd can use");
	else
		finding_print(VERDICT_LIMITED, "capabilities", "profd lacks %s.\n%s", missing->str,
			      geteuid() ? "Run with sudo."
					: "Start the container with --cap-add for each of them.");
}

static void check_paranoia(void)
{
	static const char subject[] = "perf_event_paranoid";
	int level = (int)kernel_setting("kernel/perf_event_paranoid", INT32_MAX);
	if (level == INT32_MAX)
		finding_print(VERDICT_LIMITED, subject,
			      "this kernel has no perf events.\n"
			      "Boot one that is built with CONFIG_PERF_EVENTS=y.");
	else if (level <= 0 || holds(level > 2 ? CAP_SYS_ADMIN : CAP_PERFMON))
		finding_print(VERDICT_OK, subject, "%d, which does not bind this user", level);
	else
		finding_print(VERDICT_LIMITED, subject,
			      "%d, so this user gets %s.\n"
			      "Run: sudo sysctl kernel.perf_event_paranoid=%d",
			      level,
			      level > 2	   ? "no perf events"
			      : level == 2 ? "no samples of time in the kernel"
					   : "no timers that see short threads",
			      MIN(level, 3) - 1);
}

static void check_yama(void)
{
	int scope = (int)kernel_setting("kernel/yama/ptrace_scope", 0);
	if (scope == 0)
		finding_print(VERDICT_OK, "Yama", "no restriction");
	else if (scope > 2)
		finding_print(VERDICT_LIMITED, "Yama",
			      "ptrace_scope 3 lets nobody trace until a reboot.\n"
			      "Run with sudo and --collector bpf.");
	else if (holds(CAP_SYS_PTRACE))
		finding_print(VERDICT_OK, "Yama", "ptrace_scope %d, which does not bind this user",
			      scope);
	else
		finding_print(VERDICT_LIMITED, "Yama",
			      "ptrace_scope %d, so wall mode, ptrace and dump work %s.\n"
			      "Run: sudo sysctl kernel.yama.ptrace_scope=0",
			      scope,
			      scope == 1 ? "only on commands that profd starts" : "for root alone");
}

static void check_locked_memory(uint64_t cpu_count)
{
	struct rlimit limit;
	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (limit.rlim_cur == RLIM_INFINITY || holds(CAP_IPC_LOCK)) {
		finding_print(VERDICT_OK, "locked memory", "no limit");
		return;
	}
	uint64_t kib =
		limit.rlim_cur / 1024 + kernel_setting("kernel/perf_event_mlock_kb", 0) * cpu_count;
	if (kib >= ROOMY_RING_KIB * cpu_count)
		finding_print(VERDICT_OK, "locked memory", "%" PRIu64 " KiB", kib);
	else
		finding_print(VERDICT_LIMITED, "locked memory",
			      "%" PRIu64 " KiB, so the perf collector copies less of each stack.\n"
			      "Run: sudo sysctl kernel.perf_event_mlock_kb=%d",
			      kib, ROOMY_RING_KIB);
}

static void check_open_files(uint64_t cpu_count)
{
	struct rlimit limit;
	getrlimit(RLIMIT_NOFILE, &limit);
	uint64_t most = limit.rlim_max, wanted = (cpu_count + 2) * USUAL_THREADS;
	if (most >= wanted)
		finding_print(VERDICT_OK, "open files", "%" PRIu64, most);
	else
		finding_print(VERDICT_LIMITED, "open files",
			      "%" PRIu64 ", too few for a target with many threads or libraries.\n"
			      "Run: sudo prlimit --pid $$ --nofile=%" PRIu64,
			      most, wanted);
}

static void check_sample_rate(void)
{
	int rate = (int)kernel_setting("kernel/perf_event_max_sample_rate", 0);
	if (rate >= USUAL_SAMPLE_RATE)
		finding_print(VERDICT_OK, "sample rate", "up to %d Hz", rate);
	else if (rate)
		finding_print(VERDICT_LIMITED, "sample rate",
			      "the kernel allows only %d Hz.\n"
			      "Run: sudo sysctl kernel.perf_event_max_sample_rate=100000",
			      rate);
}

static void check_names(void)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(kernel_names) names = kernel_names_read("/proc/kallsyms", &error);
	finding_print(names ? VERDICT_OK : VERDICT_LIMITED, "kernel symbols", "%s",
		      names ? "/proc/kallsyms" : error->message);
	const char *servers = g_getenv("DEBUGINFOD_URLS");
	finding_print(VERDICT_OK, "debuginfod", "%s",
		      servers && *servers ? "debug files are fetched from DEBUGINFOD_URLS"
					  : "no server is asked: DEBUGINFOD_URLS is not set");
}

void doctor_check_machine(void)
{
	uint64_t cpu_count = sysconf(_SC_NPROCESSORS_ONLN);
	check_kernel();
	check_capabilities();
	check_paranoia();
	check_yama();
	check_locked_memory(cpu_count);
	check_open_files(cpu_count);
	check_sample_rate();
	check_names();
}
