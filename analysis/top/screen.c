/* Draws a listing with curses, under two lines about the recording and over one of keys. */
#include "analysis/top/screen.h"

#include <curses.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "analysis/profile/task_waits.h"
#include "analysis/top/annotating.h"
#include "analysis/top/listing.h"
#include "base/text/printable.h"
#include "base/text/shorten.h"

#define MOST_ROWS 1000
#define MOST_NEIGHBOURS 50
#define KEY_ESCAPE 27
#define ESCAPE_DELAY_MS 25

/* Where the summary takes two lines, those after it are one lower. */
enum { TITLE_LINE, SUMMARY_LINE, VIEW_LINE, HEADING_LINE, FIRST_ROW_LINE };

struct screen {
	SCREEN *terminal;
	struct recent *recent;
	char *title, *summary, *message;
	GArray *rows;

	bool by_total, is_paused, shows_threads, has_tasks;
	/* 0 for all threads. */
	uint32_t tid;
	/* The keys of the functions that were opened, one from the other. The last is shown. */
	GPtrArray *trail;
	/* The key of the function whose lines are shown, in front of all that; or NULL. */
	char *annotated;
	struct annotating *annotating;

	/* Indexes of rows. Row 0 is the heading, which does not scroll. */
	guint cursor, first_shown;
	/* What the cursor follows as rows change places; NULL while it stays at the top. */
	char *followed;
};

static const struct listing_row *row_at(const struct screen *screen, guint index)
{
	static const struct listing_row none = { .text = "" };
	return index < screen->rows->len ? &g_array_index(screen->rows, struct listing_row, index)
					 : &none;
}

/* The part of the summary that goes on a second line, from the start of a figure; or NULL. */
static const char *summary_rest(const struct screen *screen)
{
	const char *summary = screen->summary;
	const char *comma =
		strlen(summary) > (size_t)COLS ? g_strrstr_len(summary, COLS, ", ") : NULL;
	return comma ? comma + strlen(", ") : NULL;
}

static int page_height(const struct screen *screen)
{
	return MAX(LINES - FIRST_ROW_LINE - (summary_rest(screen) ? 2 : 1), 1);
}

static void draw_line(int line, attr_t look, const char *text)
{
	size_t room = COLS, length = printable_fit(text, &room);
	attrset(look);
	if (move(line, 0) != ERR)
		printw("%.*s%*s", (int)length, text, (int)room, "");
}

static void draw_row(int line, attr_t look, const struct listing_row *row)
{
	g_autoptr(GString) text = g_string_new_len(row->text, (gssize)row->last_column);
	size_t used = MIN(printable_width(text->str), (size_t)COLS);
	shorten_append(text, row->text + row->last_column, COLS - used);
	draw_line(line, look, text->str);
}

static char *describe_view(const struct screen *screen)
{
	GString *text = g_string_new(screen->is_paused ? "PAUSED  " : "");
	g_string_append(text, screen->annotated	      ? "Lines and instructions"
			      : screen->shows_threads ? "Threads"
			      : screen->trail->len    ? "Callers and callees"
			      : screen->by_total      ? "Functions by total time"
			      : screen->has_tasks     ? "Where tasks wait"
						      : "Functions by self time");
	if (screen->tid && !screen->shows_threads)
		g_string_append_printf(text, ", in thread %u", screen->tid);
	return g_string_free(text, FALSE);
}

static const char *describe_keys(const struct screen *screen)
{
	if (screen->annotated)
		return "q quit  Esc back  s sort  t threads  p pause  m cpu/wall";
	if (screen->shows_threads)
		return "q quit  Enter this thread alone  Esc back  p pause  m cpu/wall";
	if (screen->trail->len || screen->tid)
		return "q quit  Enter callers  a lines  Esc back  s sort  t threads  p pause  m "
		       "cpu/wall";
	return "q quit  Enter callers  a lines  s sort  t threads  p pause  m cpu/wall";
}

static void draw(struct screen *screen)
{
	guint height = page_height(screen);
	guint lowest_first = MAX(screen->cursor, height) - height + 1;
	guint highest_first = MAX(screen->rows->len, height + 1) - height;
	screen->first_shown =
		MAX(MIN(screen->first_shown, MIN(screen->cursor, highest_first)), lowest_first);

	g_autofree char *view = describe_view(screen);
	const char *rest = summary_rest(screen);
	g_autofree char *summary = g_strndup(
		screen->summary, rest ? (size_t)(rest - screen->summary) : strlen(screen->summary));
	int shift = rest ? 1 : 0;
	erase();
	draw_line(TITLE_LINE, A_BOLD, screen->title ?: "");
	draw_line(SUMMARY_LINE, A_NORMAL, summary);
	if (rest)
		draw_line(SUMMARY_LINE + 1, A_NORMAL, rest);
	draw_line(VIEW_LINE + shift, screen->is_paused ? A_BOLD : A_NORMAL, view);
	draw_line(HEADING_LINE + shift, A_BOLD | A_UNDERLINE, row_at(screen, 0)->text);
	for (guint i = 0; i < height && screen->first_shown + i < screen->rows->len; i++) {
		guint index = screen->first_shown + i;
		const struct listing_row *row = row_at(screen, index);
		draw_row(FIRST_ROW_LINE + shift + (int)i,
			 !row->key		   ? A_BOLD | A_UNDERLINE
			 : index == screen->cursor ? A_REVERSE
						   : A_NORMAL,
			 row);
	}
	if (LINES > FIRST_ROW_LINE + shift + 1)
		draw_line(LINES - 1, screen->message ? A_BOLD : A_DIM,
			  screen->message ?: describe_keys(screen));
	refresh();
}

static GArray *make_rows(const struct screen *screen, const struct profile *profile)
{
	if (screen->shows_threads)
		return list_threads(profile, MOST_ROWS);
	if (!screen->trail->len)
		return list_functions(profile, screen->by_total, MOST_ROWS);
	return list_neighbours(profile, screen->trail->pdata[screen->trail->len - 1],
			       MOST_NEIGHBOURS);
}

static bool is_followed(const struct screen *screen, guint index)
{
	return screen->followed && g_strcmp0(row_at(screen, index)->key, screen->followed) == 0;
}

/* Takes @rows. */
static void show_rows(struct screen *screen, GArray *rows)
{
	g_clear_pointer(&screen->rows, g_array_unref);
	screen->rows = rows;

	/* A function can be both a caller and a callee, so a cursor that is right stays. */
	for (guint i = 1; i < screen->rows->len && !is_followed(screen, screen->cursor); i++)
		if (is_followed(screen, i))
			screen->cursor = i;
	if (!screen->followed || !row_at(screen, screen->cursor)->key)
		screen->cursor = 1;
	draw(screen);
}

static void take_annotation(void *data, const char *key, GArray *rows)
{
	struct screen *screen = data;
	if (g_strcmp0(key, screen->annotated) == 0)
		show_rows(screen, rows);
	else
		g_array_unref(rows);
}

void screen_update(struct screen *screen)
{
	g_autoptr(profile) profile =
		recent_profile(screen->recent, screen->shows_threads ? 0 : screen->tid);
	g_free(screen->summary);
	screen->summary = listing_summary(profile);
	screen->has_tasks = profile_task_weight(profile) > 0;
	if (!screen->annotated) {
		show_rows(screen, make_rows(screen, profile));
		return;
	}
	annotating_ask(screen->annotating, g_steal_pointer(&profile), screen->annotated);
	draw(screen);
}

struct screen *screen_open(struct recent *recent, bool by_total, struct code_finder *finder)
{
	g_autoptr(code_finder) held = finder;
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO) ||
	    g_strcmp0(g_getenv("TERM"), "dumb") == 0)
		return NULL;
	SCREEN *terminal = newterm(NULL, stdout, stdin);
	if (!terminal)
		return NULL;
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, TRUE);
	nodelay(stdscr, TRUE);
	set_escdelay(ESCAPE_DELAY_MS);

	struct screen *screen = g_new(struct screen, 1);
	*screen = (struct screen){ .terminal = terminal,
				   .recent = recent,
				   .by_total = by_total,
				   .trail = g_ptr_array_new_with_free_func(g_free),
				   .annotating = annotating_new(g_steal_pointer(&held),
								take_annotation, screen) };
	screen_update(screen);
	return screen;
}

void screen_free(struct screen *screen)
{
	endwin();
	delscreen(screen->terminal);
	g_array_unref(screen->rows);
	g_ptr_array_unref(screen->trail);
	annotating_free(screen->annotating);
	g_free(screen->annotated);
	g_free(screen->title);
	g_free(screen->summary);
	g_free(screen->message);
	g_free(screen->followed);
	g_free(screen);
}

void screen_set_title(struct screen *screen, const char *title)
{
	g_free(screen->title);
	screen->title = printable_new(title);
}

void screen_say(struct screen *screen, const char *message)
{
	g_autofree char *line = g_strdelimit(g_strdup(message), "\n", ' ');
	g_free(screen->message);
	screen->message = printable_new(line);
}

/* Takes @key. */
static void follow(struct screen *screen, char *key)
{
	g_free(screen->followed);
	screen->followed = key;
}

static void move_cursor(struct screen *screen, int rows)
{
	int last = MAX((int)screen->rows->len - 1, 1);
	screen->cursor = CLAMP((int)screen->cursor + rows, 1, last);
	/* A heading always has a row above and below it. */
	if (screen->cursor > 1 && !row_at(screen, screen->cursor)->key)
		screen->cursor += rows > 0 ? 1 : -1;
	follow(screen, screen->cursor > 1 ? g_strdup(row_at(screen, screen->cursor)->key) : NULL);
}

static bool obey_movement(struct screen *screen, int key)
{
	const struct {
		int key, rows;
	} moves[] = {
		{ KEY_DOWN, 1 },
		{ 'j', 1 },
		{ KEY_UP, -1 },
		{ 'k', -1 },
		{ KEY_NPAGE, page_height(screen) },
		{ KEY_PPAGE, -page_height(screen) },
		{ KEY_END, (int)screen->rows->len },
		{ KEY_HOME, -(int)screen->rows->len },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(moves); i++) {
		if (moves[i].key == key) {
			move_cursor(screen, moves[i].rows);
			return true;
		}
	}
	return false;
}

static void open_row(struct screen *screen)
{
	const struct listing_row *row = row_at(screen, screen->cursor);
	if (!row->key || screen->annotated ||
	    (!screen->shows_threads && screen->trail->len && screen->cursor == 1))
		return;
	if (screen->shows_threads) {
		screen->tid = row->tid;
		screen->shows_threads = false;
		g_ptr_array_set_size(screen->trail, 0);
	} else {
		g_ptr_array_add(screen->trail, g_strdup(row->key));
	}
	follow(screen, NULL);
}

static void annotate_row(struct screen *screen)
{
	const char *key = row_at(screen, screen->cursor)->key;
	if (!key || screen->annotated || screen->shows_threads)
		return;
	screen->annotated = g_strdup(key);
	follow(screen, NULL);
	show_rows(screen, list_message("Reading its files..."));
}

static void go_back(struct screen *screen)
{
	follow(screen, NULL);
	if (screen->annotated)
		follow(screen, g_steal_pointer(&screen->annotated));
	else if (screen->shows_threads)
		screen->shows_threads = false;
	else if (screen->trail->len)
		follow(screen, g_ptr_array_steal_index(screen->trail, screen->trail->len - 1));
	else
		screen->tid = 0;
}

static void pause_samples(struct screen *screen, bool is_paused)
{
	screen->is_paused = is_paused;
	recent_pause(screen->recent, is_paused);
}

static enum screen_wish obey(struct screen *screen, int key)
{
	switch (key) {
	case 'q':
		return WISH_END;
	case 'm':
		pause_samples(screen, false);
		return WISH_OTHER_MODE;
	case 'p':
	case ' ':
		pause_samples(screen, !screen->is_paused);
		break;
	case 'a':
		annotate_row(screen);
		break;
	case 's':
		g_clear_pointer(&screen->annotated, g_free);
		screen->by_total = !screen->by_total;
		screen->shows_threads = false;
		g_ptr_array_set_size(screen->trail, 0);
		follow(screen, NULL);
		break;
	case 't':
		g_clear_pointer(&screen->annotated, g_free);
		screen->shows_threads = !screen->shows_threads;
		follow(screen, NULL);
		break;
	case '\n':
	case 'c':
	case KEY_ENTER:
	case KEY_RIGHT:
		open_row(screen);
		break;
	case KEY_ESCAPE:
	case KEY_BACKSPACE:
	case KEY_LEFT:
		go_back(screen);
		break;
	default:
		break;
	}
	screen_update(screen);
	return WISH_NOTHING;
}

enum screen_wish screen_take_keys(struct screen *screen)
{
	enum screen_wish wish = WISH_NOTHING;
	for (int key; wish == WISH_NOTHING && (key = getch()) != ERR;) {
		g_clear_pointer(&screen->message, g_free);
		if (key >= 'A' && key <= 'Z')
			key += 'a' - 'A';
		if (key == KEY_RESIZE || obey_movement(screen, key))
			draw(screen);
		else
			wish = obey(screen, key);
	}
	return wish;
}

void screen_resize(struct screen *screen)
{
	struct winsize size;
	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
		resizeterm(size.ws_row, size.ws_col);
	clearok(curscr, TRUE);
	draw(screen);
}

void screen_suspend(struct screen *screen)
{
	endwin();
}
