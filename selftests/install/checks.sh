# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# Checks that must pass however ktwheel was installed. The scripts that run in the
# chroot and in the guest source this file.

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

# Prints every path that an installation could touch, and the lists of groups,
# modules and libraries. It leaves out DKMS's signing key and its directory of
# modules, which DKMS keeps for other modules.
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

a_project_builds_with_cmake()
{
	as member 'cmake -S /test/consumer -B consumer && cmake --build consumer'
	[ "$(as member consumer/with-shared)" = "$(pkg-config --modversion ktwheel)" ]
}

the_cplusplus_header_compiles()
{
	echo '#include <ktwheel.hpp>' | c++ -std=c++17 -Wall -Werror -fsyntax-only -xc++ -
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

a_service_with_private_devices_can_be_given_the_device()
{
	systemd-run --service-type=oneshot -p PrivateDevices=yes \
		-p BindPaths=-/dev/ktwheel -p 'DeviceAllow=/dev/ktwheel rw' \
		--setenv KTW_BACKEND=kernel /test/readme
}

the_command_finds_the_module_usable()
{
	as member 'ktwheel check'
}

# make leaves a subcommand out if it does not find its library.
the_command_is_built_with_its_libraries()
{
	printf 'time_ns,timer,op,deadline_ns\n0,1,arm,5000000\n' >/test/trace.csv
	as member 'ktwheel replay --backend kernel --json /test/trace.csv' |
		grep -E '"expiries": ?1\b'
	ldd "$(command -v ktwheel)" | grep libtracefs
}

another_module_gets_its_callback()
{
	insmod /test/client/client.ko
	rmmod client
}

the_modules_reload_as_after_an_upgrade()
{
	modprobe -r ktwheel_send ktwheel_replay ktwheel
	modprobe ktwheel
	udevadm settle
}

# It stays loaded, so that the removal that follows has to unload it first.
the_replay_module_loads_only_when_asked()
{
	[ ! -d /sys/module/ktwheel_replay ]
	modprobe ktwheel_replay
	[ -e /sys/module/ktwheel/holders/ktwheel_replay ]
}

# This one stays loaded too.
the_send_module_loads_only_when_asked_and_serves_the_group()
{
	[ ! -d /sys/module/ktwheel_send ]
	modprobe ktwheel_send
	udevadm settle
	[ "$(stat -c %G:%a /dev/ktwheel_send)" = ktwheel:660 ]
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
	check a_project_builds_with_cmake
	check the_cplusplus_header_compiles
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
	check a_service_with_private_devices_can_be_given_the_device
	check the_command_finds_the_module_usable
	check the_command_is_built_with_its_libraries
	check another_module_gets_its_callback
	check the_replay_module_loads_only_when_asked
	check the_send_module_loads_only_when_asked_and_serves_the_group
	check the_modules_reload_as_after_an_upgrade
	check the_replay_module_loads_only_when_asked
	check the_send_module_loads_only_when_asked_and_serves_the_group
}
