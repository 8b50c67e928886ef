/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KTWHEEL_MAP_H
#define _KTWHEEL_MAP_H

#include <linux/fs.h>

int ktwheel_map(struct file *file, struct vm_area_struct *vma);

#endif /* _KTWHEEL_MAP_H */
