// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "common/text.h"
#include "system.h"

#define MODULES "/lib/modules/"
#define MODULE_FILE "ktwheel.ko"
#define SIGNATURE_MARK "~Module signature appended~\n"
#define SECURE_BOOT \
	"/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"

static const char *file_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

char *system_module_path(const char *release)
{
	char *name = format(MODULES "%s/modules.dep", release);
	char *line = NULL, *path = NULL;
	FILE *index = fopen(name, "re");
	size_t size = 0;

	free(name);
	if (!index)
		return NULL;
	while (!path && getline(&line, &size, index) > 0) {
		line[strcspn(line, ":")] = '\0';
		if (strncmp(file_name(line), MODULE_FILE, strlen(MODULE_FILE)))
			continue;
		path = format(MODULES "%s/%s", release, line);
		if (access(path, F_OK)) {
			free(path);
			path = NULL;
		}
	}
	free(line);
	fclose(index);
	return path;
}

char *system_kernel_with_module(void)
{
	char *found = NULL;
	glob_t kernels;

	if (glob(MODULES "*", 0, NULL, &kernels))
		return NULL;
	for (size_t i = kernels.gl_pathc; !found && i--;) {
		const char *release = file_name(kernels.gl_pathv[i]);
		char *path = system_module_path(release);

		if (path)
			found = format("%s", release);
		free(path);
	}
	globfree(&kernels);
	return found;
}

bool system_has_headers(const char *release)
{
	char *path = format(MODULES "%s/build/Makefile", release);
	bool present = !access(path, F_OK);

	free(path);
	return present;
}

const char *system_signature_rule(void)
{
	char text[128] = "";

	/* An EFI variable starts with four bytes of attributes. */
	if (read_text(SECURE_BOOT, text, sizeof(text)) && text[4] == 1)
		return "Secure Boot is on";
	if (read_text("/sys/kernel/security/lockdown", text, sizeof(text)) &&
	    !strstr(text, "[none]"))
		return "the kernel is locked down";
	if (read_text("/sys/module/module/parameters/sig_enforce", text,
		      sizeof(text)) &&
	    text[0] == 'Y')
		return "module.sig_enforce is set";
	return NULL;
}

bool system_module_unsigned(const char *path)
{
	char tail[sizeof(SIGNATURE_MARK) - 1];
	bool is_unsigned;
	FILE *module;

	if (strcmp(file_name(path), MODULE_FILE))
		return false;
	module = fopen(path, "re");
	if (!module)
		return false;
	is_unsigned = fseek(module, -(long)sizeof(tail), SEEK_END) ||
		      fread(tail, sizeof(tail), 1, module) != 1 ||
		      memcmp(tail, SIGNATURE_MARK, sizeof(tail));
	fclose(module);
	return is_unsigned;
}

bool system_is_preempt_rt(void)
{
	struct utsname system;
	char text[8];

	/* Only kernels with the separate real-time patches have this file. */
	if (read_text("/sys/kernel/realtime", text, sizeof(text)) &&
	    *text == '1')
		return true;
	return !uname(&system) && strstr(system.version, "PREEMPT_RT");
}

/* An empty list is an empty line, or "(null)". */
static bool read_cpus(const char *path, char *list, size_t size)
{
	return read_text(path, list, size) && isdigit((unsigned char)*list);
}

bool system_isolated_cpus(char *list, size_t size)
{
	return read_cpus("/sys/devices/system/cpu/isolated", list, size) ||
	       read_cpus("/sys/devices/system/cpu/nohz_full", list, size);
}
