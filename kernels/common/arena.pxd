# Memory that is taken and given back like a stack, as the walk goes down and up.

from libc.stdlib cimport free, malloc

from .intrinsics cimport SANITIZED, SLACK, expect

cdef enum:
    SMALLEST_CHUNK = 1 << 20

cdef struct Chunk:  # followed by its bytes
    Chunk* next
    size_t size
    size_t allowance  # the bytes that later chunks may take

cdef struct Arena:  # a copy is a mark: assigning it back frees all that was taken since
    Chunk* chunk
    size_t used


cdef inline void* take(Arena* arena, size_t size) except NULL nogil:
    """Memory that stays where it is, with SLACK after it that later arrays may share."""
    size = (size + 31) & ~(<size_t> 31)
    if expect(SANITIZED or arena.used + size > arena.chunk.size, False):
        _next_chunk(arena, size)
    arena.used += size
    return _bytes_of(arena.chunk) + arena.used - size


cdef inline void free_chunks(Chunk* chunk) noexcept nogil:
    cdef Chunk* following
    while chunk:
        following = chunk.next
        free(chunk)
        chunk = following


cdef inline char* _bytes_of(Chunk* chunk) noexcept nogil:
    return <char*> ((<size_t> (chunk + 1) + 63) & ~(<size_t> 63))


cdef inline int _next_chunk(Arena* arena, size_t size) except -1 nogil:
    cdef Chunk* last = arena.chunk
    if SANITIZED or not last.next or last.next.size < size:
        free_chunks(last.next)
        if not SANITIZED:  # which sees an overrun only if each array is an allocation of its own
            size = max(size + size // 4, <size_t> SMALLEST_CHUNK)
        last.next = <Chunk*> malloc(sizeof(Chunk) + 64 + size + SLACK) if size <= last.allowance else NULL
        if not last.next:
            raise MemoryError("The search's conditional lists don't fit in memory.")
        last.next[0] = Chunk(NULL, size, last.allowance - size)
    arena[0] = Arena(last.next, 0)
    return 0
