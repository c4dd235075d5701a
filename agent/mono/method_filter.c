/* Matches globs against the names of a method, its class and its assembly. */
#include "agent/mono/method_filter.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include <mono/metadata/assembly.h>
#include <mono/metadata/class.h>

#include "agent/mono/names.h"

struct glob {
	struct glob *next;
	bool excludes;
	char text[];
};

void method_filter_add(struct method_filter *filter, const char *text)
{
	bool excludes = *text == '!';
	size_t size = strlen(text += excludes) + 1;
	struct glob *glob = malloc(sizeof(*glob) + size);
	if (!glob)
		return;
	*glob = (struct glob){ filter->globs, excludes };
	memcpy(glob->text, text, size);
	for (char *colon = glob->text; (colon = strchr(colon, ':'));)
		*colon = '.';
	filter->globs = glob;
	filter->has_wanted_glob |= !excludes;
}

/* Whether @glob matches all of @name, or what follows one of its dots before any type argument. */
static bool matches_tail(const char *glob, const char *name)
{
	unsigned depth = 0;
	for (const char *at = name; *at; at++) {
		if (!depth && (at == name || at[-1] == '.') && !fnmatch(glob, at, FNM_CASEFOLD))
			return true;
		depth += (*at == '<') - (*at == '>' && depth);
	}
	return false;
}

static bool is_part_of_mono(MonoImage *image)
{
	const char *path = mono_image_get_filename(image), *root = mono_assembly_getrootdir();
	size_t length = root ? strlen(root) : 0;
	return image == mono_get_corlib() || (path && root && !strncmp(path, root, length) &&
					      !strncmp(path + length, "/mono/", 6));
}

bool method_filter_admits(struct method_filter *filter, MonoMethod *method)
{
	/* The runtime's own wrappers have no token. */
	if (!mono_method_get_token(method))
		return false;
	MonoClass *class = mono_method_get_class(method);
	MonoImage *image = mono_class_get_image(class);
	bool is_wanted = !filter->has_wanted_glob && !is_part_of_mono(image);
	if (filter->globs) {
		const char *assembly = mono_image_get_name(image) ?: "";
		MONO_TEXT class_name = class_full_name(class);
		char name[2048];
		snprintf(name, sizeof(name), "%s.%s", class_name, mono_method_get_name(method));
		for (const struct glob *glob = filter->globs; glob; glob = glob->next) {
			if (!matches_tail(glob->text, name) &&
			    !matches_tail(glob->text, class_name) &&
			    fnmatch(glob->text, assembly, FNM_CASEFOLD) != 0)
				continue;
			if (glob->excludes)
				return false;
			is_wanted = true;
		}
	}
	if (is_wanted)
		filter->has_matched = true;
	return is_wanted;
}

void method_filter_explain_silence(const struct method_filter *filter)
{
	if (filter->event && !filter->has_matched)
		PROFD_RAISE(event_unavailable, filter->event,
			    "no method that ran matches the glob.\nName a method, a class or an "
			    "assembly, as in 'Shop.Cart:Add*', 'Cart' or 'Shop.*'.");
}

void method_filter_explain_precompiled(struct method_filter *filter, MonoMethod *method,
				       const void *code)
{
	Dl_info image;
	if (!filter->event || filter->has_met_precompiled ||
	    !method_filter_admits(filter, method) || !dladdr(code, &image))
		return;
	filter->has_met_precompiled = true;
	char reason[512];
	snprintf(reason, sizeof(reason),
		 "from the precompiled methods in %s.\nStart Mono with -O=-aot to have them "
		 "counted.",
		 image.dli_fname);
	PROFD_RAISE(event_unavailable, filter->event, reason);
}
