/* Chooses methods by globs, as docs/runtimes.md describes. */
#pragma once

#include "agent/mono/module.h"

/* Starts as zeros, which chooses the methods of every assembly but Mono's own. */
struct method_filter {
	/* Its listeners are told of methods that raise nothing. 0 while the filter is not in use.
	 */
	unsigned event;
	struct glob *globs;
	bool has_wanted_glob;
	_Atomic bool has_matched, has_met_precompiled;
};

extern struct method_filter calls_filter, coverage_filter;

/* Only at start-up. A @glob that begins with '!' leaves methods out. */
void method_filter_add(struct method_filter *filter, const char *text);

bool method_filter_admits(struct method_filter *filter, MonoMethod *method);

/* If no method was admitted, tells the listeners so. */
void method_filter_explain_silence(const struct method_filter *filter);

/* Tells them, once, if @method is admitted but its @code comes from an AOT image. */
void method_filter_explain_precompiled(struct method_filter *filter, MonoMethod *method,
				       const void *code);
