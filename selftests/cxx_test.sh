#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# Runs the C++ tests on every backend. They take the backends as arguments, which
# kselftest's runner does not pass.
cd "$(dirname "$0")" || exit
# shellcheck source=selftests/tap.sh
. ./tap.sh

# Where this is installed as a kselftest, the programs are beside it.
[ -e lib_cxx_test ] || cd ../build/selftests/guest || exit

for backend in kernel timerfd manual; do
	check ./lib_cxx_test $backend
	check ./lib_exception_test $backend
done
finish
