#include "top/screen.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "top/terminal.h"

#define FIRST_ROW 2 /* below the summary and the heading */
#define ESCAPE 27
#define DELETE 127

struct screen {
	struct top *top;
	struct event *keys, *resized;
	struct choice choice;
	struct listing listing;
	long cursor, scrolled, page;
	/* Once moved, the cursor stays with its process or cgroup as the order changes. */
	uint32_t held_serial;
	char *held_cgroup;
	bool typing;
	char *notice; /* until the next key */
};

static struct table table_for(const struct screen *screen)
{
	const struct top *top = screen->top;

	return (struct table){ &top->machine, &screen->choice, !top->setup->engine.cpu_only, COLS };
}

static long clamp(long value, long low, long high)
{
	return value > high && high >= low ? high : value < low || high < low ? low : value;
}

static const struct row *row_at_cursor(const struct screen *screen)
{
	return screen->listing.lines.count ? screen->listing.lines.items[screen->cursor].row
					   : nullptr;
}

static void let_go(struct screen *screen)
{
	screen->held_serial = 0;
	free(take(screen->held_cgroup));
}

static void move_cursor(struct screen *screen, long to)
{
	screen->cursor = clamp(to, 0, (long)screen->listing.lines.count - 1);

	const struct row *row = row_at_cursor(screen);

	let_go(screen);
	if (row && screen->choice.by == BY_CGROUP)
		screen->held_cgroup = must(strdup(row->name));
	else if (row)
		screen->held_serial = row->serial;
}

static void list_rows(struct screen *screen)
{
	vec_free(&screen->listing.lines);
	screen->listing = listing_of(&screen->top->groupings, &screen->choice);
	vec_foreach(line, &screen->listing.lines)
		if (screen->held_cgroup
			    ? !strcmp(line->row->name, screen->held_cgroup)
			    : screen->held_serial && line->row->serial == screen->held_serial)
			screen->cursor = line - screen->listing.lines.items;
	screen->cursor = clamp(screen->cursor, 0, (long)screen->listing.lines.count - 1);
}

static void list_from_the_top(struct screen *screen)
{
	let_go(screen);
	screen->cursor = 0;
	list_rows(screen);
}

static void draw_rows(struct screen *screen, const struct table *table)
{
	long count = (long)screen->listing.lines.count;

	screen->scrolled =
		clamp(screen->scrolled, screen->cursor - screen->page + 1, screen->cursor);
	screen->scrolled = clamp(screen->scrolled, 0, count - screen->page);
	if (!count && screen->page > 0)
		terminal_put(FIRST_ROW, "  Nothing matches the filter.", A_NORMAL);
	for (long y = 0; y < screen->page && screen->scrolled + y < count; y++) {
		const struct line *line = &screen->listing.lines.items[screen->scrolled + y];
		auto_free char *text = table_line(table, line);
		bool open = focus_is_on(&screen->top->focus, screen->choice.by, line->row);

		terminal_put(FIRST_ROW + (int)y, text,
			     (screen->scrolled + y == screen->cursor ? A_REVERSE : 0) |
				     (open ? A_BOLD : 0));
	}
}

/* Returns how many lines it took. */
static int draw_focus(struct top *top)
{
	json_auto_t *report =
		top->focus.account ? focus_report(&top->focus, &top->machine) : nullptr;
	json_auto_t *lines = report ? table_explain(report) : nullptr;
	int height = (int)clamp((long)json_array_size(lines), 0, (LINES - FIRST_ROW - 1) * 2 / 3);

	for (int i = 0; i < height; i++)
		terminal_put(LINES - 1 - height + i, json_string_value(json_array_get(lines, i)),
			     i ? A_NORMAL : terminal_bar());
	return height;
}

static void draw_footer(const struct screen *screen)
{
	const struct choice *choice = &screen->choice;
	auto_free char *filter = text_clean(choice->filter, strlen(choice->filter));
	auto_free char *text =
		screen->typing
			? format_string("Filter: %s_   (Enter keeps it, Esc clears it)", filter)
			: format_string(
				  "q quit   Tab group: %s   <> sort: %s   / filter%s%s   Enter %s",
				  grouping_names[choice->by], column_styles[choice->sort].option,
				  *filter ? ": " : "", filter,
				  screen->top->focus.account ? "open/close" : "who starves it");

	if (screen->notice)
		terminal_put(LINES - 1, screen->notice, A_BOLD | COLOR_PAIR(PAIR_WARNING));
	else
		terminal_put(LINES - 1, text, terminal_bar());
}

static void draw(struct screen *screen)
{
	const struct table table = table_for(screen);
	enum column sort = screen->choice.sort;

	if (!screen->top->samples)
		return;

	auto_free char *summary = table_summary(&table, &screen->top->groupings.total);
	auto_free char *heading = table_heading(&table);

	erase();
	terminal_put(0, summary, A_BOLD);
	terminal_put(1, heading, terminal_bar());
	if (table_has(&table, sort))
		mvchgat(1, table_label_at(&table, sort), (int)strlen(column_styles[sort].label),
			A_BOLD | A_UNDERLINE, 0, nullptr);
	screen->page = LINES - FIRST_ROW - 1 - draw_focus(screen->top);
	draw_rows(screen, &table);
	draw_footer(screen);
	refresh();
}

static void shift_sort(struct screen *screen, int step)
{
	struct table table = table_for(screen);

	table.width = 0;
	do
		screen->choice.sort = (screen->choice.sort + COLUMN_COUNT + step) % COLUMN_COUNT;
	while (!table_has(&table, screen->choice.sort));
	list_from_the_top(screen);
}

static void next_grouping(struct screen *screen)
{
	const struct table table = table_for(screen);

	screen->choice.by = (screen->choice.by + 1) % GROUPINGS;
	if (!table_has(&table, screen->choice.sort))
		screen->choice.sort = COLUMN_CPU;
	list_from_the_top(screen);
}

static void toggle_row(struct screen *screen)
{
	struct top *top = screen->top;
	const struct row *row = row_at_cursor(screen);

	move_cursor(screen, screen->cursor);
	if (!row || focus_is_on(&top->focus, screen->choice.by, row))
		focus_close(&top->focus, &top->machine);
	else if (focus_open(&top->focus, &top->machine, &top->groupings, screen->choice.by, row))
		screen->notice = text_clean(failure(), strlen(failure()));
}

static void type_key(struct screen *screen, int key)
{
	char *filter = screen->choice.filter;
	size_t length = strlen(filter);

	if (key == KEY_BACKSPACE || key == DELETE || key == '\b') {
		/* A character's continuation bytes go with it. */
		while (length && (filter[length - 1] & 0xc0) == 0x80)
			length--;
		length -= length > 0;
	} else if (key == ESCAPE) {
		length = 0;
	} else if (key >= ' ' && key <= UINT8_MAX && length + 1 < sizeof(screen->choice.filter)) {
		filter[length++] = (char)key;
	}
	filter[length] = '\0';
	screen->typing = key != ESCAPE && key != '\n' && key != KEY_ENTER;
	list_from_the_top(screen);
}

static void navigate(struct screen *screen, int key)
{
	if (key == KEY_UP || key == 'k')
		move_cursor(screen, screen->cursor - 1);
	else if (key == KEY_DOWN || key == 'j')
		move_cursor(screen, screen->cursor + 1);
	else if (key == KEY_PPAGE)
		move_cursor(screen, screen->cursor - screen->page);
	else if (key == KEY_NPAGE)
		move_cursor(screen, screen->cursor + screen->page);
	else if (key == KEY_HOME)
		list_from_the_top(screen);
	else if (key == KEY_END)
		move_cursor(screen, LONG_MAX);
}

static void obey(struct screen *screen, int key)
{
	struct top *top = screen->top;

	if (key == 'q')
		event_base_loopbreak(top->core->base);
	else if (key == '\t')
		next_grouping(screen);
	else if (key == '<' || key == KEY_LEFT)
		shift_sort(screen, -1);
	else if (key == '>' || key == KEY_RIGHT)
		shift_sort(screen, 1);
	else if (key == '/')
		screen->typing = true;
	else if (key == '\n' || key == KEY_ENTER)
		toggle_row(screen);
	else if (key == ESCAPE && top->focus.account)
		focus_close(&top->focus, &top->machine);
	else if (key == ESCAPE)
		type_key(screen, key);
	else
		navigate(screen, key);
}

static void on_keys(evutil_socket_t fd, [[maybe_unused]] short what, void *context)
{
	struct screen *screen = context;
	struct pollfd terminal = { .fd = fd };

	/* A terminal that has gone is readable for ever, and not every session gets SIGHUP. */
	if (poll(&terminal, 1, 0) > 0) {
		event_base_loopbreak(screen->top->core->base);
		return;
	}
	for (int key; (key = getch()) != ERR;) {
		if (key == KEY_RESIZE)
			continue;
		free(take(screen->notice));
		(screen->typing ? type_key : obey)(screen, key);
	}
	draw(screen);
}

static void on_resize([[maybe_unused]] evutil_socket_t number, [[maybe_unused]] short what,
		      void *screen)
{
	terminal_resize();
	draw(screen);
}

void screen_show_sample(struct screen *screen)
{
	list_rows(screen);
	draw(screen);
}

int screen_open(struct screen **opened, struct top *top)
{
	struct event_base *base = top->core->base;
	int error = terminal_open();

	if (error)
		return error;

	struct screen *screen = *opened = must(calloc(1, sizeof(*screen)));

	screen->top = top;
	screen->choice = top->setup->choice;
	screen->keys = must(event_new(base, STDIN_FILENO, EV_READ | EV_PERSIST, on_keys, screen));
	screen->resized = must(evsignal_new(base, SIGWINCH, on_resize, screen));
	event_add(screen->keys, nullptr);
	event_add(screen->resized, nullptr);
	return 0;
}

void screen_close(struct screen *screen)
{
	if (!screen)
		return;
	event_free(screen->keys);
	event_free(screen->resized);
	terminal_close();
	let_go(screen);
	vec_free(&screen->listing.lines);
	free(screen->notice);
	free(screen);
}
