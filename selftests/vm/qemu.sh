# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034,SC2154
#
# The part of selftests/vm/run that boots a guest in QEMU.

# Nested hypervisors can offer a /dev/kvm that cannot boot a kernel, so try one.
# With no root file system the kernel panics, which ends QEMU with status 0.
kvm_works()
{
	local verdict

	[ -w /dev/kvm ] || return
	verdict=$cache/kvm-$(cat /proc/sys/kernel/random/boot_id)
	if [ ! -e "$verdict" ]; then
		timeout 15 "${qemu[@]}" -accel kvm -cpu host -smp 2 -serial stdio \
			-append 'console=ttyS0 panic=-1' </dev/null 2>&1 |
			grep -c 'Unable to mount root' >"$work/kvm" || true
		rm -f "$cache"/kvm-*
		mv "$work/kvm" "$verdict"
	fi
	[ "$(cat "$verdict")" != 0 ]
}

# QEMU's arm64 board can only suspend to idle, and the kernel stops its clocks
# for that only if the CPUs have an idle state. So add one to the board's device
# tree, with so long a residency that nothing else uses it.
make_device_tree()
{
	local tree=$work/board.dtb state=/cpus/idle-states/sleep cpu

	"${qemu[@]}" "${machine[@]}" -M "dumpdtb=$tree" 2>/dev/null
	fdtput -pts "$tree" /cpus/idle-states entry-method psci
	fdtput -pts "$tree" $state compatible arm,idle-state
	fdtput -tu "$tree" $state arm,psci-suspend-param 1
	fdtput -tu "$tree" $state entry-latency-us 10
	fdtput -tu "$tree" $state exit-latency-us 10
	fdtput -tu "$tree" $state min-residency-us 2000000000
	fdtput -tu "$tree" $state phandle 1
	for cpu in $(fdtget -l "$tree" /cpus | grep ^cpu@); do
		fdtput -tu "$tree" "/cpus/$cpu" cpu-idle-states 1
		fdtput -ts "$tree" "/cpus/$cpu" enable-method psci
	done
	machine+=(-dtb "$tree")
}

# Sets the arrays of QEMU's options, and adds to the kernel's command line.
choose_machine()
{
	if [ "$name" = arm64 ]; then
		qemu=(qemu-system-aarch64 -M 'virt,mte=on')
		# The standard cipher for pointer authentication is very slow to emulate.
		emulated_cpu=(-cpu 'max,pauth-impdef=on,sve=off')
		append+=' console=ttyAMA0'
		# This board has one serial port, so the other two are on a PCI card.
		serial=(-serial chardev:console
			-device 'pci-serial-4x,chardev2=output,chardev3=verdict')
	else
		qemu=(qemu-system-x86_64)
		emulated_cpu=(-cpu 'qemu64,+smap,+smep')
		append+=' console=ttyS0 no_timer_check tsc=reliable'
		if [ -n "$icount" ]; then
			emulated_cpu=()
			# The TSC runs at exactly 1 GHz. The kernel calibrates its APIC timer
			# against a first estimate of that rate, and corrects only its clock
			# afterwards. The estimate of Linux 7.3 is 63 ppm too high, which would
			# make an interrupt 32 microseconds late after half a second of idling.
			append+=' tsc_early_khz=1000000'
		fi
		serial=(-serial chardev:console -serial chardev:output
			-serial chardev:verdict)
	fi
	qemu+=(-nodefaults -display none -no-reboot -m 2G -kernel "$kernel/vmlinuz")
	if [ -n "$icount" ]; then
		machine=(-accel tcg "${emulated_cpu[@]}" -icount 'shift=0,sleep=off'
			-smp "$cpus" -rtc clock=vm)
		append+=' ktwheel_icount'
	elif [[ $name != arm64 && ${KTWHEEL_ACCEL:-} != tcg ]] && kvm_works; then
		machine=(-accel kvm -cpu host -smp "$cpus")
	else
		machine=(-accel "tcg,thread=$threads" "${emulated_cpu[@]}" -smp "$cpus")
	fi
	[ "$name" != arm64 ] || make_device_tree
}

boot()
{
	choose_machine
	# Emulated CPUs now and then trip over code being patched during boot. That is
	# the only failure worth another try, since the module is not yet loaded.
	for _ in 1 2 3; do
		ended=0
		timeout --foreground "$timeout" "${qemu[@]}" "${machine[@]}" "${plugin[@]}" \
			-initrd "$work/initramfs" -append "$append$kernel_args" \
			-chardev "file,id=console,path=$work/console" -chardev stdio,id=output \
			-chardev "file,id=verdict,path=$work/verdict" "${serial[@]}" \
			</dev/null | cat || ended=$?
		if ((ended)) || grep -q ^booted "$work/verdict"; then
			break
		fi
		say "the guest died while booting"
	done
}
