/* What the path of an interpreted function's source file tells. */
#pragma once

enum source_origin {
	/* The user's own, as far as its path tells. */
	SOURCE_OWN,
	/* An installed package. */
	SOURCE_PACKAGE,
	SOURCE_STANDARD_LIBRARY,
};

enum source_origin source_origin_of(const char *path);

/* The end of @path that stands for a module: "app.py", "shop/__init__.py", and for an installed
 * file all that its import names, as in "flask/app.py". */
const char *source_module_of(const char *path);

/* @module for a column of text, to be freed. Long ones lose their middle, as in
 * "_json.*.so", "<frozen importlib.*>" and "sqlalchemy/.../base.py". */
char *module_for_column(const char *module);

/* The file's name, with @folders of the folders above it. */
const char *end_of_path(const char *path, unsigned folders);
