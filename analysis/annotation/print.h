/* What `profd annotate` prints of a weighed annotation. */
#pragma once

#include <stdio.h>

#include "analysis/annotation/annotation.h"

/* @is_whole is as for annotation_list_rows(). */
void annotation_print_text(struct annotation *annotation, bool is_whole, FILE *to);
void annotation_print_json(struct annotation *annotation, FILE *to);
