/* What a cgroup's number stands for: its path, its systemd unit and its container. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Each text is "" where there is none. */
struct cgroup_name {
	char *path, *unit, *container;
};

/* @path is as /proc/PID/cgroup shows it. */
struct cgroup_name *cgroup_name_new(const char *path);
void cgroup_name_free(struct cgroup_name *name);

/* Whether @path lies in a slice that @glob matches. */
bool cgroup_is_in_slice(const char *path, const char *glob);

/* A unit as systemctl takes it: "nginx" becomes "nginx.service". */
char *unit_name_complete(const char *name);

struct cgroup_names;

/* For the hierarchy at @mount, which may be NULL. */
struct cgroup_names *cgroup_names_new(const char *mount);
void cgroup_names_free(struct cgroup_names *names);

/* Never NULL, and good until the next call. @number is as in struct origin. */
const struct cgroup_name *cgroup_names_find(struct cgroup_names *names, uint32_t number);
