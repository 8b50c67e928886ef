# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# What must hold however ktwheel was installed. For the chroot and the guest.

# shellcheck source=selftests/tap.sh
. /test/tap.sh

kernel=$(ls /lib/modules)
dkms_api=/var/lib/dkms/ktwheel/kernel-$kernel-x86_64/api

# as USER COMMAND: runs a shell command in the user's home, with their groups.
as()
{
	setpriv --reuid "$1" --regid "$1" --init-groups --reset-env \
		sh -c "cd && $2"
}

# Every path that an installation could touch, and the system's lists. DKMS
# keeps its signing key and the directory of its modules for the next module.
inventory()
{
	find /boot /etc /usr /var/lib/dkms /var/lib/dpkg/info |
		grep -vE '^/var/lib/dkms/mok\.|/updates(/dkms)?$' | LC_ALL=C sort
	cat /etc/group "/lib/modules/$kernel/modules.dep"
	ldconfig -p
}

dkms_built_the_module()
{
	dkms status ktwheel | grep -F "$kernel, x86_64: installed"
}

a_user_joins_the_group()
{
	usermod -aG ktwheel member
}

the_readme_program_builds_with_pkg_config()
{
	# shellcheck disable=SC2016
	as member 'cc -Wall -Werror -o readme /test/readme.c \
		$(pkg-config --cflags --libs ktwheel)'
	ldd ~member/readme | grep 'libktwheel.so.1 => /'
	install -m755 ~member/readme /test
}

the_manual_is_found()
{
	man -w 1 ktwheel
	man -w 3 libktwheel
	man -w 3 ktw_open
	man -w 4 ktwheel
}

another_module_builds_against_the_api()
{
	make -C "/lib/modules/$kernel/build" M=/test/client KTWHEEL_API="$dkms_api"
}

the_module_was_loaded_at_boot()
{
	[ -d /sys/module/ktwheel ]
	systemctl start dev-ktwheel.device
}

the_device_belongs_to_the_group()
{
	[ "$(stat -c '%A %U %G' /dev/ktwheel)" = 'crw-rw---- root ktwheel' ]
}

# the_readme_program_of USER gets BACKEND
the_readme_program_of()
{
	local output

	output=$(as "$1" /test/readme)
	head -n1 <<<"$output" | grep -w "$3"
}

an_outsider_is_refused_the_device()
{
	as outsider 'true </dev/ktwheel' 2>&1 | grep 'Permission denied'
}

the_command_finds_the_module_usable()
{
	as member 'ktwheel check'
}

another_module_gets_its_callback()
{
	insmod /test/client/client.ko
	rmmod client
}

nothing_is_left()
{
	[ ! -e /sys/module/ktwheel ]
	[ ! -e /dev/ktwheel ]
	inventory | diff /test/inventory -
}

check_installed()
{
	check dkms_built_the_module
	check a_user_joins_the_group
	check the_readme_program_builds_with_pkg_config
	check the_manual_is_found
	check another_module_builds_against_the_api
}

check_booted()
{
	check the_module_was_loaded_at_boot
	check the_device_belongs_to_the_group
	check the_readme_program_of member gets kernel
	check an_outsider_is_refused_the_device
	check the_readme_program_of outsider gets timerfd
	check the_command_finds_the_module_usable
	check another_module_gets_its_callback
}
