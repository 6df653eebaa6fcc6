# The edit distance of one pair, when only a small one matters (Ukkonen, 1985; Landau and Vishkin).
#
# For each number of edits in turn, `reached[k]` is how far into the first string that many get on
# the diagonal where the second is k characters ahead. The time is the length plus edits squared.

from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy

cdef enum:
    MOST_EDITS = 64
    UNREACHED = -(1 << 30)


cdef inline int32_t count_alike(const uint32_t* a, const uint32_t* b, int32_t most) noexcept nogil:
    """The characters with which both begin."""
    cdef int32_t count = 0
    cdef uint64_t two, others
    while count + 2 <= most:
        memcpy(&two, a + count, 8)
        memcpy(&others, b + count, 8)
        if two != others:
            return count + (a[count] == b[count])
        count += 2
    return count + (count < most and a[count] == b[count])


cdef inline int32_t count_edits(const uint32_t* a, int32_t a_length, const uint32_t* b,
                                int32_t b_length, int32_t most, bint transposes) noexcept nogil:
    """The distance, or `most + 1` if it is more. `most` is at most MOST_EDITS."""
    cdef int32_t room[2 * MOST_EDITS + 3]
    cdef int32_t* reached = room + MOST_EDITS + 1
    cdef int32_t goal = b_length - a_length, edits, diagonal, low, high, place, same, before, end
    if max(goal, -goal) > most:
        return most + 1
    for diagonal in range(-most - 1, most + 2):
        reached[diagonal] = UNREACHED
    reached[0] = count_alike(a, b, min(a_length, b_length))
    edits = 0
    while reached[goal] < a_length:
        edits += 1
        if edits > most:
            break
        # Only diagonals from which the remaining edits can get to the goal.
        low = max(-edits, -a_length, goal - (most - edits))
        high = min(edits, b_length, goal + (most - edits))
        before = reached[low - 1]
        for diagonal in range(low, high + 1):
            same = reached[diagonal]
            end = min(a_length, b_length - diagonal)
            place = max(same + 1, before, reached[diagonal + 1] + 1)
            if transposes and 0 <= same <= end - 2:
                if a[same] == b[same + diagonal + 1] and a[same + 1] == b[same + diagonal]:
                    place = max(place, same + 2)
            place = min(place, end)
            before = same
            reached[diagonal] = place + count_alike(a + place, b + place + diagonal, end - place)
    return edits
