// SPDX-License-Identifier: GPL-2.0-only
/* mmap(), and the kernel's half of the protocol of mapped words. */
#include <linux/mm.h>
#include <linux/vmalloc.h>

#include "compat.h"
#include "device.h"

#define RING_PAGES PFN_UP(sizeof(struct ktwheel_ring))
#define WORDS_PGOFF (KTWHEEL_MAP_WORDS >> PAGE_SHIFT)

/* A word is loaded and exchanged whole. */
static_assert(BITS_PER_LONG == 64, "ktwheel needs a 64-bit kernel");

/*
 * The word is untrusted, so it is loaded once and there is no retry. Whatever
 * it holds can only postpone or drop its own timer.
 */
u64 ktwheel_node_revise(struct ktwheel_node *node)
{
	u64 *word = ktwheel_node_word(node);
	u64 value = READ_ONCE(*word);

	/*
	 * A process that arms a cancelled timer exchanges the word. Either it
	 * gets in first and this returns its deadline, or it finds the mark.
	 */
	if (unlikely(value == KTWHEEL_WORD_CANCELLED))
		value = cmpxchg(word, value, KTWHEEL_WORD_DROPPED);
	return value == KTWHEEL_WORD_DROPPED ? KTWHEEL_WORD_CANCELLED : value;
}

static struct page *find_page(struct ktwheel_device *dev, pgoff_t pgoff)
{
	struct ktwheel_chunk *chunk;
	u64 *words;

	if (pgoff < WORDS_PGOFF)
		return vmalloc_to_page((void *)dev->drain.ring +
				       pgoff * PAGE_SIZE);

	chunk = ktwheel_table_chunk(&dev->table, (pgoff - WORDS_PGOFF) *
							 PAGE_SIZE /
							 sizeof(*words));
	words = chunk ? READ_ONCE(chunk->words) : NULL;
	return words ? virt_to_page(words) : NULL;
}

static vm_fault_t map_fault(struct vm_fault *vmf)
{
	vmf->page = find_page(vmf->vma->vm_private_data, vmf->pgoff);
	if (!vmf->page)
		return VM_FAULT_SIGBUS;
	get_page(vmf->page);
	return 0;
}

static const struct vm_operations_struct map_ops = {
	.fault = map_fault,
};

int ktwheel_map(struct file *file, struct vm_area_struct *vma)
{
	struct ktwheel_device *dev = file->private_data;
	unsigned long first = vma->vm_pgoff, limit = RING_PAGES;

	if (first >= WORDS_PGOFF) {
		first -= WORDS_PGOFF;
		limit = PFN_UP(dev->table.limit * sizeof(u64));
	}
	if (!(vma->vm_flags & VM_MAYSHARE) || first >= limit ||
	    vma_pages(vma) > limit - first)
		return -EINVAL;

	if (vma->vm_pgoff < WORDS_PGOFF) {
		int err = ktwheel_ring_create(dev);

		if (err)
			return err;
	}
	/* The range was checked here, so it must not grow. */
	vm_flags_set(vma, VM_DONTEXPAND | VM_DONTDUMP);
	vma->vm_ops = &map_ops;
	vma->vm_private_data = dev;
	return 0;
}
