// SPDX-License-Identifier: GPL-2.0-only
/* mmap(): the ring or the queues, and the timers' words. */
#include <linux/mm.h>
#include <linux/vmalloc.h>

#include "compat.h"
#include "map.h"
#include "ring.h"

#define WORDS_PGOFF (KTWHEEL_MAP_WORDS >> PAGE_SHIFT)

static struct page *find_page(struct ktwheel_device *dev, pgoff_t pgoff)
{
	const struct ktwheel_table *table = &dev->table;
	struct ktwheel_chunk *chunk = NULL;
	unsigned long id;
	void *words;

	if (pgoff < WORDS_PGOFF)
		return vmalloc_to_page(table->area + pgoff * PAGE_SIZE);

	id = (pgoff - WORDS_PGOFF) * ktwheel_table_page_timers(table);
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

/* The first mapping creates the ring, unless the wheel has queues instead. */
static int map_area(struct ktwheel_device *dev, struct vm_area_struct *vma)
{
	static_assert(sizeof(*dev->queues) <= sizeof(*dev->ring));

	return check_range(vma, 0, PFN_UP(sizeof(*dev->ring))) ?:
		       ktwheel_ring_create(dev)		       ?:
		       check_range(vma, 0, PFN_UP(dev->table.area_bytes));
}

int ktwheel_map(struct file *file, struct vm_area_struct *vma)
{
	struct ktwheel_device *dev = file->private_data;
	const struct ktwheel_table *table = &dev->table;
	int err;

	if (!(vma->vm_flags & VM_MAYSHARE))
		return -EINVAL;
	if (vma->vm_pgoff < WORDS_PGOFF)
		err = map_area(dev, vma);
	else
		err = check_range(vma, WORDS_PGOFF,
				  DIV_ROUND_UP(table->limit,
					       ktwheel_table_page_timers(
						       table)));
	if (err)
		return err;

	/* The range was checked here, so it must not grow. */
	vm_flags_set(vma, VM_DONTEXPAND | VM_DONTDUMP);
	vma->vm_ops = &map_ops;
	vma->vm_private_data = dev;
	return 0;
}
