#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# Groups: races
# Six seconds of what "make stress" does.
exec build/selftests/stress 6 1
