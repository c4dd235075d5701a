/* OCaml's symbols: camlShop__Cart__total_267 up to 5.0, and camlShop__Cart.total_267 since. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

bool is_ocaml_symbol(const char *symbol);

/* What is left of the first @length bytes without the stamp, a number that most edits change. */
size_t ocaml_length_without_stamp(const char *symbol, size_t length);

/* Writes Shop.Cart.total to @name, which has room for @symbol. */
void ocaml_demangle(const char *symbol, char *name);
