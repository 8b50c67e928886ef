// SPDX-License-Identifier: MIT
/* ktwheel check: try the kernel backend, and explain a failure. */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <ktwheel.h>
#include <linux/ktwheel.h>

#include "common/args.h"
#include "common/commands.h"
#include "common/text.h"
#include "datagram.h"
#include "system.h"

#define GROUP "ktwheel"
#define SYSFS_MODULE "/sys/module/ktwheel"
#define MAX_ADVICE 6
#define TIME_OUT_MS 10000

static const char help[] =
	"Usage: ktwheel check [--json]\n"
	"\n"
	"Runs a timer on /dev/ktwheel. If that fails, says why and what to do, and\n"
	"exits with status 1. Also says who sends datagrams, and when a driver\n"
	"thread matters here.\n";

struct verdict {
	const char *status; /* for programs; listed in ktwheel(1) */
	char *reason;
	char *advice[MAX_ADVICE];
	unsigned int advice_count;
	struct datagram_verdict datagrams; /* zero unless the backend is usable */
};

#define conclude(verdict, code, ...) \
	set_verdict(verdict, code, format(__VA_ARGS__))
#define advise(verdict, ...) add_advice(verdict, format(__VA_ARGS__))

static void set_verdict(struct verdict *verdict, const char *status,
			char *reason)
{
	verdict->status = status;
	verdict->reason = reason;
}

static void add_advice(struct verdict *verdict, char *advice)
{
	verdict->advice[verdict->advice_count++] = advice;
}

static void on_expiry(struct ktw_timer *timer, const struct ktw_expiry *expiry,
		      void *data)
{
}

/* Only a wheel whose descriptor is watched is sure to be woken by the module. */
static int wait_for_descriptor(struct ktw *wheel)
{
	struct pollfd watched = { .fd = ktw_fd(wheel), .events = POLLIN };
	uint64_t end = ktw_now(wheel) + TIME_OUT_MS * KTW_MSEC;
	int ran = 0;

	if (watched.fd < 0)
		return watched.fd;
	while (!ran && ktw_now(wheel) < end &&
	       poll(&watched, 1, TIME_OUT_MS) > 0)
		ran = ktw_dispatch(wheel, 0);
	return ran;
}

static int try_backend(void)
{
	struct ktw_options options = { .backend = KTW_BACKEND_KERNEL };
	struct ktw_timer timer;
	struct ktw *wheel;
	int err = ktw_open(&wheel, &options);

	if (err)
		return err;
	err = ktw_timer_init(&timer, wheel, 0, on_expiry, NULL);
	err = err ?: ktw_arm_in(&timer, KTW_MSEC);
	err = err ?: wait_for_descriptor(wheel);
	ktw_close(wheel);
	return err > 0 ? 0 : err ?: -ETIME;
}

static void explain_not_built(struct verdict *verdict, const char *release)
{
	char *other = system_kernel_with_module();

	if (other)
		conclude(verdict, "not-built",
			 "the module is built for Linux %s but not for %s",
			 other, release);
	else
		conclude(verdict, "not-built",
			 "the module is not built for Linux %s", release);
	if (!system_has_headers(release))
		advise(verdict,
		       "Install this kernel's headers: sudo apt install linux-headers-%s",
		       release);
	if (other)
		advise(verdict,
		       "Have ktwheel-dkms build it: sudo dkms autoinstall");
	else
		advise(verdict,
		       "Install the ktwheel-dkms package, which builds it for every kernel.");
	advise(verdict, "Load it: sudo modprobe ktwheel");
	free(other);
}

static void explain_not_loaded(struct verdict *verdict, const char *path)
{
	const char *rule = system_signature_rule();

	if (rule && system_module_unsigned(path)) {
		conclude(verdict, "unsigned", "%s, and %s is not signed", rule,
			 path);
		advise(verdict,
		       "Have DKMS build and sign it: sudo dpkg-reconfigure ktwheel-dkms");
	} else {
		conclude(verdict, "not-loaded",
			 "the module is installed but not loaded");
	}
	advise(verdict, "Load it: sudo modprobe ktwheel");
	if (rule)
		advise(verdict,
		       "As %s, its key must be enrolled. If modprobe says that the key was rejected: sudo mokutil --import /var/lib/dkms/mok.pub, then reboot.",
		       rule);
}

static void explain_absence(struct verdict *verdict, const char *release)
{
	char *path = system_module_path(release), number[32];

	if (read_text("/sys/class/misc/ktwheel/dev", number, sizeof(number))) {
		conclude(verdict, "no-device",
			 "the module is loaded, but %s is missing or stale",
			 KTWHEEL_DEVICE);
		advise(verdict, "In a container, pass it in: --device %s",
		       KTWHEEL_DEVICE);
		number[strcspn(number, ":")] = ' ';
		advise(verdict,
		       "Otherwise create it: sudo rm -f %s; sudo mknod -m 660 %s c %s",
		       KTWHEEL_DEVICE, KTWHEEL_DEVICE, number);
	} else if (path) {
		explain_not_loaded(verdict, path);
	} else {
		explain_not_built(verdict, release);
	}
	free(path);
}

static bool is_listed_in(const struct group *group)
{
	const struct passwd *user = getpwuid(geteuid());

	for (char **member = group->gr_mem; user && *member; member++)
		if (!strcmp(*member, user->pw_name))
			return true;
	return false;
}

static bool process_is_in(const struct group *group)
{
	int count = getgroups(0, NULL);
	gid_t *groups = calloc(count + 1, sizeof(*groups));
	bool found = getegid() == group->gr_gid;

	count = groups ? getgroups(count, groups) : 0;
	for (int i = 0; i < count; i++)
		found |= groups[i] == group->gr_gid;
	free(groups);
	return found;
}

static void explain_permission(struct verdict *verdict,
			       const struct stat *device)
{
	const struct group *group = getgrnam(GROUP);

	conclude(verdict, "no-permission",
		 "user %u may not open %s (owner %u, group %u, mode %04o)",
		 geteuid(), KTWHEEL_DEVICE, device->st_uid, device->st_gid,
		 device->st_mode & ~S_IFMT);
	if (!group)
		advise(verdict,
		       "Install the ktwheel packages, which bring the group ktwheel and a udev rule that gives it the device.");
	else if (device->st_gid != group->gr_gid ||
		 (device->st_mode & 0060) != 0060)
		advise(verdict,
		       "Apply the packages' udev rule, which gives the device to the group ktwheel: sudo udevadm trigger --name-match=ktwheel");

	if (group && process_is_in(group))
		return;
	if (group && is_listed_in(group))
		advise(verdict,
		       "Log in again: you joined the group ktwheel after this session began.");
	else
		advise(verdict,
		       "Join the group, then log in again: sudo usermod -aG ktwheel $USER");
}

static void explain_denial(struct verdict *verdict, int error)
{
	struct statvfs mount;
	struct stat device;

	if (!statvfs(KTWHEEL_DEVICE, &mount) && mount.f_flag & ST_NODEV) {
		conclude(verdict, "blocked", "%s is on a nodev file system",
			 KTWHEEL_DEVICE);
		advise(verdict, "Mount it without nodev.");
	} else if (error == EACCES && !stat(KTWHEEL_DEVICE, &device) &&
		   faccessat(AT_FDCWD, KTWHEEL_DEVICE, R_OK | W_OK,
			     AT_EACCESS)) {
		explain_permission(verdict, &device);
	} else {
		conclude(verdict, "blocked",
			 "a sandbox or security policy denies %s: %s",
			 KTWHEEL_DEVICE, strerror(error));
		advise(verdict,
		       "Allow the device: --device for a container, DeviceAllow= for a systemd service.");
	}
}

static void diagnose(struct verdict *verdict, int error, const char *release)
{
	switch (error) {
	case 0:
		conclude(verdict, "ok", "a timer ran on %s", KTWHEEL_DEVICE);
		break;
	case ENOENT:
	case ENODEV:
	case ENXIO:
		explain_absence(verdict, release);
		break;
	case EACCES:
	case EPERM:
		explain_denial(verdict, error);
		break;
	case EPROTO:
		conclude(
			verdict, "too-old",
			"the loaded module is too old for libktwheel %s, which needs its shared-memory interface",
			ktw_version());
		advise(verdict,
		       "Upgrade the ktwheel-dkms package. Until then, programs use the timerfd backend.");
		advise(verdict,
		       "Load the new module: sudo modprobe -r ktwheel_send ktwheel_replay ktwheel; sudo modprobe ktwheel");
		break;
	case EDQUOT:
		conclude(verdict, "over-limit",
			 "user %u is at the limit on wheels or their memory",
			 geteuid());
		advise(verdict, "See what holds them: ktwheel stat");
		advise(verdict,
		       "Or raise max_user_wheels or max_user_mib in %s/parameters.",
		       SYSFS_MODULE);
		break;
	default:
		conclude(verdict, "failed", "%s does not work as a wheel: %s",
			 KTWHEEL_DEVICE, strerror(error));
		advise(verdict,
		       "Read dmesg, and reload the module: sudo modprobe -r ktwheel_send ktwheel_replay ktwheel; sudo modprobe ktwheel");
	}
}

static void advise_on_driver(struct verdict *verdict)
{
	char isolated[256];

	if (system_is_preempt_rt())
		advise(verdict,
		       "This is a PREEMPT_RT kernel, so a wheel starts a driver thread when a real-time thread first calls ktw_fd(). If your thread gets its priority only after that, open the wheel with KTW_DRIVER_THREAD and call ktw_set_thread_priority(). To see what the driver gains: sudo ktwheel latency --epoll -p 80");
	if (system_isolated_cpus(isolated, sizeof(isolated)))
		advise(verdict,
		       "To keep a wheel's interrupts off the isolated CPUs (%s), open it with KTW_DRIVER_THREAD and move that driver thread with ktw_set_thread_cpus().",
		       isolated);
}

static void check_environment(struct verdict *verdict, bool usable)
{
	const char *name = getenv("KTW_BACKEND");

	if (name && *name && strcasecmp(name, "auto") &&
	    strcasecmp(name, usable ? "kernel" : "timerfd"))
		advise(verdict, "Unset KTW_BACKEND: '%s' makes programs %s.",
		       name,
		       strcasecmp(name, "timerfd") ? "fail to open a wheel" :
						     "ignore the module");
}

static void print_text(const struct verdict *verdict, bool usable)
{
	printf("The kernel backend is %susable: ", usable ? "" : "not ");
	put_text(stdout, verdict->reason);
	puts(".");
	for (unsigned int i = 0; i < verdict->advice_count; i++) {
		fputs("  - ", stdout);
		put_text(stdout, verdict->advice[i]);
		putchar('\n');
	}
	if (!usable)
		return;
	printf("The kernel %s datagrams: %s.\n",
	       verdict->datagrams.by_module ? "sends" : "does not send",
	       verdict->datagrams.reason);
	if (verdict->datagrams.advice)
		printf("  - %s\n", verdict->datagrams.advice);
}

static void print_json(const struct verdict *verdict, bool usable,
		       const char *release)
{
	char version[64];

	printf("{\"usable\":%s,\"status\":\"%s\",\"reason\":",
	       usable ? "true" : "false", verdict->status);
	put_json(verdict->reason);
	printf(",\"advice\":[");
	for (unsigned int i = 0; i < verdict->advice_count; i++) {
		fputs(i ? "," : "", stdout);
		put_json(verdict->advice[i]);
	}
	printf("],\"kernel_sends\":%s,\"send_reason\":",
	       verdict->datagrams.by_module ? "true" : "false");
	put_json(verdict->datagrams.reason);
	printf(",\"send_advice\":");
	put_json(verdict->datagrams.advice);
	printf(",\"kernel\":");
	put_json(release);
	printf(",\"module_version\":");
	put_json(read_text(SYSFS_MODULE "/version", version, sizeof(version)));
	printf(",\"library_version\":\"%s\",\"driver_thread_needed\":%s}\n",
	       ktw_version(), system_is_preempt_rt() ? "true" : "false");
}

int check_main(int argc, char **argv)
{
	struct args args = { argc, argv, ":hV", NULL, help };
	struct verdict verdict = {};
	struct utsname system;
	int err;

	args_next(&args);
	args_end(&args);
	uname(&system);
	err = try_backend();
	diagnose(&verdict, -err, system.release);
	if (!err)
		verdict.datagrams = datagram_try();
	advise_on_driver(&verdict);
	check_environment(&verdict, !err);
	if (want_json)
		print_json(&verdict, !err, system.release);
	else
		print_text(&verdict, !err);

	free(verdict.reason);
	free(verdict.datagrams.reason);
	while (verdict.advice_count)
		free(verdict.advice[--verdict.advice_count]);
	return !!err;
}
