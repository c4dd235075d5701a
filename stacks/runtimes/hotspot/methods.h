/* The names and lines of a JVM's methods, which are kept in bounded memory. */
#pragma once

#include "stacks/runtimes/hotspot/nmethod.h"

struct java_methods;
struct java_method;

/* @jvm must outlive it. */
struct java_methods *java_methods_new(const struct hotspot *jvm);
void java_methods_free(struct java_methods *methods);
/* Call it for each frame, with its late_reads_class_period() and late_reads_loader_period(). The
 * methods that were given out, and their texts, are good until then. */
void java_methods_begin(struct java_methods *methods, uint64_t period, uint64_t loader_period);
/* Whether any Method has been read for this frame. */
bool java_methods_were_read(const struct java_methods *methods);
/* Forgets those that were read for this frame, since its code has gone meanwhile. */
void java_methods_distrust(struct java_methods *methods);

/* NULL unless the Method at @address has had @identity all the while that it was read. */
const struct java_method *java_method_by_identity(struct java_methods *methods, uint64_t address,
						  uint64_t identity);
/* One that @nmethod refers to; or NULL. It is right only if @nmethod is still there afterwards. */
const struct java_method *java_method_in(struct java_methods *methods, uint64_t address,
					 const struct nmethod *nmethod);

bool java_method_is_native(const struct java_method *method);
/* Whether a method of another class may have had its identity, or may come to. Java 8 has nothing
 * that tells a class from a namesake which has taken all of its addresses. */
bool java_method_is_replaceable(const struct java_method *method);

/* False if it has no such bytecode. HOTSPOT_NO_POSITION stands for its start, and
 * HOTSPOT_AFTER_RETURN has no line. */
bool java_method_line(const struct java_methods *methods, const struct java_method *method,
		      uint32_t bytecode, struct source_line *line);
