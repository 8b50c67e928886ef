// SPDX-License-Identifier: MIT
#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/text.h"
#include "ending.h"

static sigset_t first_mask;
static int signal_fd, command_status;
static pid_t child;

/* These kill nobody, or come from a fault. */
static const int left_alone[] = {
	SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGWINCH, SIGURG,
	SIGSEGV, SIGBUS,  SIGFPE,  SIGILL,  SIGABRT,
};

static bool is_ignored(int number)
{
	struct sigaction action;

	return !sigaction(number, NULL, &action) &&
	       action.sa_handler == SIG_IGN;
}

int ending_prepare(void)
{
	sigset_t signals;

	signal(SIGCHLD, SIG_DFL);
	signal(SIGALRM, SIG_DFL);
	sigfillset(&signals);
	for (size_t i = 0; i < ARRAY_SIZE(left_alone); i++)
		sigdelset(&signals, left_alone[i]);
	/* Blocking one would undo nohup. */
	for (int number = 1; number < NSIG; number++)
		if (is_ignored(number))
			sigdelset(&signals, number);
	sigprocmask(SIG_BLOCK, &signals, &first_mask);
	signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	if (signal_fd < 0)
		die("cannot wait for signals: %s", strerror(errno));
	return signal_fd;
}

void ending_after(uint64_t duration_ns)
{
	struct itimerspec once = { .it_value = to_timespec(duration_ns) };
	timer_t timer;

	if (timer_create(CLOCK_MONOTONIC, NULL, &timer) ||
	    timer_settime(timer, 0, &once, NULL))
		die("cannot time the recording: %s", strerror(errno));
}

void ending_with(char **command, int output_fd)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	int err;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &first_mask);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	err = posix_spawnp(&child, command[0], &actions, &attributes, command,
			   environ);
	if (err)
		die("cannot run '%s': %s", command[0], strerror(err));
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
}

bool ending_has_come(void)
{
	struct signalfd_siginfo info;
	int status;

	while (read(signal_fd, &info, sizeof(info)) > 0) {
		if (info.ssi_signo == SIGCHLD)
			continue;
		if (child)
			kill(child, SIGTERM);
		return true;
	}
	if (!child || waitpid(child, &status, WNOHANG) != child)
		return false;
	command_status = WIFEXITED(status) ? WEXITSTATUS(status) :
					     128 + WTERMSIG(status);
	return true;
}

int ending_status(void)
{
	return command_status;
}
