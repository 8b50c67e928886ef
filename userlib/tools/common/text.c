// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <langinfo.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>

#include "text.h"

#define NOT_UTF8 (-1)
#define REPLACEMENT_CHARACTER 0xfffd

const char *command_name;

bool is_terminal(FILE *out)
{
	return isatty(fileno(out)) && strcmp(getenv("TERM") ?: "", "dumb");
}

/* Takes one UTF-8 character, or one byte that starts none, in any locale. */
static int32_t take_character(const char **text)
{
	static const int32_t smallest[] = { 0, 0x80, 0x800, 0x10000 };
	const unsigned char *bytes = (const unsigned char *)(*text)++;
	int32_t code = bytes[0];
	int more;

	if (code < 0x80)
		return code;
	if (code < 0xc0 || code > 0xf4)
		return NOT_UTF8;
	more = 1 + (code >= 0xe0) + (code >= 0xf0);
	code &= 0x3f >> more;
	for (int i = 1; i <= more; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return NOT_UTF8;
		code = code << 6 | (bytes[i] & 0x3f);
	}
	if (code < smallest[more] || code > 0x10ffff ||
	    (code >= 0xd800 && code <= 0xdfff))
		return NOT_UTF8;
	*text += more;
	return code;
}

/* Characters of no width include those that reverse the direction of a line. */
static bool displays(int32_t code)
{
	if (code < 0x80)
		return code >= ' ' && code <= '~' && code != '\\';
	return !strcmp(nl_langinfo(CODESET), "UTF-8") && wcwidth(code) > 0;
}

void put_text(FILE *out, const char *text)
{
	while (*text) {
		const char *byte = text;
		bool plain = displays(take_character(&text));

		for (; byte < text; byte++)
			fprintf(out, plain ? "%c" : "\\x%02x", *byte & 0xff);
	}
}

void put_json(const char *text)
{
	if (!text) {
		fputs("null", stdout);
		return;
	}
	putchar('"');
	while (*text) {
		int32_t code = take_character(&text);

		if (code == NOT_UTF8)
			code = REPLACEMENT_CHARACTER;
		if (code == '"' || code == '\\')
			printf("\\%c", code);
		else if (code >= ' ' && code <= '~')
			putchar(code);
		else if (code < 0x10000)
			printf("\\u%04x", code);
		else
			printf("\\u%04x\\u%04x",
			       0xd800 + ((code - 0x10000) >> 10),
			       0xdc00 + (code & 0x3ff));
	}
	putchar('"');
}

const char *format_ns(char buffer[32], uint64_t ns)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	double value = ns;
	size_t unit = 0;
	int decimals;

	for (; value >= 999.5 && unit < ARRAY_SIZE(units) - 1; unit++)
		value /= 1000;
	decimals = unit ? (value < 99.95) + (value < 9.995) : 0;
	snprintf(buffer, 32, "%.*f %s", decimals, value, units[unit]);
	return buffer;
}

void put_bar(uint64_t count, uint64_t most, int width)
{
	for (int i = 0; i < width; i++)
		putchar((double)count * width > (double)most * i ? '#' : ' ');
}

static char *vformat(const char *pattern, va_list arguments)
{
	char *text;

	if (vasprintf(&text, pattern, arguments) < 0) {
		perror("ktwheel");
		exit(1);
	}
	return text;
}

char *format(const char *pattern, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, pattern);
	text = vformat(pattern, arguments);
	va_end(arguments);
	return text;
}

char *read_text(const char *path, char *buffer, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length;

	if (fd < 0)
		return NULL;
	length = read(fd, buffer, size - 1);
	close(fd);
	if (length < 0)
		return NULL;
	if (length && buffer[length - 1] == '\n')
		length--;
	buffer[length] = '\0';
	return buffer;
}

static void complain(const char *pattern, va_list arguments)
{
	char *message = vformat(pattern, arguments);

	fputs("ktwheel: ", stderr);
	put_text(stderr, message);
	fputc('\n', stderr);
	free(message);
}

void notice(const char *pattern, ...)
{
	va_list arguments;

	va_start(arguments, pattern);
	complain(pattern, arguments);
	va_end(arguments);
}

void die(const char *pattern, ...)
{
	va_list arguments;

	va_start(arguments, pattern);
	complain(pattern, arguments);
	va_end(arguments);
	exit(1);
}

void usage_error(const char *pattern, ...)
{
	va_list arguments;

	va_start(arguments, pattern);
	complain(pattern, arguments);
	va_end(arguments);
	fprintf(stderr, "Try 'ktwheel %s%s--help'.\n", command_name ?: "",
		command_name ? " " : "");
	exit(2);
}

void flush_output(void)
{
	if (fflush(stdout) || ferror(stdout))
		die("cannot write the output: %s", strerror(errno));
}
