# SPDX-License-Identifier: GPL-2.0-only
# A project from outside, which uses an installed ktwheel.
cmake_minimum_required(VERSION 3.13)
project(consumer C)

find_package(ktwheel 1.2 REQUIRED)
# In a large project, several parts ask for the same package.
find_package(ktwheel REQUIRED)

add_executable(with-shared main.c)
target_link_libraries(with-shared PRIVATE ktwheel::ktwheel)

add_executable(with-static main.c)
target_link_libraries(with-static PRIVATE ktwheel::static)
