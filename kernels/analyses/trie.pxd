# Finding the runs of items that a basket holds. `analyses/applying.py` builds the arrays.

from libc.stdint cimport int32_t, int64_t, uint8_t

cdef struct TrieNode:  # the next node's numbers are where this one's children and values end
    int32_t first_child
    int32_t first_value

cdef struct TrieWalk:
    const TrieNode* nodes
    const int32_t* items  # by node
    const int32_t* values
    uint8_t* held  # by item, from -1 on
    int32_t* pending  # nodes whose items the basket holds, with room for all and one more
    int64_t count  # the number of pending nodes


cdef inline TrieWalk walk_of(trie, uint8_t[::1] held, int32_t[::1] pending):
    """A walk of the trie. It points into these arrays, so it is valid only as long as they live."""
    cdef const int32_t[:, ::1] nodes = trie.nodes
    cdef const int32_t[::1] items = trie.items, values = trie.values
    return TrieWalk(<const TrieNode*> &nodes[0, 0], &items[0], &values[0], &held[1], &pending[0], 0)


cdef inline void hold(TrieWalk* walk, int32_t item) noexcept nogil:
    """Put an item in the basket, unless it is -1 or there already."""
    walk.pending[walk.count] = item
    walk.count += (item >= 0) & (not walk.held[item])
    walk.held[item] = True


cdef inline void release(TrieWalk* walk, int32_t item) noexcept nogil:
    walk.held[item] = False


cdef inline int32_t next_node(TrieWalk* walk) noexcept nogil:
    """Take the next pending node. There must be one."""
    walk.count -= 1
    return walk.pending[walk.count]


cdef inline void descend(TrieWalk* walk, int32_t node) noexcept nogil:
    """The children that the basket holds become pending. A branch here would be hard to predict."""
    cdef int32_t child
    cdef int64_t count = walk.count
    cdef int32_t* pending = walk.pending
    cdef const int32_t* items = walk.items
    cdef const uint8_t* held = walk.held
    for child in range(walk.nodes[node].first_child, walk.nodes[node + 1].first_child):
        pending[count] = child
        count += held[items[child]]
    walk.count = count
