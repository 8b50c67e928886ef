// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/text.h"
#include "clocks.h"

#define YEAR_NS ((int64_t)(365 * 24 * 3600 * KTW_SEC))
#define READINGS 16

/* Of several readings between two of CLOCK_MONOTONIC, it takes the tightest. */
static int64_t ahead_of_monotonic(clockid_t clock)
{
	uint64_t tightest = UINT64_MAX;
	int64_t offset = 0;

	for (int i = 0; i < READINGS; i++) {
		uint64_t before = clock_ns(CLOCK_MONOTONIC);
		uint64_t reading = clock_ns(clock);
		uint64_t gap = clock_ns(CLOCK_MONOTONIC) - before;

		if (gap < tightest) {
			tightest = gap;
			offset = reading - before - gap / 2;
		}
	}
	return offset;
}

static int64_t namespace_offset(const char *name)
{
	char text[256] = "";
	int64_t seconds = 0, ns = 0;
	const char *line;

	read_text("/proc/self/timens_offsets", text, sizeof(text));
	line = strstr(text, name);
	if (line)
		sscanf(line, "%*s %" SCNd64 " %" SCNd64, &seconds, &ns);
	return seconds * KTW_SEC + ns;
}

struct clocks clocks_measure(void)
{
	int64_t own = namespace_offset("monotonic");

	return (struct clocks){
		.realtime = own + ahead_of_monotonic(CLOCK_REALTIME),
		.boottime = own + ahead_of_monotonic(CLOCK_BOOTTIME) -
			    namespace_offset("boottime"),
		.tai = own + ahead_of_monotonic(CLOCK_TAI),
		.own = own,
	};
}

uint64_t clocks_now(const struct clocks *clocks)
{
	return clock_ns(CLOCK_MONOTONIC) - clocks->own;
}

int64_t clocks_offset(const struct clocks *clocks, clockid_t clock)
{
	switch (clock) {
	case CLOCK_REALTIME:
		return clocks->realtime;
	case CLOCK_BOOTTIME:
		return clocks->boottime;
	case CLOCK_TAI:
		return clocks->tai;
	default:
		return 0;
	}
}

clockid_t clocks_nearest(const struct clocks *clocks, int64_t offset)
{
	static const clockid_t others[] = { CLOCK_BOOTTIME, CLOCK_REALTIME,
					    CLOCK_TAI };
	clockid_t nearest = CLOCK_MONOTONIC;

	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		if (llabs(offset - clocks_offset(clocks, others[i])) <
		    llabs(offset - clocks_offset(clocks, nearest)))
			nearest = others[i];
	return nearest;
}

clockid_t clocks_guess(const struct clocks *clocks, clockid_t likely,
		       uint64_t deadline)
{
	bool is_date = deadline > (uint64_t)(clocks->realtime - YEAR_NS);
	bool has_dates = likely == CLOCK_REALTIME || likely == CLOCK_TAI;

	/* A machine whose date was never set has dates that look like uptimes. */
	if (clocks->realtime < 2 * YEAR_NS || is_date == has_dates)
		return likely;
	return is_date ? CLOCK_REALTIME : CLOCK_MONOTONIC;
}
