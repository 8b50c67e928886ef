/* SPDX-License-Identifier: MIT */
/* The subcommands. Each takes its own arguments and returns an exit status. */
#ifndef COMMANDS_H
#define COMMANDS_H

int check_main(int argc, char **argv);
int latency_main(int argc, char **argv);
int record_main(int argc, char **argv);
int replay_main(int argc, char **argv);
int stat_main(int argc, char **argv);

#endif /* COMMANDS_H */
