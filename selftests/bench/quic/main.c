// SPDX-License-Identifier: GPL-2.0-only
/* The command line of record-quic, which records ngtcp2's timer traffic. */
#include <ctype.h>
#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "load.h"
#include "timer.h"

#define MAX_CONNECTIONS 10000
#define MIN_SECONDS 0.001
#define MAX_SECONDS 3600.0

static const char usage[] =
	"Usage: record-quic [--paced] [--seed N] [--connections N] [--duration SECONDS]\n"
	"\n"
	"Runs QUIC clients and servers over a simulated network in simulated time, and\n"
	"writes the operations on their timers to standard output as CSV. The same\n"
	"options always give the same trace.\n"
	"\n"
	"  --paced             spread each sender's packets over the round trip\n"
	"  --seed N            decides round trips, losses and requests; 1 by default\n"
	"  --connections N     300 by default; each has two timers\n"
	"  --duration SECONDS  simulated time; 3 by default\n"
	"\n"
	"The connections start in the first 0.2 s, and the traffic is steady from about\n"
	"1.5 s. At the end, every pending timer is cancelled.\n";

static uint32_t parse_number(const char *option, const char *text, uint32_t min,
			     uint32_t max)
{
	char *end;
	unsigned long long value = strtoull(text, &end, 10);

	if (!isdigit((unsigned char)*text) || *end || value < min ||
	    value > max)
		errx(2, "%s needs a whole number from %u to %u", option, min,
		     max);
	return value;
}

static uint64_t parse_duration(const char *text)
{
	char *end;
	double seconds = strtod(text, &end);

	if (*end || !(seconds >= MIN_SECONDS && seconds <= MAX_SECONDS))
		errx(2, "--duration needs a number of seconds from %g to %g",
		     MIN_SECONDS, MAX_SECONDS);
	return seconds * 1e9 + 0.5;
}

static void parse_arguments(int argc, char **argv, struct load *load)
{
	static const struct option options[] = {
		{ "paced", no_argument, NULL, 'p' },
		{ "seed", required_argument, NULL, 's' },
		{ "connections", required_argument, NULL, 'c' },
		{ "duration", required_argument, NULL, 'd' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	int option;

	while ((option = getopt_long(argc, argv, "", options, NULL)) != -1) {
		switch (option) {
		case 'p':
			load->paced = true;
			break;
		case 's':
			load->seed =
				parse_number("--seed", optarg, 0, UINT32_MAX);
			break;
		case 'c':
			load->connections = parse_number("--connections",
							 optarg, 1,
							 MAX_CONNECTIONS);
			break;
		case 'd':
			load->duration_ns = parse_duration(optarg);
			break;
		case 'h':
			fputs(usage, stdout);
			exit(0);
		default:
			errx(2, "see --help for the options");
		}
	}
	if (optind < argc)
		errx(2, "unexpected argument '%s'", argv[optind]);
}

int main(int argc, char **argv)
{
	struct load load = {
		.seed = 1,
		.connections = 300,
		.duration_ns = 3000000000,
	};

	parse_arguments(argc, argv, &load);
	timer_print_header();
	load_run(&load);
	if (fflush(stdout) || ferror(stdout))
		errx(1, "cannot write the trace");
	return 0;
}
