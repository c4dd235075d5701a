/* Reads `key = value` lines by a table of keys. GKeyFile would not say in which line a key is. */
#include "daemon/service/config.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text/encodings.h"
#include "base/text/values.h"
#include "collectors/options.h"
#include "daemon/service/choice_list.h"
#include "daemon/service/http_address.h"

#define KIB UINT64_C(1024)
#define MIB (KIB << 10)
#define DAY (86400 * SECOND)
#define LARGEST_SIZE (MIB << 30)
#define NO_BREAK_SPACE "\xc2\xa0"
#define CPU_FREQUENCY 49
/* Each tick visits every thread of the host. */
#define WALL_FREQUENCY 9

enum kind {
	USERS,
	MODE,
	YES_OR_NO,
	COUNT,
	HERTZ,
	SIZE,
	TIME,
	AGE,
	NAME,
	PATH,
	ADDRESS,
	LIST,
	UNITS = LIST + CHOICE_OF_UNITS,
	CGROUPS = LIST + CHOICE_OF_CGROUPS,
	PROGRAMS = LIST + CHOICE_OF_PROGRAMS,
};

#define FIELD(name) offsetof(struct config, name)

static const struct key {
	const char *name;
	enum kind kind;
	size_t offset;
	/* The least size or time. */
	uint64_t least;
} keys[] = {
	{ "users", USERS, FIELD(is_open_to_all), 0 },
	{ "group", NAME, FIELD(group), 0 },
	{ "recordings-per-user", COUNT, FIELD(recordings_per_user), 0 },
	{ "frequency-per-user", HERTZ, FIELD(frequency_per_user), 0 },
	{ "kernel-events-per-user", COUNT, FIELD(kernel_events_per_user), 0 },
	{ "probes-per-user", COUNT, FIELD(probes_per_user), 0 },
	{ "memory-per-recording", SIZE, FIELD(memory_per_recording), MIB },
	{ "continuous", YES_OR_NO, FIELD(is_continuous), 0 },
	{ "units", UNITS, FIELD(units), 0 },
	{ "cgroups", CGROUPS, FIELD(cgroups), 0 },
	{ "programs", PROGRAMS, FIELD(programs), 0 },
	{ "mode", MODE, FIELD(is_wall), 0 },
	{ "frequency", HERTZ, FIELD(frequency), 0 },
	{ "source-lines", YES_OR_NO, FIELD(has_lines), 0 },
	{ "history-size", SIZE, FIELD(history_size), 64 * KIB },
	{ "history-age", AGE, FIELD(history_age), SECOND },
	{ "segment-length", TIME, FIELD(segment_length), 100 * MILLISECOND },
	{ "crash-reports", YES_OR_NO, FIELD(writes_crash_reports), 0 },
	{ "listen", ADDRESS, FIELD(listen), 0 },
	{ "token-file", PATH, FIELD(token_file), 0 },
	{ "tls-certificate", PATH, FIELD(tls_certificate), 0 },
	{ "tls-key", PATH, FIELD(tls_key), 0 },
};

static struct config *config_new(void)
{
	struct config *config = g_new(struct config, 1);
	*config = (struct config){
		.group = g_strdup("profd"),
		.recordings_per_user = 4,
		.frequency_per_user = 10000,
		.kernel_events_per_user = 16,
		.probes_per_user = 64,
		.memory_per_recording = 1024 * MIB,
		.units = g_new0(char *, 1),
		.cgroups = g_new0(char *, 1),
		.programs = g_new0(char *, 1),
		.frequency = CPU_FREQUENCY,
		.history_size = 1024 * MIB,
		.history_age = 7 * DAY,
		.segment_length = 60 * SECOND,
		.writes_crash_reports = true,
	};
	return config;
}

static bool is_list(const struct key *key)
{
	return key->kind >= LIST;
}

void config_free(struct config *config)
{
	for (const struct key *key = keys; key < keys + G_N_ELEMENTS(keys); key++)
		if (is_list(key))
			g_strfreev(G_STRUCT_MEMBER(char **, config, key->offset));
		else if (key->kind >= NAME)
			g_free(G_STRUCT_MEMBER(char *, config, key->offset));
	g_free(config);
}

static gboolean set_flag(const char *name, const char *value, bool *flag, GError **error)
{
	static const struct choice answers[] = {
		{ "yes", true },  { "no", false },    { "on", true }, { "off", false },
		{ "true", true }, { "false", false }, { 0 },
	};
	int choice;
	if (!value_parse_choice(name, value, answers, &choice, error))
		return FALSE;
	*flag = choice;
	return TRUE;
}

static gboolean set_amount(const struct key *key, const char *name, const char *value,
			   uint64_t *amount, GError **error)
{
	if (key->kind == SIZE)
		return value_parse_size(name, value, LARGEST_SIZE, amount, error) &&
		       (*amount >= key->least ||
			usage_fail(error,
				   "%s cannot be \"%s\".\nGive at least %" PRIu64 "K, with a unit.",
				   name, value, key->least / KIB));
	if (!value_parse_time(name, value, amount, error))
		return FALSE;
	return *amount >= key->least ||
	       usage_fail(error, "%s cannot be \"%s\".\nGive at least %gs.", name, value,
			  (double)key->least / SECOND);
}

/* An age that is taken as shorter than was meant removes the history. */
static gboolean check_age(const char *name, const char *value, GError **error)
{
	if (!value[strspn(value, G_CSET_DIGITS ". ")])
		return usage_fail(error,
				  "%s needs a unit.\nWrite %sd for days, or %ss for seconds.", name,
				  value, value);
	return !g_regex_match_simple("[\\d ]M(?![a-zA-Z])", value, G_REGEX_RAW, 0) ||
	       usage_fail(error,
			  "%s cannot be \"%s\": M may be minutes or months.\n"
			  "Write min for minutes, or give days, as in 30d.",
			  name, value);
}

static gboolean set_text(const struct key *key, const char *name, const char *value, char **text,
			 GError **error)
{
	g_clear_pointer(text, g_free);
	if (key->kind == ADDRESS)
		return !*value || !g_ascii_strcasecmp(value, "off") ||
		       (*text = address_complete(name, value, error)) != NULL;
	if (key->kind == PATH && *value && !g_path_is_absolute(value))
		return usage_fail(error, "%s cannot be \"%s\".\nGive a path that starts with /.",
				  name, value);
	if (key->kind == NAME && (!*value || strpbrk(value, " \t,:;")))
		return usage_fail(error, "%s cannot be \"%s\".\nGive one name, or its number.",
				  name, value);
	*text = *value ? g_strdup(value) : NULL;
	return TRUE;
}

static gboolean set(struct config *config, const struct key *key, const char *name,
		    const char *value, GError **error)
{
	void *field = G_STRUCT_MEMBER_P(config, key->offset);
	if (is_list(key))
		return choice_list_add((enum choice_kind)(key->kind - LIST), name, value, field,
				       error);
	size_t length = strlen(value);
	bool is_quoted = length >= 2 && strchr("\"'", *value) && value[length - 1] == *value;
	g_autofree char *bare = g_strndup(value + is_quoted, length - (is_quoted ? 2 : 0));
	switch (key->kind) {
	case USERS:
		return value_parse_either(name, bare, "group", "all", field, error);
	case MODE:
		return value_parse_either(name, bare, "cpu", "wall", field, error);
	case YES_OR_NO:
		return set_flag(name, bare, field, error);
	case COUNT:
		return value_parse_number(name, bare, NULL, 1000, field, error);
	case HERTZ:
		return value_parse_number(name, bare, "Hz", HIGHEST_FREQUENCY, field, error);
	case SIZE:
	case TIME:
		return set_amount(key, name, bare, field, error);
	case AGE:
		return set_amount(key, name, bare, field, error) && check_age(name, bare, error);
	default:
		return set_text(key, name, bare, field, error);
	}
}

static const struct key *find_key(const char *typed, GError **error)
{
	g_autofree char *name = g_strdelimit(g_ascii_strdown(typed, -1), "_ ", '-');
	g_autoptr(GString) known = g_string_new(NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
		if (g_str_equal(keys[i].name, name))
			return &keys[i];
		g_string_append_printf(known, "%s%s", i ? ", " : "", keys[i].name);
	}
	g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
		    "there is no key \"%s\".\nThe keys are %s.", typed, known->str);
	return NULL;
}

gboolean config_set(struct config *config, const char *key, const char *name, const char *value,
		    GError **error)
{
	const struct key *found = find_key(key, error);
	return found && set(config, found, name, value, error);
}

static char *without_comment(char *line)
{
	for (char *mark = line; (mark = strchr(mark, '#')); mark++)
		if (mark == line || g_ascii_isspace(mark[-1]))
			*mark-- = '\0';
	g_strstrip(line);
	return *line == ';' ? "" : line;
}

/* @set_in holds, for each key, the line that has set it. */
static gboolean parse_line(struct config *config, char *line, unsigned number, unsigned *set_in,
			   GError **error)
{
	line = without_comment(line);
	if (!*line)
		return TRUE;
	if (*line == '[')
		return usage_fail(error, "this file has no sections.\nRemove \"%s\".", line);
	char *equals = strchr(line, '=');
	if (!equals)
		return usage_fail(
			error, "\"%s\" has no \"=\".\nWrite KEY = VALUE, as in users = all.", line);
	*equals = '\0';
	const struct key *key = find_key(g_strchomp(line), error);
	if (!key)
		return FALSE;
	if (set_in[key - keys] && !is_list(key))
		return usage_fail(error, "%s was already set in line %u.\nRemove one of the two.",
				  key->name, set_in[key - keys]);
	set_in[key - keys] = number;
	return set(config, key, key->name, g_strchug(equals + 1), error);
}

static unsigned line_of(const unsigned *set_in, const char *name)
{
	return set_in[find_key(name, NULL) - keys];
}

/* Returns the line that is to blame, or 0. */
static unsigned check_together(struct config *config, const unsigned *set_in, GError **error)
{
	/* Who names what to watch wants it watched. */
	if (!line_of(set_in, "continuous"))
		config->is_continuous = config_chooses(config);
	if (config->is_wall && !line_of(set_in, "frequency"))
		config->frequency = WALL_FREQUENCY;
	if (!config->tls_certificate == !config->tls_key)
		return 0;
	g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
		    "TLS needs both tls-certificate and tls-key.\nSet the other one too.");
	return line_of(set_in, config->tls_key ? "tls-key" : "tls-certificate");
}

static struct config *config_parse(const char *text, size_t size, const char *name, GError **error)
{
	if (memchr(text, '\0', size)) {
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
			    "%s holds zero bytes, as UTF-16 does.\nSave it as UTF-8.", name);
		return NULL;
	}
	g_autoptr(GString) plain = g_string_new_len(text, (gssize)size);
	g_string_replace(plain, NO_BREAK_SPACE, " ", 0);
	const char *copy = plain->str;
	g_auto(GStrv) lines =
		g_regex_split_simple("\r\n?|\n", skip_byte_order_mark(copy), G_REGEX_RAW, 0);
	g_autoptr(config) config = config_new();
	g_autoptr(GError) failure = NULL;
	unsigned set_in[G_N_ELEMENTS(keys)] = { 0 }, number = 0;
	for (char **line = lines; *line && !failure; line++)
		parse_line(config, *line, ++number, set_in, &failure);
	if (!failure)
		number = check_together(config, set_in, &failure);
	if (!failure)
		return g_steal_pointer(&config);
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL, "%s, line %u: %s", name, number,
		    failure->message);
	return NULL;
}

struct config *config_read(const char *path, GError **error)
{
	g_autofree char *text = NULL;
	g_autoptr(GError) failure = NULL;
	size_t size;
	if (g_file_get_contents(path ?: PROFD_CONFIG, &text, &size, &failure))
		return config_parse(text, size, path ?: PROFD_CONFIG, error);
	if (!path && failure->code == G_FILE_ERROR_NOENT)
		return config_new();
	g_set_error(error, failure->domain, failure->code, "%s.\nName another file with --config.",
		    failure->message);
	return NULL;
}

static void print_value(const struct key *key, const void *field, FILE *to)
{
	switch (key->kind) {
	case USERS:
		fputs(*(const bool *)field ? " all" : " group", to);
		break;
	case MODE:
		fputs(*(const bool *)field ? " wall" : " cpu", to);
		break;
	case YES_OR_NO:
		fputs(*(const bool *)field ? " yes" : " no", to);
		break;
	case COUNT:
	case HERTZ:
		fprintf(to, " %u", *(const uint32_t *)field);
		break;
	case SIZE:
		fprintf(to, " %.15gM", (double)*(const uint64_t *)field / MIB);
		break;
	case TIME:
	case AGE:
		fprintf(to, " %.15gs", (double)*(const uint64_t *)field / SECOND);
		break;
	default:
		if (is_list(key))
			choice_list_print(*(char **const *)field, to);
		else if (*(char *const *)field)
			fprintf(to, " %s", *(char *const *)field);
	}
}

void config_print(const struct config *config, FILE *to)
{
	for (const struct key *key = keys; key < keys + G_N_ELEMENTS(keys); key++) {
		fprintf(to, "%s =", key->name);
		print_value(key, (const char *)config + key->offset, to);
		fputc('\n', to);
	}
}
