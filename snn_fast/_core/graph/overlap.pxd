# How far two neighbour lists agree. Here each list is taken to hold its own point too.


cdef inline double jaccard(double common, double size, double other_size) noexcept nogil:
    """The share of their union that two lists have in common. The sizes leave out the owners."""
    return common / (size + other_size + 2 - common)


cdef inline double overlap(double shared, double size, double other_size) noexcept nogil:
    """Of two mutual points, which have each other in common beside what they share."""
    return min(jaccard(shared + 2, size, other_size), 1.0)
