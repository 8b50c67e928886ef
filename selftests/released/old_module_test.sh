#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Groups: boots
# Builds the module of the last release, and runs old_module.c on it in a guest.
set -euo pipefail
# shellcheck source=selftests/vm/common.sh
. "$(dirname "$0")/../vm/common.sh"
cd "$top"

release=build/released
module=$release/build/module/ktwheel.ko
program=build/selftests/old_module

selftests/released/build
kernel=$("$vm/kernel" 6.12)
make -s -C $release module KDIR="$kernel/build"
make -s $program
"$vm/run" --kernel 6.12 --add $module --add $program \
	sh -c "rmmod ktwheel_send ktwheel && insmod $module && $program"
