#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# A short, seeded slice of "make fuzz".
# shellcheck disable=SC2317
# shellcheck source=selftests/tap.sh
. selftests/tap.sh

fuzzer_finds_no_difference_from_the_model()
{
	build/selftests/wheel_fuzz -seed=1 -runs=4000 -max_len=256 \
		-len_control=0 -artifact_prefix=build/
}

check fuzzer_finds_no_difference_from_the_model
finish
