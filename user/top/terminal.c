#include "top/terminal.h"

#include <locale.h>
#include <string.h>
#include <sys/ioctl.h>
#include <wchar.h>

#include "base/error.h"
#include "base/memory.h"

#define ESCAPE_DELAY_MS 50

int terminal_open(void)
{
	setlocale(LC_CTYPE, "");
	if (!newterm(nullptr, stdout, stdin))
		return fail(ENOTTY, "the terminal '%s' is unknown; set TERM, or use --batch",
			    getenv("TERM") ?: "");
	if (!tigetstr("cup")) {
		endwin();
		return fail(ENOTTY, "the terminal '%s' cannot move its cursor; use --batch",
			    termname());
	}
	cbreak();
	noecho();
	nodelay(stdscr, true);
	keypad(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	start_color();
	use_default_colors();
	init_pair(PAIR_BAR, COLOR_BLACK, COLOR_CYAN);
	init_pair(PAIR_WARNING, COLOR_RED, -1);
	return 0;
}

void terminal_close(void)
{
	endwin();
}

void terminal_resize(void)
{
	struct winsize size;

	if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &size))
		resizeterm(size.ws_row, size.ws_col);
	clearok(curscr, true);
}

attr_t terminal_bar(void)
{
	return has_colors() ? COLOR_PAIR(PAIR_BAR) : A_REVERSE;
}

void terminal_put(int y, const char *text, attr_t look)
{
	if (mvhline(y, 0, ' ' | look, COLS) == ERR)
		return;
	attrset(look);
	for (int x = 0; *text;) {
		char escape[sizeof("\\xff")];
		wchar_t character;
		int length = mbtowc(&character, text, strnlen(text, MB_CUR_MAX));
		int width = length > 0 ? wcwidth(character) : -1;
		bool plain = width >= 0;

		if (!plain)
			width = snprintf(escape, sizeof(escape), "\\x%02x", (unsigned char)*text);
		if (x + width > COLS || (!width && x == COLS))
			break;
		addnstr(plain ? text : escape, plain ? length : width);
		text += plain ? length : 1;
		x += width;
	}
	attrset(A_NORMAL);
}
