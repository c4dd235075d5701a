/* The native method of Callback.java. It builds without a JDK's headers. */

/* JNI's table of functions, of which these are numbers 113, 141 and 228. */
typedef const struct functions {
	void *first[113];
	void *(*get_static_method)(void *java, void *class, const char *name, const char *type);
	void *second[27];
	void (*call_static_void)(void *java, void *class, void *method, ...);
	void *third[86];
	unsigned char (*has_exception)(void *java);
} * environment;

void Java_Callback_descend(environment *java, void *class, int depth);

void Java_Callback_descend(environment *java, void *class, int depth)
{
	void *back = (*java)->get_static_method(java, class, "back", "(I)V");
	(*java)->call_static_void(java, class, back, depth);
	(*java)->has_exception(java);
}
