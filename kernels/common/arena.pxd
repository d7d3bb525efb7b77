# Memory that is taken and given back like a stack, as the walk goes down and up.

from libc.stdint cimport int64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from .intrinsics cimport SANITIZED, SLACK, add_atomically, ask_for_huge_pages, expect

cdef enum:
    SMALLEST_SLAB = 1 << 20
    HUGE_SLAB = 1 << 22

cdef struct Slab:  # the header of a block of memory, which its bytes follow
    Slab* next
    size_t size
    int64_t* budget  # the bytes that are left of a `Budget`

cdef struct Arena:  # a copy of an arena is a mark: assigning it back frees all that was taken since
    Slab* slab
    size_t used


cdef inline void* take(Arena* arena, size_t size) except NULL nogil:
    """Take `size` bytes that never move, with SLACK after them that later arrays may share.

    The bytes are not initialised. It raises MemoryError once the budget is spent.
    """
    size = (size + 31) & ~(<size_t> 31)
    if expect(SANITIZED or arena.used + size > arena.slab.size, False):
        _next_slab(arena, size)
    arena.used += size
    return _bytes_of(arena.slab) + arena.used - size


cdef inline void* take_zeros(Arena* arena, size_t size) except NULL nogil:
    return memset(take(arena, size), 0, size)


cdef inline void free_slabs(Slab* slab) noexcept nogil:
    cdef Slab* following
    while slab:
        following = slab.next
        add_atomically(slab.budget, slab.size)
        free(slab)
        slab = following


cdef inline char* _bytes_of(Slab* slab) noexcept nogil:
    return <char*> ((<size_t> (slab + 1) + 63) & ~(<size_t> 63))


cdef inline int _next_slab(Arena* arena, size_t size) except -1 nogil:
    cdef Slab* last = arena.slab
    if SANITIZED or not last.next or last.next.size < size:
        free_slabs(last.next)
        if not SANITIZED:  # a sanitizer sees an overrun only if each array is an allocation of its own
            size = max(size + size // 4, <size_t> SMALLEST_SLAB)
        last.next = NULL
        if add_atomically(last.budget, -size) >= 0:
            last.next = <Slab*> malloc(sizeof(Slab) + 64 + size + SLACK)
        if not last.next:
            add_atomically(last.budget, size)
            raise MemoryError("The search's conditional lists don't fit in memory.")
        if size >= HUGE_SLAB:
            ask_for_huge_pages(last.next, size)
        last.next[0] = Slab(NULL, size, last.budget)
    arena[0] = Arena(last.next, 0)
    return 0
