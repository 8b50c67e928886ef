// SPDX-License-Identifier: MIT
#include <inttypes.h>

#include "common/text.h"
#include "progress.h"

#define WIPE_LINE "\r\033[K"
#define MEGABYTE 1000000

static struct {
	char step[80];
	bool shown, in_bytes;
	uint64_t unit, next;
} line;

void progress_begin(const char *step, uint64_t total)
{
	snprintf(line.step, sizeof(line.step), "%s", step);
	line.shown = is_terminal(stderr);
	line.in_bytes = !total;
	line.unit = total ? total / 100 + 1 : MEGABYTE;
	line.next = line.unit;
	if (line.shown)
		fprintf(stderr, WIPE_LINE "%s", step);
}

void progress_update(uint64_t done)
{
	if (!line.shown || done < line.next)
		return;
	done /= line.unit;
	line.next = (done + 1) * line.unit;
	fprintf(stderr, WIPE_LINE "%s: %" PRIu64 "%s", line.step,
		line.in_bytes ? done : MIN(done, 100),
		line.in_bytes ? " MB" : "%");
}

void progress_end(void)
{
	if (line.shown)
		fputs(WIPE_LINE, stderr);
	line.shown = false;
}
