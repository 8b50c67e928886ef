# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034,SC2154
#
# The part of selftests/vm/run that boots User-Mode Linux.

refuse_qemu_options()
{
	[ -z "$icount" ] || die "--icount needs QEMU; the uml guest runs on the real CPU"
	((!${#plugin[@]})) || die "--plugin needs QEMU; the uml guest runs on the real CPU"
	[ "$threads" = single ] || die "--parallel needs QEMU; the uml guest has one CPU"
	[ "${cpus:-1}" = 1 ] || die "--cpus $cpus needs QEMU; the uml guest has one CPU"
}

# The guest's processes are processes of this machine, in the kernel's process group.
# A kernel that has not ended them has not removed the file with its own id either.
kill_guest()
{
	local pid

	if read -r pid <"$work/guest/pid"; then
		kill -KILL -- "-$pid" || true
	fi
} 2>/dev/null

# The kernel signals its process group when it ends, so it gets a session of its own.
# It ends with timeout if that is killed, and dumps no core when it panics.
run_kernel()
{
	ulimit -c 0
	TMPDIR=$memory timeout --foreground --kill-after=2 "$timeout" \
		setsid setpriv --pdeathsig TERM "$kernel/vmlinuz" mem=2G \
		initrd=initramfs uml_dir=. umid=guest ktwheel_uml \
		con=null ssl=null ssl0=null,fd:3 ssl1=null,fd:4 ssl2=null,fd:5 \
		console=ttyS0 "$append$kernel_args" 4>&1 &>>console 3>&1 5>verdict </dev/null
}

boot()
{
	local memory start=$SECONDS

	memory=$(realpath -m "${KTWHEEL_UML_MEMORY:-/dev/shm}")
	[[ -d $memory && -w $memory ]] ||
		die "cannot keep the guest's memory in $memory; set KTWHEEL_UML_MEMORY"
	trap 'kill_guest; rm -rf "$work"' EXIT
	ended=0
	(
		cd "$work"
		run_kernel 2>/dev/null || ended=$?
		kill_guest
		exit $ended
	) | cat || ended=$?
	# A kernel that had to be killed gives another status.
	((ended != 137 || SECONDS - start < timeout)) || ended=124
}
