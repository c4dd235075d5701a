/* Numbers to text and back, where libc's functions would need a locale or the allocator. */
#pragma once

#include <stdint.h>

#define NUMBER_ROOM sizeof("18446744073709551615")

/* Writes @number and a zero at @to, and returns the address of that zero. */
static inline char *text_put_number(char *to, uint64_t number, unsigned base)
{
	char *end = to + 1;
	for (uint64_t rest = number; rest >= base; rest /= base)
		end++;
	*end = '\0';
	for (char *digit = end; digit > to; number /= base)
		*--digit = "0123456789abcdef"[number % base];
	return end;
}

/* 16 or more for what is no digit. */
static inline unsigned text_digit(char digit)
{
	if (digit >= '0' && digit <= '9')
		return digit - '0';
	return digit >= 'a' && digit <= 'f' ? digit - 'a' + 10 : 16;
}

/* Reads the number at *@text, after any blanks, and moves past it. */
static inline uint64_t text_take_number(const char **text, unsigned base)
{
	uint64_t number = 0;
	while (**text == ' ' || **text == '\t')
		++*text;
	for (; text_digit(**text) < base; ++*text)
		number = number * base + text_digit(**text);
	return number;
}

/* What follows @prefix in @text, or NULL if it does not begin so. */
static inline const char *text_after(const char *text, const char *prefix)
{
	while (*prefix && *text == *prefix)
		text++, prefix++;
	return *prefix ? 0 : text;
}
