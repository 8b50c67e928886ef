# SPDX-License-Identifier: GPL-2.0-only
# A project from outside, which uses an installed ktwheel.
project('consumer', 'c')

executable('with-shared', 'main.c',
  dependencies: dependency('ktwheel', version: '>=1.2'))
