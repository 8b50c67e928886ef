// SPDX-License-Identifier: GPL-2.0-only
/* mmap(): the queues and the timers of a shared wheel. */
#include <linux/mm.h>
#include <linux/vmalloc.h>

#include "compat.h"
#include "device.h"
#include "map.h"

#define TIMERS_PGOFF (KTWHEEL_MAP_TIMERS >> PAGE_SHIFT)

static struct page *find_page(struct ktwheel_device *dev, pgoff_t pgoff)
{
	const struct ktwheel_table *table = &dev->table;
	struct ktwheel_chunk *chunk = NULL;
	unsigned long id;
	void *words;

	if (pgoff < TIMERS_PGOFF)
		return vmalloc_to_page((void *)dev->queues + pgoff * PAGE_SIZE);

	id = (pgoff - TIMERS_PGOFF) * KTWHEEL_PAGE_TIMERS;
	if (id < table->limit)
		chunk = ktwheel_table_chunk(table, id);
	words = chunk ? READ_ONCE(chunk->words) : NULL;
	return words ? virt_to_page(words) : NULL;
}

static vm_fault_t map_fault(struct vm_fault *vmf)
{
	struct ktwheel_device *dev = vmf->vma->vm_private_data;
	struct ktwheel_engine *engine = ktwheel_device_engine(dev);

	/* A trim leaves a page alone once it has a second reference. */
	ktwheel_engine_lock(engine);
	vmf->page = find_page(dev, vmf->pgoff);
	if (vmf->page)
		get_page(vmf->page);
	ktwheel_engine_unlock(engine);
	return vmf->page ? 0 : VM_FAULT_SIGBUS;
}

static const struct vm_operations_struct map_ops = {
	.fault = map_fault,
};

static int check_range(struct vm_area_struct *vma, pgoff_t base,
		       unsigned long pages)
{
	unsigned long first = vma->vm_pgoff - base;

	return first < pages && vma_pages(vma) <= pages - first ? 0 : -EINVAL;
}

int ktwheel_map(struct file *file, struct vm_area_struct *vma)
{
	struct ktwheel_device *dev = file->private_data;
	int err;

	if (!(vma->vm_flags & VM_MAYSHARE))
		return -EINVAL;
	if (!READ_ONCE(dev->queues))
		return -ENXIO;
	if (vma->vm_pgoff < TIMERS_PGOFF)
		err = check_range(vma, 0, PFN_UP(sizeof(*dev->queues)));
	else
		err = check_range(vma, TIMERS_PGOFF,
				  DIV_ROUND_UP(dev->table.limit,
					       KTWHEEL_PAGE_TIMERS));
	if (err)
		return err;

	/* The range was checked here, so it must not grow. */
	vm_flags_set(vma, VM_DONTEXPAND | VM_DONTDUMP);
	vma->vm_ops = &map_ops;
	vma->vm_private_data = dev;
	return 0;
}
